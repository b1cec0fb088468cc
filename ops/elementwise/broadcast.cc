#include "tracefn/ops/elementwise/broadcast.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// Several expanded operands of this length fit the first cache.
constexpr int64_t kJoinedElements = 1024;
constexpr int64_t kFewestRowsToJoin = 4;
// A long row that threads share is cut into pieces that take about this long.
constexpr double kNanosPerPiece = kNanosWorthAThread / 4;
constexpr double kNanosPerTile = 5;
// Every axis but a sole one is at least two long.
constexpr size_t kMaxAxes = std::bit_width(uint64_t{kMaxElements});

struct Axis {
  int64_t size;
  Dims strides;  // by operand, in elements; 0 where it broadcasts
};

// The fewest axes that describe the same, at least one.
std::vector<Axis> MergedAxes(const Shape& output, std::span<const Broadcast::Tensor> operands) {
  std::vector<Axis> axes;
  Dims inside(operands.size(), 1);
  for (int from_end = 1; from_end <= output.rank(); ++from_end) {
    Axis axis = {output[output.rank() - from_end], Dims(operands.size(), 0)};
    if (axis.size == 1) continue;
    bool continues = !axes.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      const Shape& shape = *operands[i].shape;
      if (from_end <= shape.rank() && shape[shape.rank() - from_end] != 1) {
        axis.strides[i] = std::exchange(inside[i], inside[i] * axis.size);
      }
      continues = continues && (axis.strides[i] == 0) == (axes.back().strides[i] == 0);
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(std::move(axis));
    }
  }
  if (axes.empty()) axes.push_back({1, Dims(operands.size(), 1)});
  std::ranges::reverse(axes);
  return axes;
}

// Writes out an operand over `length` steps of the first of `axes`, and all of the others.
StridedCopy Expand(DType dtype, size_t operand, std::span<const Axis> axes, int64_t length) {
  Dims sizes;
  Dims strides;
  for (const Axis& axis : axes) {
    sizes.push_back(sizes.empty() ? length : axis.size);
    strides.push_back(axis.strides[operand]);
  }
  return StridedCopy::ToDense(dtype, std::move(sizes), strides);
}

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace

Broadcast::Broadcast(Tensor output, std::span<const Tensor> operands, Costs costs, int threads)
    : output_element_bytes_(SizeOf(output.dtype)) {
  const std::vector<Axis> axes = MergedAxes(*output.shape, operands);
  const int64_t elements = output.shape->num_elements();
  const int64_t row = axes.back().size;
  nanos_ = static_cast<double>(elements) * costs.nanos_per_element;
  threads_ = Parallel(threads).ThreadsFor(nanos_);

  // A tile is `length` steps along the axis `cut`, each of `inside` elements.
  size_t cut = axes.size() - 1;
  int64_t inside = 1;
  int64_t length = row;
  if (row < costs.short_row && elements >= kFewestRowsToJoin * row) {
    while (cut > 0 && inside * axes[cut].size <= kJoinedElements / 2) inside *= axes[cut--].size;
    length = std::min(axes[cut].size, kJoinedElements / inside);
  } else if (threads_ > 1) {
    constexpr auto kBlock = static_cast<int64_t>(kMaxBlockElements);
    const auto piece = static_cast<int64_t>(kNanosPerPiece / costs.nanos_per_element);
    length = std::min(row, (piece / kBlock + 1) * kBlock);
  }
  for (size_t k = 0; k < cut; ++k) loops_.push_back(axes[k].size);
  loops_.push_back(DivideUp(axes[cut].size, length));
  for (const int64_t turns : loops_) tiles_ *= turns;
  const int64_t last_length = axes[cut].size - (loops_.back() - 1) * length;
  tile_elements_ = length * inside;
  last_tile_elements_ = last_length * inside;
  nanos_ += static_cast<double>(tiles_) * kNanosPerTile;

  const std::span<const Axis> tile = std::span(axes).subspan(cut);
  byte_strides_.reserve(operands.size() * loops_.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType dtype = operands[i].dtype;
    const auto bytes = static_cast<int64_t>(SizeOf(dtype));
    for (size_t k = 0; k <= cut; ++k) {
      byte_strides_.push_back(axes[k].strides[i] * bytes * (k == cut ? length : 1));
    }
    const size_t broadcast_axes =
        std::ranges::count(tile, 0, [i](const Axis& axis) { return axis.strides[i]; });
    repeated_.push_back(broadcast_axes == tile.size());
    if (broadcast_axes == 0 || repeated_.back()) continue;
    expansions_.push_back(
        {i, worker_bytes_, Expand(dtype, i, tile, length), Expand(dtype, i, tile, last_length)});
    worker_bytes_ += DivideUp(length * inside * bytes, kAlignment) * kAlignment;
  }
}

void Broadcast::RunTiles(const void* const* inputs, void* output, std::byte* scratch,
                         Parallel parallel, TileBody body) const {
  Parallel(std::min(threads_, parallel.threads()))
      .ForRanges(tiles_, nanos_ / static_cast<double>(tiles_),
                 [&](int64_t begin, int64_t end, int worker) {
                   RunRange(inputs, output, scratch + worker * worker_bytes_, begin, end, worker,
                            body);
                 });
}

void Broadcast::RunRange(const void* const* inputs, void* output, std::byte* scratch, int64_t begin,
                         int64_t end, int worker, TileBody body) const {
  const size_t last = loops_.size() - 1;
  const int64_t* const loops = loops_.data();
  std::array<int64_t, kMaxAxes> index;
  int64_t rest = begin;
  for (size_t k = last + 1; k-- > 0; rest /= loops[k]) index[k] = rest % loops[k];
  const size_t skipped =
      begin * tile_elements_ - begin / loops[last] * (tile_elements_ - last_tile_elements_);
  std::byte* out = static_cast<std::byte*>(output) + skipped * output_element_bytes_;

  // What each expansion holds. An operand such as a bias is the same in every tile.
  struct Held {
    const void* source;
    size_t count;
  };
  std::array<Held, kMaxOperands> held;
  std::fill_n(held.begin(), expansions_.size(), Held{nullptr, 0});

  const size_t operands = repeated_.size();
  std::array<const void*, kMaxOperands> sources;
  for (int64_t tile = begin; tile < end; ++tile) {
    const int64_t* stride = byte_strides_.data();
    for (size_t i = 0; i < operands; ++i) {
      const auto* source = static_cast<const std::byte*>(inputs[i]);
      for (size_t k = 0; k <= last; ++k) source += index[k] * *stride++;
      sources[i] = source;
    }
    const bool is_last = index[last] == loops[last] - 1;
    const size_t count = is_last ? last_tile_elements_ : tile_elements_;
    Held* holds = held.data();
    for (const Expansion& expansion : expansions_) {
      std::byte* const expanded = scratch + expansion.scratch_offset;
      const void* const source = std::exchange(sources[expansion.operand], expanded);
      if (source != holds->source || count > holds->count) {
        (is_last ? expansion.last : expansion.whole).Run(source, expanded);
        *holds = {source, count};
      }
      ++holds;
    }
    body(sources.data(), out, count, worker);
    out += count * output_element_bytes_;
    for (size_t k = last; ++index[k] == loops[k] && k > 0; --k) index[k] = 0;
  }
}

}  // namespace tracefn::internal

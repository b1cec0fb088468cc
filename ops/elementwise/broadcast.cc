#include "tracefn/ops/elementwise/broadcast.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"

namespace tracefn::internal {
namespace {

// Several expanded operands of this length fit the first cache.
constexpr int64_t kJoinedElements = 1024;
constexpr double kNanosToStartExpanding = 20;
constexpr double kNanosToExpandElement = 0.2;
// A long row that threads share is cut into pieces that take about this long.
constexpr double kNanosPerPiece = kNanosWorthAThread / 4;
// Every axis but a sole one is at least two long.
constexpr size_t kMaxAxes = std::bit_width(uint64_t{kMaxElements});

}  // namespace

struct Broadcast::Axis {
  int64_t size;
  Dims strides;  // by operand, in elements; 0 where it broadcasts
};

// A tile is `length` steps along the axis `cut`, each of `inside` elements.
struct Broadcast::Tiling {
  size_t cut;
  int64_t length;
  int64_t inside;
};

Broadcast::Broadcast(Tensor output, std::span<const Tensor> operands, Costs costs, int threads)
    : operands_(operands.size()),
      output_element_bytes_(SizeOf(output.dtype)),
      nanos_(static_cast<double>(output.shape->num_elements()) * costs.nanos_per_element),
      threads_(Parallel(threads).ThreadsFor(nanos_)) {
  const auto axes = MergedAxes(*output.shape, operands);
  const Tiling tiling = ChooseTiling(axes, operands, costs);
  PlanLoops(axes, operands, tiling);
  PlanExpansions(std::span(axes).subspan(tiling.cut), operands, tiling);
  nanos_ += static_cast<double>(tiles_) * costs.nanos_per_tile;
}

// The fewest axes that describe the same, at least one.
absl::InlinedVector<Broadcast::Axis, 3> Broadcast::MergedAxes(const Shape& output,
                                                              std::span<const Tensor> operands) {
  absl::InlinedVector<Axis, 3> axes;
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

Broadcast::Tiling Broadcast::ChooseTiling(std::span<const Axis> axes,
                                          std::span<const Tensor> operands, Costs costs) const {
  const int64_t row = axes.back().size;
  Tiling joined = {axes.size() - 1, row, 1};
  while (joined.cut > 0 && joined.inside * axes[joined.cut].size <= kJoinedElements / 2) {
    joined.inside *= axes[joined.cut--].size;
  }
  if (joined.inside > 1) {
    joined.length = std::min(axes[joined.cut].size, kJoinedElements / joined.inside);
    // An operand that does not move along the cut is expanded once for all its pieces.
    const std::span<const Axis> tile = axes.subspan(joined.cut);
    double expanding = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!NeedsExpansion(tile, i)) continue;
      if (operands[i].dtype == DType::kString) expanding = std::numeric_limits<double>::infinity();
      const int64_t steps = tile[0].strides[i] == 0 ? joined.length : tile[0].size;
      expanding += kNanosToStartExpanding +
                   kNanosToExpandElement * static_cast<double>(steps * joined.inside);
    }
    const int64_t rows = tile[0].size * (joined.inside / row);
    if (expanding < static_cast<double>(rows) * costs.nanos_per_tile) return joined;
  }
  constexpr auto kBlock = static_cast<int64_t>(kMaxBlockElements);
  const auto piece = static_cast<int64_t>((threads_ == 1 ? kNanosOfLongestRow : kNanosPerPiece) /
                                          costs.nanos_per_element);
  return {axes.size() - 1, std::min(row, (piece / kBlock + 1) * kBlock), 1};
}

bool Broadcast::NeedsExpansion(std::span<const Axis> tile, size_t operand) {
  return std::ranges::any_of(tile, [&](const Axis& axis) {
    return (axis.strides[operand] == 0) != (tile[0].strides[operand] == 0);
  });
}

void Broadcast::PlanLoops(std::span<const Axis> axes, std::span<const Tensor> operands,
                          Tiling tiling) {
  const auto [cut, length, inside] = tiling;
  const int64_t pieces = DivideUp(axes[cut].size, length);
  tile_elements_ = length * inside;
  last_tile_elements_ = (axes[cut].size - (pieces - 1) * length) * inside;
  for (size_t k = 0; k < cut; ++k) loops_.push_back(axes[k].size);
  if (pieces > 1 || cut == 0) loops_.push_back(pieces);
  for (const int64_t turns : loops_) tiles_ *= turns;

  moves_.resize(loops_.size() * operands_);
  for (size_t i = 0; i < operands_; ++i) {
    const auto bytes = static_cast<int64_t>(SizeOf(operands[i].dtype));
    int64_t moved_inside = 0;
    for (size_t k = loops_.size(); k-- > 0;) {
      const int64_t stride = axes[k].strides[i] * bytes * (k == cut ? length : 1);
      moves_[k * operands_ + i] = stride - moved_inside;
      moved_inside += (loops_[k] - 1) * stride;
    }
  }
}

void Broadcast::PlanExpansions(std::span<const Axis> tile, std::span<const Tensor> operands,
                               Tiling tiling) {
  for (size_t i = 0; i < operands_; ++i) {
    if (!NeedsExpansion(tile, i)) {
      repeated_[i] = tile[0].strides[i] == 0;
      continue;
    }
    const auto expand = [&](size_t elements) {
      Dims sizes;
      Dims strides;
      for (const Axis& axis : tile) {
        sizes.push_back(axis.size);
        strides.push_back(axis.strides[i]);
      }
      sizes[0] = static_cast<int64_t>(elements) / tiling.inside;
      return StridedCopy::ToDense(operands[i].dtype, std::move(sizes), strides);
    };
    expansions_.push_back({i, worker_bytes_, expand(tile_elements_), expand(last_tile_elements_)});
    const size_t bytes = tile_elements_ * SizeOf(operands[i].dtype);
    worker_bytes_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }
}

void Broadcast::RunTiles(const void* const* inputs, void* output, std::byte* scratch,
                         Parallel parallel, TileBody body) const {
  if (threads_ == 1 && (tiles_ == 1 || !IsWatched())) {
    return RunRange(inputs, output, scratch, 0, tiles_, 0, body);
  }
  Parallel(std::min(threads_, parallel.threads()))
      .ForRanges(tiles_, nanos_ / static_cast<double>(tiles_),
                 [&](int64_t begin, int64_t end, int worker) {
                   RunRange(inputs, output, scratch + worker * worker_bytes_, begin, end, worker,
                            body);
                 });
}

// Sets the loops' indices and the operands' places to those of `tile`.
void Broadcast::Seek(const void* const* inputs, int64_t tile, int64_t* index,
                     const void** sources) const {
  std::copy_n(inputs, operands_, sources);
  std::fill_n(index, loops_.size(), 0);
  if (tile == 0) return;
  // A step of a loop on the way here was either its own, or a restart for a loop outside it.
  std::array<int64_t, kMaxAxes> own_steps;
  for (size_t k = loops_.size(); k-- > 0; tile /= loops_[k]) {
    index[k] = tile % loops_[k];
    own_steps[k] = tile - tile / loops_[k];
  }
  for (size_t i = 0; i < operands_; ++i) {
    int64_t bytes = 0;
    for (size_t k = 0; k < loops_.size(); ++k) bytes += own_steps[k] * moves_[k * operands_ + i];
    sources[i] = static_cast<const std::byte*>(inputs[i]) + bytes;
  }
}

void Broadcast::RunRange(const void* const* inputs, void* output, std::byte* scratch, int64_t begin,
                         int64_t end, int worker, TileBody body) const {
  const size_t last = loops_.size() - 1;
  const size_t operands = operands_;
  const int64_t* const loops = loops_.data();
  const int64_t* const moves = moves_.data();
  std::array<const void*, kMaxOperands> sources;
  std::array<int64_t, kMaxAxes> index;
  Seek(inputs, begin, index.data(), sources.data());
  const size_t shortfall = begin / loops[last] * (tile_elements_ - last_tile_elements_);
  auto* out = static_cast<std::byte*>(output) +
              (begin * tile_elements_ - shortfall) * output_element_bytes_;

  // What each expansion holds. An operand such as a bias is the same in every tile.
  struct Held {
    const void* source;
    size_t count;
  };
  std::array<Held, kMaxOperands> held;
  const std::span<const Expansion> expansions = expansions_;
  std::fill_n(held.begin(), expansions.size(), Held{nullptr, 0});

  for (int64_t tile = begin;;) {
    const bool is_last = index[last] == loops[last] - 1;
    const size_t count = is_last ? last_tile_elements_ : tile_elements_;
    for (size_t e = 0; e < expansions.size(); ++e) {
      std::byte* const expanded = scratch + expansions[e].scratch_offset;
      const void* const source = std::exchange(sources[expansions[e].operand], expanded);
      if (source == held[e].source && count <= held[e].count) continue;
      (is_last ? expansions[e].last : expansions[e].whole).Run(source, expanded);
      held[e] = {source, count};
    }
    body(sources.data(), out, count, worker);
    if (++tile == end) return;

    for (size_t e = 0; e < expansions.size(); ++e) sources[expansions[e].operand] = held[e].source;
    out += count * output_element_bytes_;
    size_t loop = last;
    while (++index[loop] == loops[loop]) index[loop--] = 0;
    for (size_t i = 0; i < operands; ++i) {
      sources[i] = static_cast<const std::byte*>(sources[i]) + moves[loop * operands + i];
    }
  }
}

}  // namespace tracefn::internal

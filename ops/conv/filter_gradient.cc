#include "tracefn/ops/conv/filter_gradient.h"

#include <bit>
#include <cstring>
#include <variant>
#include <vector>

#include "tracefn/ops/array/runs.h"
#include "tracefn/ops/elementwise/row.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/product/generic_gemm.h"
#include "tracefn/ops/simd/backprop.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

// The sum runs over the rows of the output. A small filter is summed in parts, side by side. Their
// number follows from the shapes alone, so that the result does not depend on the threads.
constexpr int64_t kMostParts = 16;
constexpr int64_t kLargestFilterInParts = 64 << 10;
constexpr double kLeastTermsPerPart = 1 << 19;
// In elements: the patches of one product stay in the second-level cache.
constexpr int64_t kPatchesSize = 64 << 10;
constexpr int64_t kLeastPixelsPerProduct = 256;

// Patches are copied in these units, whatever the dtype.
using Word = Opaque<sizeof(float)>;

// The positions `at` along `axis` whose element `tap` is no padding.
struct Inside {
  Inside(const WindowAxis& axis, int64_t tap) {
    const int64_t start = axis.Position(0, tap);
    begin = std::min(axis.output, DivideUp(std::max<int64_t>(0, -start), axis.stride));
    end = std::clamp(DivideUp(std::max<int64_t>(0, axis.input - start), axis.stride), begin,
                     axis.output);
  }
  int64_t begin;
  int64_t end;
};

class FilterGradient {
 public:
  FilterGradient(const PrepareContext& context, const ConvProblem& problem)
      : p_(problem),
        bytes_(SizeOf(p_.dtype)),
        rows_(p_.output_pixels() / p_.width().output),
        add_(Operation::kAdd, p_.dtype),
        kernels_(ActiveBackpropKernels(p_.dtype)) {
    if (p_.filter_size() <= kLargestFilterInParts) {
      const auto most = static_cast<double>(std::min(kMostParts, rows_));
      parts_ = static_cast<int64_t>(std::clamp(p_.terms() / kLeastTermsPerPart, 1.0, most));
      // A power of two divides evenly among the usual numbers of threads.
      parts_ = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(parts_)));
    }
    nanos_ = (p_.dtype == DType::kFloat32 ? 0.1 : 0.5) * p_.terms();
    if (is_depthwise()) {
      for (int64_t tap = 0; tap < p_.width().size; ++tap) columns_.emplace_back(p_.width(), tap);
    } else {
      PlanProducts(context);
    }
    all_.Add(static_cast<int64_t>(workers_.bytes()), 1);
    sums_at_ = all_.Add((parts_ - 1) * p_.filter_size(), bytes_);
  }

  KernelNeeds needs() const {
    return {.nanos = nanos_, .scratch_bytes = all_.bytes(), .flops = 2 * p_.terms()};
  }

  void Run(const RunArgs& args) const {
    const auto size = static_cast<size_t>(p_.filter_size());
    const auto sums_of = [&](int64_t part) {
      return part == 0 ? args.out<std::byte>()
                       : args.scratch + sums_at_ + (part - 1) * size * bytes_;
    };
    args.parallel.For(parts_, [&](int64_t part, int worker) {
      const int64_t begin = StartOfPiece(rows_, parts_, part);
      const int64_t end = StartOfPiece(rows_, parts_, part + 1);
      std::memset(sums_of(part), 0, size * bytes_);
      if (is_depthwise()) return AddByChannel(args, begin, end, sums_of(part));
      AddByProducts(args, begin * p_.width().output, end * p_.width().output,
                    workers_.Of<std::byte>(args, worker), sums_of(part));
    });
    for (int64_t part = 1; part < parts_; ++part) Add(sums_of(part), sums_of(0));
  }

 private:
  bool is_depthwise() const {
    return p_.groups > 1 && p_.group_inputs == 1 && p_.group_outputs == 1;
  }
  int64_t patch_size() const { return p_.taps() * p_.group_inputs; }

  void Add(const void* term, void* sums) const {
    const void* const inputs[] = {sums, term};
    add_(inputs, sums, p_.filter_size(), 0);
  }

  // The first pixel of the input's row that `line` of the filter meets for `row` of the output, or
  // -1 in the padding.
  int64_t RowUnder(int64_t row, int64_t line) const {
    const WindowAxis& height = p_.height();
    const WindowAxis& depth = p_.depth();
    const int64_t plane = row / height.output;
    const int64_t y = height.Position(row % height.output, line % height.size);
    const int64_t z = depth.Position(plane % depth.output, line / height.size);
    if (y < 0 || y >= height.input || z < 0 || z >= depth.input) return -1;
    return ((plane / depth.output * depth.input + z) * height.input + y) * p_.width().input;
  }

  void AddByChannel(const RunArgs& args, int64_t begin, int64_t end, std::byte* sums) const {
    const WindowAxis& width = p_.width();
    constexpr int64_t kTapsBetweenChecks = 16;
    const size_t pixel_bytes = p_.groups * bytes_;
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t line = 0; line < p_.taps() / width.size; ++line) {
        const int64_t under = RowUnder(row, line);
        for (int64_t tap = 0; tap < width.size && under >= 0; ++tap) {
          const Inside x = columns_[tap];
          if (tap % kTapsBetweenChecks == 0) CheckInterrupt();
          if (x.begin == x.end) continue;
          kernels_.add_products(
              args.in<std::byte>(0) + (under + width.Position(x.begin, tap)) * pixel_bytes,
              width.stride * p_.groups,
              args.in<std::byte>(2) + (row * width.output + x.begin) * pixel_bytes, x.end - x.begin,
              p_.groups, sums + (line * width.size + tap) * pixel_bytes);
        }
      }
    }
  }

  // One product multiplies the transposed patches of a run of pixels by their gradients.
  struct Product {
    int64_t pixels;
    std::variant<Gemm, GenericGemm> gemm;
  };

  void PlanProducts(const PrepareContext& context) {
    run_pixels_ = std::max(kLeastPixelsPerProduct, kPatchesSize / patch_size());
    const int threads = parts_ == 1 ? context.threads() : 1;
    size_t gemm_bytes = 0;
    int64_t longest = 0;
    for (int64_t part = 0; part < parts_; ++part) {
      const int64_t pixels = p_.width().output * (StartOfPiece(rows_, parts_, part + 1) -
                                                  StartOfPiece(rows_, parts_, part));
      for (const int64_t count : {std::min(pixels, run_pixels_), pixels % run_pixels_}) {
        if (count == 0 || std::ranges::count(products_, count, &Product::pixels) > 0) continue;
        const GemmProblem problem = {.rows = patch_size(),
                                     .depth = count,
                                     .columns = p_.group_outputs,
                                     .a = {1, patch_size()},
                                     .b = {p_.output_channels(), 1},
                                     .c_row_stride = p_.output_channels()};
        if (p_.dtype == DType::kFloat32) {
          products_.push_back({count, Gemm(problem, false, threads)});
        } else {
          products_.push_back(
              {count, GenericGemm(problem, {p_.dtype, p_.dtype, p_.dtype}, threads)});
        }
        const auto scratch_bytes = [](const auto& gemm) { return gemm.scratch_bytes(); };
        gemm_bytes = std::max(gemm_bytes, std::visit(scratch_bytes, products_.back().gemm));
        longest = std::max(longest, count);
      }
    }
    ScratchLayout each;
    each.Add(static_cast<int64_t>(gemm_bytes), 1);
    patches_at_ = each.Add(MultiplyDims(longest, patch_size()), bytes_);
    term_at_ = each.Add(p_.filter_size(), bytes_);
    workers_ =
        WorkerScratch(parts_ == 1 ? 1 : context.threads(), static_cast<int64_t>(each.bytes()), 1);
  }

  void AddByProducts(const RunArgs& args, int64_t begin, int64_t end, std::byte* scratch,
                     std::byte* sums) const {
    const Parallel parallel = parts_ == 1 ? args.parallel : Parallel(1);
    std::byte* const patches = scratch + patches_at_;
    for (int64_t first = begin; first < end; first += run_pixels_) {
      const int64_t count = std::min(run_pixels_, end - first);
      const auto& gemm = std::ranges::find(products_, count, &Product::pixels)->gemm;
      std::byte* const term = first == begin ? sums : scratch + term_at_;
      for (int64_t group = 0; group < p_.groups; ++group) {
        CheckInterrupt();
        CopyPatches(args.in<std::byte>(0), group, first, first + count, patches);
        const int64_t column = group * p_.group_outputs;
        const void* const b =
            args.in<std::byte>(2) + (first * p_.output_channels() + column) * bytes_;
        void* const c = term + column * bytes_;
        if (const Gemm* fast = std::get_if<Gemm>(&gemm)) {
          fast->Run(
              {PartAt<float>(patches, 0), static_cast<const float*>(b), static_cast<float*>(c)},
              scratch, parallel);
        } else {
          std::get<GenericGemm>(gemm).Run(patches, b, c, scratch, parallel);
        }
      }
      if (term != sums) Add(term, sums);
    }
  }

  // Writes what lies under the window of each output pixel in [begin, end), for one group.
  void CopyPatches(const void* input, int64_t group, int64_t begin, int64_t end,
                   void* patches) const {
    // Local copies, which the stores cannot alias.
    const WindowAxis width = p_.width();
    const auto tap_words = static_cast<int64_t>(p_.group_inputs * bytes_ / sizeof(Word));
    const int64_t pixel_words = p_.groups * tap_words;
    const int64_t line_words = width.size * tap_words;
    const int64_t lines = p_.taps() / width.size;
    const bool taps_adjoin = p_.groups == 1 && width.dilation == 1;
    for (int64_t pixel = begin; pixel < end;) {
      const int64_t first = pixel % width.output;
      const int64_t count = std::min(width.output - first, end - pixel);
      for (int64_t line = 0; line < lines; ++line) {
        const int64_t under = RowUnder(pixel / width.output, line);
        const auto at = [&](int64_t x) {
          return static_cast<const Word*>(input) + (under + x) * pixel_words + group * tap_words;
        };
        Word* to = static_cast<Word*>(patches) + ((pixel - begin) * lines + line) * line_words;
        for (int64_t i = first; i < first + count; ++i, to += lines * line_words) {
          const int64_t start = width.Position(i, 0);
          if (under >= 0 && taps_adjoin && start >= 0 && start + width.size <= width.input) {
            CopyRun(at(start), line_words, to);
            continue;
          }
          FillRun(Word{}, line_words, to);
          for (int64_t tap = 0; tap < width.size && under >= 0; ++tap) {
            const int64_t x = width.Position(i, tap);
            if (x >= 0 && x < width.input) CopyRun(at(x), tap_words, to + tap * tap_words);
          }
        }
      }
      pixel += count;
    }
  }

  ConvProblem p_;
  size_t bytes_;  // of an element
  int64_t rows_;  // of all images of the output
  Row add_;
  const BackpropKernels& kernels_;
  int64_t parts_ = 1;
  std::vector<Inside> columns_;  // by tap along the width, if it is depthwise
  int64_t run_pixels_ = 0;
  std::vector<Product> products_;  // one for each length of a run
  double nanos_ = 0;
  // Scratch memory holds each worker's, and then the sums of every part but the first.
  WorkerScratch workers_;
  size_t patches_at_ = 0;
  size_t term_at_ = 0;
  ScratchLayout all_;
  size_t sums_at_ = 0;
};

}  // namespace

KernelPtr MakeFilterGradientKernel(const PrepareContext& context, const ConvProblem& problem) {
  if (problem.output_size() == 0) {
    return MakeKernel({}, [bytes = problem.filter_size() * SizeOf(problem.dtype)](
                              const RunArgs& args) { std::memset(args.outputs[0], 0, bytes); });
  }
  FilterGradient gradient(context, problem);
  const KernelNeeds needs = gradient.needs();
  return MakeKernel(needs,
                    [gradient = std::move(gradient)](const RunArgs& args) { gradient.Run(args); });
}

}  // namespace tracefn::internal

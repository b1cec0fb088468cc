// One convolution of images whose channels come last, and the methods that compute it.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <memory>
#include <optional>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/conv/window.h"
#include "tracefn/ops/product/packed_weights.h"

namespace tracefn::internal {

// The input is [batch, depth, height, width, groups * group_inputs], the filter is [depth, height,
// width, group_inputs, groups * group_outputs], and only the input may be empty. `pad_before` may
// be negative, and `pad_after` is not read. Padding is zeros that are multiplied like any element,
// but a depthwise kernel may skip them.
struct ConvProblem {
  DType dtype = DType::kFloat32;
  int64_t batch = 1;
  std::array<WindowAxis, 3> axes = {};
  int64_t groups = 1;
  int64_t group_inputs = 1;
  int64_t group_outputs = 1;
  // Only for float32. Its rows are the pixels of all images, and its columns the channels.
  Epilogue epilogue = {};

  const WindowAxis& depth() const { return axes[0]; }
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }
  int64_t input_channels() const { return groups * group_inputs; }
  int64_t output_channels() const { return groups * group_outputs; }
  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
  int64_t input_pixels() const { return batch * axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }
  int64_t input_size() const { return input_pixels() * input_channels(); }
  int64_t output_size() const { return output_pixels() * output_channels(); }
  int64_t filter_size() const { return taps() * group_inputs * output_channels(); }
  // Whether the depth is a single position, as in every two-dimensional convolution.
  bool is_flat() const {
    return depth().input == 1 && depth().output == 1 && depth().size == 1 &&
           depth().pad_before == 0;
  }
  // Whether each window is the pixel in its place.
  bool is_pointwise() const {
    return std::ranges::all_of(axes, [](const WindowAxis& axis) {
      return axis.size == 1 && axis.pad_before == 0 && axis.output == axis.input &&
             (axis.stride == 1 || axis.input == 1);
    });
  }
  double terms() const {
    return static_cast<double>(output_pixels()) * static_cast<double>(filter_size());
  }
};

// How a problem's filter follows from the op's.
struct FilterSource {
  Array constant = {};  // the op's, if it may be packed ahead of all runs
  Array scale = {};     // float32 factors by output channel, if any
  // If not empty, the copy that makes the problem's filter, and where in the op's it starts.
  CopyAxes view = {};
  int64_t view_offset = 0;
};

struct ConvOperands {
  const void* input = nullptr;
  const void* filter = nullptr;  // the op's
  void* output = nullptr;
  EpilogueOperands epilogue = {};
};

// Lays out the parts of scratch memory. A size that cannot be had saturates, and fails the plan.
class ScratchLayout {
 public:
  // Returns the part's offset, which is aligned.
  size_t Add(int64_t count, size_t element_bytes = sizeof(float));
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

// Some consecutive rows of the output of one image, which lie at ConvOperands::output.
struct ConvBand {
  int64_t image = 0;
  int64_t top = 0;
  int64_t rows = 0;
  // ConvOperands::input holds the image's rows from this one on. With a ring of so many rows, they
  // wrap around.
  int64_t first_input_row = 0;
  int64_t ring_rows = std::numeric_limits<int64_t>::max();
};

// What a method offers that can compute a band alone, on one thread, with the same bits as in a
// whole run.
class BandConvolver {
 public:
  virtual void RunBand(const ConvOperands& operands, const ConvBand& band,
                       std::byte* scratch) const = 0;
  virtual size_t BandScratchBytes(int64_t most_rows) const = 0;
  virtual bool reads_rings() const { return false; }

 protected:
  ~BandConvolver() = default;
};

// Immutable. The result does not depend on the number of threads.
class Convolver {
 public:
  virtual ~Convolver() = default;

  virtual void Run(const ConvOperands& operands, std::byte* scratch, Parallel parallel) const = 0;

  // Null unless the problem is flat, its filter needs no packing in a run, and the method is able.
  virtual const BandConvolver* by_bands() const { return nullptr; }

  // A rough time on one core.
  double nanos() const { return nanos_; }
  size_t scratch_bytes() const { return scratch_.bytes(); }
  // The step of the epilogue whose operand may lie where the output does, or -1.
  int overwritable_step() const { return overwritable_step_; }

 protected:
  double nanos_ = 0;
  int overwritable_step_ = -1;
  ScratchLayout scratch_;
};

using ConvolverPtr = std::unique_ptr<const Convolver>;

// Picks the method. For float32, float64 and int32.
ConvolverPtr MakeConvolver(const ConvProblem& problem, const FilterSource& filter, int threads);

// The rest serves the methods.

// A problem's filter in the order in which a method reads it. A constant one is packed once for all
// plans, and any other in each run.
class PackedFilter {
 public:
  using Pack = std::function<void(const float* filter, float* packed)>;

  // `layout` names all that `pack` depends on. Without `pack` the filter keeps its order, and may
  // be of any dtype.
  PackedFilter(const ConvProblem& problem, const FilterSource& source, ScratchLayout& scratch,
               PackingRecipe layout = {}, int64_t size = 0, Pack pack = {});

  // Whether Get needs no scratch and does no work.
  bool is_ready() const { return shared_ || !(view_ || scale_ || pack_); }
  const void* Get(const void* op_filter, std::byte* scratch) const;
  const float* Floats(const void* op_filter, std::byte* scratch) const {
    return static_cast<const float*>(Get(op_filter, scratch));
  }

 private:
  // Applies the view and the scale.
  void Derive(const void* op_filter, void* filter) const;

  int64_t filter_size_;
  std::optional<StridedCopy> view_;
  Array scale_;
  Pack pack_;
  std::shared_ptr<const PackedWeights> shared_;
  size_t derived_at_ = 0;
  size_t packed_at_ = 0;
};

// Each gives null for a problem that it does not suit. All are for float32.
ConvolverPtr MakeDepthwiseConvolver(const ConvProblem& problem, const FilterSource& filter,
                                    int threads);
ConvolverPtr MakeWinogradConvolver(const ConvProblem& problem, const FilterSource& filter,
                                   int threads);
ConvolverPtr MakeDirectConvolver(const ConvProblem& problem, const FilterSource& filter,
                                 int threads);

// Where piece `index` begins, of `pieces` that differ in size by at most one.
constexpr int64_t StartOfPiece(int64_t count, int64_t pieces, int64_t index) {
  return count / pieces * index + std::min(index, count % pieces);
}

template <typename T>
T* PartAt(std::byte* scratch, size_t offset) {
  return reinterpret_cast<T*>(scratch + offset);
}

}  // namespace tracefn::internal

#include "tracefn/tracer/ops/pool.h"

#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/window.h"

namespace tracefn::nn {

using namespace internal;

namespace {

struct PoolKind {
  const OpDef& for_images;
  const OpDef& for_volumes;
};
constexpr PoolKind kMaximum = {kMaxPool, kMaxPool3D};
constexpr PoolKind kAverage = {kAvgPool, kAvgPool3D};

constexpr int kAsInput = 0;

int SpatialRankOf(const Operand& input, const PoolOptions& options) {
  const int rank = options.data_format.empty() ? RequireRank(input, "Pooling without a data_format")
                                               : static_cast<int>(options.data_format.size());
  if (rank < 3 || rank > 5)
    Fail("Pooling needs an input and a data_format of rank 3, 4 or 5, not {}", rank);
  return rank - 2;
}

Tensor Pool(PoolKind kind, int spatial_rank, const Operand& input, const IntList& ksize,
            const IntList& strides, const WindowPadding& padding, const PoolOptions& options) {
  const CallSite site(input.location());
  if (spatial_rank == kAsInput) spatial_rank = SpatialRankOf(input, options);
  const OpDef& op = spatial_rank == 3 ? kind.for_volumes : kind.for_images;
  if (padding.name() == "EXPLICIT" && &op != &kMaxPool) {
    Fail("The padding of {} must be SAME or VALID", op.name);
  }
  const DataFormat format = RequireFormat(options.data_format, spatial_rank);
  Attrs attrs = LayoutAttrs(format, padding);
  attrs.Set("ksize", ForEachAxis(ksize, format, "ksize"));
  attrs.Set("strides", ForEachAxis(strides, format, "strides"));
  if (spatial_rank > 1) return Apply(op, {input}, attrs);
  const int height = format.spatial_axis(0);
  return squeeze(Apply(op, {expand_dims(input, height)}, attrs), {.axis = height});
}

}  // namespace

Tensor max_pool1d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kMaximum, 1, input, ksize, strides, padding, options);
}

Tensor max_pool2d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kMaximum, 2, input, ksize, strides, padding, options);
}

Tensor max_pool3d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kMaximum, 3, input, ksize, strides, padding, options);
}

Tensor max_pool(const Operand& input, const IntList& ksize, const IntList& strides,
                const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kMaximum, kAsInput, input, ksize, strides, padding, options);
}

Tensor avg_pool1d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kAverage, 1, input, ksize, strides, padding, options);
}

Tensor avg_pool2d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kAverage, 2, input, ksize, strides, padding, options);
}

Tensor avg_pool3d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kAverage, 3, input, ksize, strides, padding, options);
}

Tensor avg_pool(const Operand& input, const IntList& ksize, const IntList& strides,
                const WindowPadding& padding, const PoolOptions& options) {
  return Pool(kAverage, kAsInput, input, ksize, strides, padding, options);
}

Tensor local_response_normalization(const Operand& input,
                                    const LocalResponseNormalizationOptions& options) {
  return Apply(kLRN, {input},
               {{"depth_radius", options.depth_radius},
                {"bias", static_cast<float>(options.bias)},
                {"alpha", static_cast<float>(options.alpha)},
                {"beta", static_cast<float>(options.beta)}});
}

Tensor lrn(const Operand& input, const LocalResponseNormalizationOptions& options) {
  return local_response_normalization(input, options);
}

}  // namespace tracefn::nn

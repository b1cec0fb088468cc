// Ops that pick slices by index.
#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/bands.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// `batch_dims` counts the leading axes that params and indices share.
absl::Status InferGatherAlong(InferContext& context, int64_t given_axis, int64_t batch_dims) {
  const Shape& params = context.shape(0);
  const Shape& indices = context.shape(1);
  RETURN_IF_ERROR(CheckMinRank(params, 1, "params"));
  if (!params.has_rank() || !indices.has_rank()) return absl::OkStatus();
  if (batch_dims < -indices.rank() || batch_dims > indices.rank()) {
    return InvalidArgument("Expected batch_dims in the range [{}, {}], but got {}", -indices.rank(),
                           indices.rank(), batch_dims);
  }
  const auto batch = static_cast<int>(batch_dims < 0 ? batch_dims + indices.rank() : batch_dims);
  if (!IsKnown(given_axis)) {
    context.set_shape(Shape::OfRank(params.rank() - 1 + indices.rank() - batch));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given_axis, params.rank()));
  if (batch > axis) {
    return InvalidArgument("batch_dims ({}) must be less than or equal to axis ({})", batch, axis);
  }
  Dims dims;
  for (int k = 0; k < batch; ++k) {
    if (SurelyDifferent(params[k], indices[k])) {
      return InvalidArgument("params.shape[{0}]: {1} should be equal to indices.shape[{0}]: {2}", k,
                             params[k], indices[k]);
    }
    ASSIGN_OR_RETURN(dims.emplace_back(), MergeDims(params[k], indices[k]));
  }
  AppendDims(dims, params, batch, axis);
  AppendDims(dims, indices, batch, indices.rank());
  AppendDims(dims, params, axis + 1, params.rank());
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// Params is a stack of tables of `rows` rows. Each table gives `picks` rows, and the tables of one
// batch share their indices.
struct Tables {
  int64_t count;
  int64_t per_batch;
  int64_t rows;
  int64_t width;
  int64_t picks;
};

// Writes rows [begin, end) of the output, `stride` elements apart from `to` on.
template <typename T>
void GatherRows(const Tables tables, const T* params, const Indices indices, int64_t begin,
                int64_t end, T* to, int64_t stride) {
  const int64_t width = tables.width;
  for (int64_t table = begin / tables.picks; begin < end; ++table) {
    const T* from = params + table * tables.rows * width;
    const int64_t skipped = begin - table * tables.picks;
    const int64_t count = std::min(tables.picks - skipped, end - begin);
    const int64_t first = table / tables.per_batch * tables.picks + skipped;
    if (width == 1) {
      for (int64_t i = 0; i < count; ++i) to[i * stride] = from[indices[first + i]];
    } else {
      for (int64_t i = 0; i < count; ++i) {
        CopyRun(from + indices[first + i] * width, width, to + i * stride);
      }
    }
    to += count * stride;
    begin += count;
  }
}

template <typename T>
class Gather final : public BandKernel {
 public:
  Gather(const Tables& tables, DType index_dtype, Shape index_shape, double nanos_per_row)
      : BandKernel({.nanos = nanos_per_row * static_cast<double>(tables.count * tables.picks)}),
        tables_(tables),
        index_dtype_(index_dtype),
        index_shape_(std::move(index_shape)),
        nanos_per_row_(nanos_per_row),
        row_stride_(tables.width) {}

  absl::Status Run(const RunArgs& args) const override {
    const Indices indices(index_dtype_, args.inputs[1]);
    RETURN_IF_ERROR(indices.CheckBelow(tables_.rows, index_shape_, "indices"));
    args.parallel.ForRanges(tables_.count * tables_.picks, nanos_per_row_,
                            [&](int64_t begin, int64_t end, int) {
                              GatherRows(tables_, args.in<T>(0), indices, begin, end,
                                         args.out<T>() + begin * row_stride_, row_stride_);
                            });
    return absl::OkStatus();
  }

  KernelPtr Writing(const Band& band) const override {
    if (band.width != tables_.width) return nullptr;
    auto kernel = std::make_unique<Gather>(*this);
    kernel->row_stride_ = band.row_stride;
    return kernel;
  }

 private:
  Tables tables_;
  DType index_dtype_;
  Shape index_shape_;
  double nanos_per_row_;
  int64_t row_stride_;
};

KernelPtr MakeGather(const PrepareContext& context, int axis, int batch) {
  const Shape& params = context.shape(0);
  const Shape& index_shape = context.shape(1);
  const Tables tables = {.count = params.Product(0, axis),
                         .per_batch = params.Product(batch, axis),
                         .rows = params[axis],
                         .width = params.Product(axis + 1, params.rank()),
                         .picks = index_shape.Product(batch, index_shape.rank())};
  return VisitBySize(context.dtype(0), [&]<typename T>() -> KernelPtr {
    return std::make_unique<Gather<T>>(tables, context.dtype(1), index_shape,
                                       NanosToCopyRun(context.dtype(0), tables.width));
  });
}

absl::Status InferGather(InferContext& context) { return InferGatherAlong(context, 0, 0); }

absl::StatusOr<KernelPtr> PrepareGather(PrepareContext& context) {
  return MakeGather(context, 0, 0);
}

absl::Status InferGatherV2(InferContext& context) {
  ASSIGN_OR_RETURN(const int64_t axis, ReadScalar(context, 2, "axis"));
  return InferGatherAlong(context, axis, context.attr<int64_t>("batch_dims"));
}

absl::StatusOr<KernelPtr> PrepareGatherV2(PrepareContext& context) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.ints(2)[0], context.shape(0).rank()));
  const auto batch = static_cast<int>(context.attr<int64_t>("batch_dims"));
  return MakeGather(context, axis, batch < 0 ? batch + context.shape(1).rank() : batch);
}

absl::Status InferGatherNd(InferContext& context) {
  RETURN_IF_ERROR(CheckMinRank(context.shape(0), 1, "params"));
  ASSIGN_OR_RETURN(Shape shape, SliceIndexer::PickedShape(context.shape(0), context.shape(1)));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareGatherNd(PrepareContext& context) {
  ASSIGN_OR_RETURN(const bool skips,
                   SliceIndexer::SkipsOutside(context.attr<std::string>("bad_indices_policy")));
  const SliceIndexer indexer(context.shape(0), context.shape(1));
  const DType index_dtype = context.dtype(1);
  const int64_t slices = indexer.num_slices();
  const int64_t size = indexer.slice_size();
  const double nanos_per_slice = kNanosPerRun + NanosToCopyRun(context.dtype(0), size);

  return VisitBySize(context.dtype(0), [&]<typename T>() {
    return MakeKernel(
        {.nanos = nanos_per_slice * static_cast<double>(slices)}, [=](const RunArgs& args) {
          const Indices indices(index_dtype, args.inputs[1]);
          if (!skips) RETURN_IF_ERROR(indexer.Check(indices));
          args.parallel.ForRanges(slices, nanos_per_slice, [&](int64_t begin, int64_t end, int) {
            for (int64_t i = begin; i < end; ++i) {
              if (skips && !indexer.IsInside(indices, i)) {
                FillRun(T{}, size, args.out<T>() + i * size);
              } else {
                CopyRun(args.in<T>(0) + indexer.Offset(indices, i), size, args.out<T>() + i * size);
              }
            }
          });
          return absl::OkStatus();
        });
  });
}

}  // namespace

constinit const OpDef kGather = {
    .name = "Gather",
    .inputs = "params: Tparams, indices: Tindices",
    .outputs = "output: Tparams",
    .attrs = "validate_indices: bool = true, Tparams: any, Tindices: index",
    .traits = kMovesElements,
    .infer = InferGather,
    .prepare = PrepareGather};

constinit const OpDef kGatherV2 = {
    .name = "GatherV2",
    .inputs = "params: Tparams, indices: Tindices, axis: known Taxis",
    .outputs = "output: Tparams",
    .attrs = "batch_dims: int = 0, Tparams: any, Tindices: int16|index, Taxis: index",
    .traits = kMovesElements,
    .infer = InferGatherV2,
    .prepare = PrepareGatherV2};

constinit const OpDef kGatherNd = {
    .name = "GatherNd",
    .inputs = "params: Tparams, indices: Tindices",
    .outputs = "output: Tparams",
    .attrs = "Tparams: any, Tindices: int16|index, bad_indices_policy: bytes = ''",
    .traits = kMovesElements,
    .infer = InferGatherNd,
    .prepare = PrepareGatherNd};

}  // namespace tracefn::internal

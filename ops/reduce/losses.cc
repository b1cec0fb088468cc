// The losses that TensorFlow has ops for. A cross entropy gives its gradient as a second output.
#include <cmath>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/elementwise/row.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/simd/softmax.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum Output { kLoss, kBackprop };

absl::Status SetOutputs(InferContext& context, const Shape& logits) {
  if (logits[1] == 0) {
    return InvalidArgument("Must have at least one class, but got logits shape {}", logits);
  }
  context.set_shape(kLoss, {logits[0]});
  context.set_shape(kBackprop, logits);
  return absl::OkStatus();
}

absl::Status InferDense(InferContext& context) {
  const absl::StatusOr<Shape> both = BroadcastShapes(context.shape(0), context.shape(1));
  if (!both.ok()) {
    return InvalidArgument("logits and labels must be broadcastable: logits_size={} labels_size={}",
                           context.shape(0), context.shape(1));
  }
  RETURN_IF_ERROR(CheckRank(*both, 2, "logits and labels, once broadcast,"));
  return SetOutputs(context, WithRank(*both, 2));
}

absl::Status InferSparse(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 2, "logits"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "labels"));
  Shape logits = WithRank(context.shape(0), 2);
  const int64_t labels = WithRank(context.shape(1), 1)[0];
  if (SurelyDifferent(logits[0], labels)) {
    return InvalidArgument(
        "logits and labels must have the same first dimension, got logits shape {} and labels "
        "shape {}",
        context.shape(0), context.shape(1));
  }
  ASSIGN_OR_RETURN(logits[0], MergeDims(logits[0], labels));
  return SetOutputs(context, logits);
}

void LogSoftmaxOfDoubles(const double* in, int64_t rows, int64_t length, double* out) {
  for (int64_t r = 0; r < rows; ++r, in += length, out += length) {
    const double largest = *std::max_element(in, in + length);
    double sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += std::exp(in[i] - largest);
    for (int64_t i = 0; i < length; ++i) out[i] = in[i] - largest - std::log(sum);
  }
}

// The strides with which `shape` fills a matrix.
Dims BroadcastStrides(const Shape& shape) {
  const int64_t columns = shape.rank() > 0 ? shape.dims().back() : 1;
  return {shape.rank() == 2 && shape[0] > 1 ? columns : 0, columns > 1 ? 1 : 0};
}

template <typename T>
KernelPtr MakeCrossEntropy(const PrepareContext& context, bool is_sparse) {
  const Shape& shape = context.output_shape(kBackprop);
  const int64_t rows = shape[0];
  const int64_t classes = shape[1];
  const auto log_softmax = [&] {
    if constexpr (std::is_same_v<T, float>) {
      return ChooseLogSoftmax(classes);
    } else {
      return LogSoftmaxOfDoubles;
    }
  }();
  std::optional<StridedCopy> spread;
  if (context.shape(0) != shape) {
    spread = StridedCopy::ToDense(kDTypeOf<T>, shape, BroadcastStrides(context.shape(0)));
  }
  const Row exp(Operation::kExp, kDTypeOf<T>);
  const double row_nanos = 5 + (1 + 2 * exp.nanos_per_element()) * static_cast<double>(classes);
  auto run = [=, label_dtype = context.dtype(1),
              strides = BroadcastStrides(context.shape(1))](const RunArgs& args) {
    const Indices chosen(label_dtype, args.inputs[1]);
    if (is_sparse) RETURN_IF_ERROR(chosen.CheckBelow(classes, {rows}, "labels"));
    T* const out = args.out<T>(kBackprop);
    if (spread) spread->Run(args.inputs[0], out, args.parallel);
    const T* const logits = spread ? out : args.in<T>(0);
    args.parallel.ForRanges(rows, row_nanos, [&](int64_t begin, int64_t end, int) {
      const auto label = [&](int64_t r, int64_t c) {
        return args.in<T>(1)[r * strides[0] + c * strides[1]];
      };
      log_softmax(logits + begin * classes, end - begin, classes, out + begin * classes);
      for (int64_t r = begin; r < end; ++r) {
        double loss = is_sparse ? -out[r * classes + chosen[r]] : 0;
        for (int64_t c = 0; c < classes && !is_sparse; ++c)
          loss -= label(r, c) * out[r * classes + c];
        args.out<T>(kLoss)[r] = static_cast<T>(loss);
      }
      const void* const logarithms = out + begin * classes;
      exp(&logarithms, out + begin * classes, (end - begin) * classes, 0);
      for (int64_t r = begin; r < end; ++r) {
        if (is_sparse) out[r * classes + chosen[r]] -= 1;
        for (int64_t c = 0; c < classes && !is_sparse; ++c) out[r * classes + c] -= label(r, c);
      }
    });
    return absl::OkStatus();
  };
  return MakeKernel({.nanos = row_nanos * static_cast<double>(rows)}, std::move(run));
}

absl::StatusOr<KernelPtr> PrepareCrossEntropy(PrepareContext& context) {
  const bool is_sparse = context.dtype(1) != context.dtype(0);
  if (context.dtype(0) == DType::kFloat32) return MakeCrossEntropy<float>(context, is_sparse);
  return MakeCrossEntropy<double>(context, is_sparse);
}

absl::Status InferL2Loss(InferContext& context) {
  SetScalar(context);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareL2Loss(PrepareContext& context) {
  const int64_t size = context.shape(0).num_elements();
  return Visit<kFloatingTypes>(context.dtype(0), [&]<typename T>() {
    return MakeKernel({.nanos = 0.3 * static_cast<double>(size)}, [size](const RunArgs& args) {
      // Several sums, so that none waits for the one before.
      constexpr int kSums = 8;
      double sums[kSums] = {};
      const auto square = [x = args.in<T>(0)](int64_t i) {
        const double wide = Widened<T>(x[i]);
        return wide * wide;
      };
      int64_t i = 0;
      for (; i + kSums <= size; i += kSums) {
        for (int j = 0; j < kSums; ++j) sums[j] += square(i + j);
      }
      double total = 0;
      for (; i < size; ++i) total += square(i);
      for (const double sum : sums) total += sum;
      *args.out<T>() = T(static_cast<Widened<T>>(total / 2));
    });
  });
}

}  // namespace

constinit const OpDef kSoftmaxCrossEntropyWithLogits = {.name = "SoftmaxCrossEntropyWithLogits",
                                                        .inputs = "features: T, labels: T",
                                                        .outputs = "loss: T, backprop: T",
                                                        .attrs = "T: float32|float64",
                                                        .infer = InferDense,
                                                        .prepare = PrepareCrossEntropy};

constinit const OpDef kSparseSoftmaxCrossEntropyWithLogits = {
    .name = "SparseSoftmaxCrossEntropyWithLogits",
    .inputs = "features: T, labels: Tlabels",
    .outputs = "loss: T, backprop: T",
    .attrs = "T: float32|float64, Tlabels: index = int64",
    .infer = InferSparse,
    .prepare = PrepareCrossEntropy};

constinit const OpDef kL2Loss = {.name = "L2Loss",
                                 .inputs = "t: T",
                                 .outputs = "output: T",
                                 .attrs = "T: floating",
                                 .infer = InferL2Loss,
                                 .prepare = PrepareL2Loss};

}  // namespace tracefn::internal

// Softmax and LogSoftmax, along the last axis.
#include "tracefn/ops/simd/softmax.h"

#include <algorithm>
#include <cmath>

#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::Status InferSoftmax(InferContext& context) {
  RETURN_IF_ERROR(CheckMinRank(context.shape(0), 1, "logits"));
  return InferSameShape(context);
}

// As SoftmaxRows, for the other dtypes.
template <bool kLog, typename T>
void PlainRows(const T* in, int64_t rows, int64_t length, T* out) {
  using Wide = Widened<T>;
  for (int64_t r = 0; r < rows; ++r, in += length, out += length) {
    Wide largest = in[0];
    for (int64_t i = 1; i < length; ++i) largest = std::max<Wide>(largest, in[i]);
    double sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += std::exp(in[i] - largest);
    const auto scale = static_cast<Wide>(kLog ? std::log(sum) : sum);
    for (int64_t i = 0; i < length; ++i) {
      out[i] = T(kLog ? in[i] - largest - scale : std::exp(in[i] - largest) / scale);
    }
  }
}

template <typename T>
KernelPtr MakeRowKernel(AxisSplit split, double nanos_per_element,
                        void (*loop)(const T*, int64_t, int64_t, T*)) {
  const double row_nanos = 3 + nanos_per_element * static_cast<double>(split.length);
  const KernelNeeds needs = {.nanos = row_nanos * static_cast<double>(split.outer),
                             .overwritable_inputs = 1};
  return MakeKernel(needs, [=](const RunArgs& args) {
    args.parallel.ForRanges(split.outer, row_nanos, [&](int64_t begin, int64_t end, int) {
      const int64_t first = begin * split.length;
      loop(args.in<T>(0) + first, end - begin, split.length, args.out<T>() + first);
    });
  });
}

template <bool kLog>
absl::StatusOr<KernelPtr> PrepareSoftmax(PrepareContext& context) {
  const AxisSplit split = AxisSplit::At(context.shape(0), context.shape(0).rank() - 1);
  return Visit<kFloatingTypes>(context.dtype(0), [&]<typename T>() {
    if constexpr (std::is_same_v<T, float>) {
      return MakeRowKernel(split, 0.25,
                           kLog ? ChooseLogSoftmax(split.length) : ChooseSoftmax(split.length));
    } else {
      return MakeRowKernel(split, 10, PlainRows<kLog, T>);
    }
  });
}

}  // namespace

constinit const OpDef kSoftmax = {.name = "Softmax",
                                  .inputs = "logits: T",
                                  .outputs = "softmax: T",
                                  .attrs = "T: floating",
                                  .infer = InferSoftmax,
                                  .prepare = PrepareSoftmax<false>};

constinit const OpDef kLogSoftmax = {.name = "LogSoftmax",
                                     .inputs = "logits: T",
                                     .outputs = "logsoftmax: T",
                                     .attrs = "T: floating",
                                     .infer = InferSoftmax,
                                     .prepare = PrepareSoftmax<true>};

}  // namespace tracefn::internal

#include "tracefn/tracer/ops/reduce.h"

#include <numeric>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn {

using namespace internal;

namespace {

Tensor AllAxes(const Operand& input) {
  const Shape known = StaticShapeOf(input);
  if (!known.has_rank()) return range(rank(input));
  Dims axes(known.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return Constant(MakeIndexArray(int32, {known.rank()}, axes));
}

Tensor Reduce(const OpDef& op, const Operand& input, const ReduceOptions& options) {
  const CallSite site(input.location());
  const Attrs attrs = options.keepdims ? Attrs{{"keep_dims", true}} : Attrs();
  if (!options.axis.has_value()) return Apply(op, {input, AllAxes(input)}, attrs);
  const NameScope scope(op.name, {});
  return Apply(op, {input, Packed(*options.axis, "reduction_indices")}, attrs, scope.name());
}

Tensor ArgExtreme(const OpDef& op, const Operand& input, const ArgmaxOptions& options) {
  return Apply(op, {input, IntOperand(options.axis)}, {{"output_type", options.output_type}});
}

Tensor Scan(const OpDef& op, const Operand& x, const CumsumOptions& options) {
  return Apply(op, {x, IntOperand(options.axis)},
               {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

}  // namespace

namespace math {

Tensor reduce_sum(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kSum, input_tensor, options);
}

Tensor reduce_prod(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kProd, input_tensor, options);
}

Tensor reduce_mean(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kMean, input_tensor, options);
}

Tensor reduce_max(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kMax, input_tensor, options);
}

Tensor reduce_min(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kMin, input_tensor, options);
}

Tensor reduce_all(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kAll, input_tensor, options);
}

Tensor reduce_any(const Operand& input_tensor, const ReduceOptions& options) {
  return Reduce(kAny, input_tensor, options);
}

Tensor reduce_logsumexp(const Operand& input_tensor, const ReduceOptions& options) {
  const NameScope scope("ReduceLogSumExp", input_tensor.location());
  const Tensor x = ToTensor(input_tensor);
  const Tensor largest = reduce_max(x, {.axis = options.axis, .keepdims = true});
  const Tensor shift = stop_gradient(where(is_finite(largest), largest, 0));
  const Tensor shifted = log(reduce_sum(exp(x - shift), options));
  return Apply(kAddV2, {shifted, options.keepdims ? shift : reshape(shift, shape(shifted))}, {},
               scope.name());
}

Tensor reduce_variance(const Operand& input_tensor, const ReduceOptions& options) {
  const NameScope scope("reduce_variance", input_tensor.location());
  if (!kFloatingTypes.contains(DTypeOf(input_tensor))) {
    Fail<TypeError>("a variance needs floats, but the input is {}", DTypeOf(input_tensor));
  }
  const Tensor x = ToTensor(input_tensor);
  return reduce_mean(square(x - reduce_mean(x, {.axis = options.axis, .keepdims = true})), options);
}

Tensor reduce_std(const Operand& input_tensor, const ReduceOptions& options) {
  const NameScope scope("reduce_std", input_tensor.location());
  return sqrt(reduce_variance(input_tensor, options));
}

Tensor count_nonzero(const Operand& input, const CountNonzeroOptions& options) {
  const NameScope scope("count_nonzero", input.location());
  const Tensor counted = cast(not_equal(input, ZeroOperand(DTypeOf(input))), int64);
  return cast(reduce_sum(counted, {.axis = options.axis, .keepdims = options.keepdims}),
              options.dtype);
}

Tensor argmax(const Operand& input, const ArgmaxOptions& options) {
  return ArgExtreme(kArgMax, input, options);
}

Tensor argmin(const Operand& input, const ArgmaxOptions& options) {
  return ArgExtreme(kArgMin, input, options);
}

Tensor cumsum(const Operand& x, const CumsumOptions& options) { return Scan(kCumsum, x, options); }

Tensor cumprod(const Operand& x, const CumsumOptions& options) {
  return Scan(kCumprod, x, options);
}

Tensor segment_sum(const Operand& data, const Operand& segment_ids) {
  return Apply(kSegmentSum, {data, segment_ids});
}

Tensor segment_prod(const Operand& data, const Operand& segment_ids) {
  return Apply(kSegmentProd, {data, segment_ids});
}

Tensor segment_mean(const Operand& data, const Operand& segment_ids) {
  return Apply(kSegmentMean, {data, segment_ids});
}

Tensor segment_max(const Operand& data, const Operand& segment_ids) {
  return Apply(kSegmentMax, {data, segment_ids});
}

Tensor segment_min(const Operand& data, const Operand& segment_ids) {
  return Apply(kSegmentMin, {data, segment_ids});
}

Tensor unsorted_segment_sum(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments) {
  return Apply(kUnsortedSegmentSum, {data, segment_ids, num_segments});
}

Tensor unsorted_segment_prod(const Operand& data, const Operand& segment_ids,
                             const Operand& num_segments) {
  return Apply(kUnsortedSegmentProd, {data, segment_ids, num_segments});
}

Tensor unsorted_segment_max(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments) {
  return Apply(kUnsortedSegmentMax, {data, segment_ids, num_segments});
}

Tensor unsorted_segment_min(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments) {
  return Apply(kUnsortedSegmentMin, {data, segment_ids, num_segments});
}

Tensor bincount(const Operand& arr, const BincountOptions& options) {
  const NameScope scope("bincount", arr.location());
  const int64_t axis = options.axis.value_or(0);
  if (axis != 0 && axis != -1) Fail("axis must be 0 or -1, but is {}", axis);
  if (options.weights.has_value() && options.binary_output) {
    Fail("Arguments `binary_output` and `weights` are mutually exclusive");
  }
  Tensor values = ToTensor(arr, DType::kInvalid, "arr");
  Tensor weights = options.weights.has_value()
                       ? ToTensor(*options.weights, DType::kInvalid, "weights")
                       : zeros({0}, options.dtype);
  if (axis == 0) {
    values = reshape(values, {-1});
    weights = reshape(weights, {-1});
  }
  // One is added last, so that an overflow gives a size that the op refuses.
  Tensor last = maximum(reduce_max(values), -1);
  const auto last_of = [&](const Operand& length) { return cast(length, values.dtype()) - 1; };
  if (options.minlength.has_value()) last = maximum(last, last_of(*options.minlength));
  if (options.maxlength.has_value()) last = minimum(last, last_of(*options.maxlength));
  return Apply(kDenseBincount, {values, last + 1, weights},
               {{"binary_output", options.binary_output}});
}

}  // namespace math

Tensor array_equal(const Operand& a, const Operand& b) {
  const NameScope scope("array_equal", a.location());
  const DType dtype = SharedDType({a, b});
  const Tensor x = ToTensor(a, dtype);
  const Tensor y = ToTensor(b, dtype);
  // The rank comes first, so that no two different layouts broadcast into equality.
  const auto layout = [](const Tensor& tensor) {
    return concat({stack({rank(tensor)}), shape(tensor)}, 0);
  };
  const auto same = [](const Operands& pair) {
    return reduce_all(pair.items()[0] == pair.items()[1]);
  };
  const Tensor same_layout = same({layout(x), layout(y)});
  return logical_and(same_layout, same({reshape(x, {-1}), reshape(y, {-1})}));
}

}  // namespace tracefn

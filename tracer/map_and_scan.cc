// tf::map_fn and tf::scan, of control_flow.h.
#include <algorithm>

#include "tracefn/ops/list/list_ops.h"
#include "tracefn/tracer/control_flow.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/internal/body.h"
#include "tracefn/tracer/internal/callables.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/debugging.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::internal {
namespace {

// A pass over the rows of tensors that stacks what `fn` returns.
class RowPass {
 public:
  RowPass(const NestFunction& fn, const Nest& elems, bool reverse)
      : fn_(fn), elems_(elems), tensors_(TensorsIn(elems)), reverse_(reverse) {
    CheckDense(KeyOf(elems), "elems");
    if (tensors_.empty()) Fail("elems holds no tensor");
    for (const Tensor& tensor : tensors_) {
      const Shape& shape = StaticShape(tensor);
      if (shape == Shape()) Fail("elems must have rows, but holds a scalar");
      const int64_t rows = shape.has_rank() ? shape[0] : kUnknown;
      if (SurelyDifferent(rows, rows_)) {
        Fail("the tensors of elems must have equally many rows, but have {} and {}", rows_, rows);
      }
      if (IsKnown(rows)) rows_ = rows;
    }
  }

  Nest Map() && { return Run(); }

  Nest Scan(const std::optional<Nest>& initializer) && {
    accumulator_ = initializer;
    if (!initializer) {
      if (rows_ == 0) Fail("a scan of no rows needs an initializer");
      std::vector<Tensor> first;
      first.reserve(tensors_.size());
      for (const Tensor& tensor : tensors_) first.push_back(tensor[reverse_ ? -1 : 0]);
      accumulator_ = elems_.With(first);
      start_ = 1;
    }
    return Run();
  }

 private:
  // The components of a ragged tensor or a TensorArray have no rows in common.
  static void CheckDense(const TraceKey& key, std::string_view what) {
    const auto is_other = [](const KeyPart& part) {
      return kHandleTypes.contains(part.dtype) || part.token.kind() > TokenKind::kOptional;
    };
    if (std::ranges::none_of(key.parts(), is_other)) return;
    Fail<TypeError>("{} must hold only dense tensors, but is {}", what, KeyText(key.parts()));
  }

  Nest Run() {
    if (!IsTracing() && rows_ > 0) return RunEagerly();
    std::vector<Nest> arguments = {elems_};
    std::vector<TensorInfo> parameters;
    if (accumulator_) {
      arguments.insert(arguments.begin(), *accumulator_);
      parameters = InfosOf(KeyOf(*accumulator_).parts());
    }
    for (const Tensor& tensor : tensors_) {
      const Shape shape = WithoutSymbols(StaticShape(tensor));
      parameters.push_back(
          {tensor.dtype(), shape.has_rank() ? Shape(std::span(shape.dims()).subspan(1)) : shape});
    }
    // The arrays for the results must exist before the loop, and only `fn` tells their dtypes.
    const TracedFunction fn = TraceCallable(fn_, arguments, parameters);
    const TraceKey& result = fn.body.result.key();
    CheckDense(result, "the result of fn");
    if (accumulator_) CheckTurn(KeyOf(*accumulator_).parts(), result.parts(), IsTracing());
    std::vector<Tensor> stacked;
    if (IsTracing()) {
      stacked = AddLoopAround(fn.body);
    } else {
      for (const TensorInfo& info : fn.body.output_infos)
        stacked.push_back(ArrayFor(info, 0).stack());
    }
    return fn.ResultWith(stacked);
  }

  Nest RunEagerly() {
    std::vector<std::vector<Tensor>> inputs;  // by tensor, then by row
    inputs.reserve(tensors_.size());
    for (const Tensor& tensor : tensors_) inputs.push_back(unstack(tensor));
    std::vector<std::vector<Tensor>> outputs;
    std::optional<Nest> result = accumulator_;
    std::optional<TraceKey> first;
    if (result) first = KeyOf(*result);
    for (int64_t turn = 0; turn < rows_; ++turn) {
      const int64_t index = reverse_ ? rows_ - 1 - turn : turn;
      if (turn >= start_) {
        std::vector<Tensor> row;
        row.reserve(inputs.size());
        for (const std::vector<Tensor>& input : inputs) row.push_back(input[index]);
        const Nest arguments[] = {result.value_or(Nest()), elems_.With(row)};
        result = CallEagerly(fn_, std::span(arguments).last(accumulator_ ? 2 : 1));
      }
      const TraceKey key = KeyOf(*result);
      CheckDense(key, "the result of fn");
      if (!first) first = key;
      CheckTurn(first->parts(), key.parts(), /*with_shapes=*/false);
      std::vector<Tensor> tensors = TensorsIn(*result);
      if (outputs.empty()) outputs.assign(tensors.size(), std::vector<Tensor>(rows_));
      for (size_t i = 0; i < tensors.size(); ++i) outputs[i][index] = std::move(tensors[i]);
    }
    std::vector<Tensor> stacked;
    stacked.reserve(outputs.size());
    for (const std::vector<Tensor>& output : outputs) stacked.push_back(stack(output));
    return result->With(stacked);
  }

  static TensorArray ArrayFor(const TensorInfo& element, const Operand& size) {
    return TensorArray(element.dtype,
                       {.size = size, .element_shape = ToTensorShape(element.shape)});
  }

  Tensor CountRows() const {
    Tensor count = ToTensor(IsKnown(rows_) ? IntOperand(rows_) : DimensionOf(tensors_[0], 0));
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const Shape& shape = StaticShape(tensors_[i]);
      if (IsKnown(rows_) ? shape.has_rank() && shape[0] == rows_ : i == 0) continue;
      assert_equal(DimensionOf(tensors_[i], 0), count,
                   {.message = "the tensors of elems must have equally many rows"});
    }
    return count;
  }

  std::vector<Tensor> AddLoopAround(const Traced& fn) const {
    const Tensor count = CountRows();
    std::vector<TensorArray> inputs;
    inputs.reserve(tensors_.size());
    for (const Tensor& tensor : tensors_) {
      inputs.push_back(TensorArray(tensor.dtype()).unstack(tensor));
    }
    const std::vector<Tensor> initial =
        accumulator_ ? TensorsIn(*accumulator_) : std::vector<Tensor>();
    std::vector<TensorArray> outputs;
    for (const TensorInfo& info :
         accumulator_ ? InfosOf(KeyOf(*accumulator_).parts()) : fn.output_infos) {
      outputs.push_back(ArrayFor(info, count));
    }
    const auto write = [](std::vector<TensorArray>& arrays, const Tensor& index,
                          std::span<const Tensor> values) {
      for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = arrays[i].write(index, values[i]);
    };
    if (start_ == 1) write(outputs, reverse_ ? count - 1 : constant(0), initial);

    const std::vector<Tensor> captures = CapturesOf({&fn, 1});
    const Callee callee = ToCallee(thread_state.trace->prefix() + "fn", fn, captures);
    const SourceLocation location = CallerLine();
    const auto step = [&](const Tensor& turn, std::vector<Tensor> arguments,
                          std::vector<TensorArray> arrays) {
      const CallSite site(location);
      const Tensor index = reverse_ ? count - 1 - turn : turn;
      for (const TensorArray& input : inputs) arguments.push_back(input.read(index));
      arguments.insert(arguments.end(), captures.begin(), captures.end());
      std::vector<Tensor> results =
          thread_state.trace->AddCall(callee, arguments, fn.output_infos, location);
      write(arrays, index, results);
      results.resize(initial.size());
      return std::tuple(turn + 1, std::move(results), std::move(arrays));
    };
    const auto goes_on = [&](const Tensor& turn, const auto&...) { return turn < count; };
    const auto last = while_loop(goes_on, step, std::tuple(start_, initial, outputs));
    std::vector<Tensor> stacked;
    for (const TensorArray& output : std::get<2>(last)) {
      stacked.push_back(Stack(output, fn, StaticShape(fn.outputs[stacked.size()]), initial));
    }
    return stacked;
  }

  // With no rows, no element tells its open dimensions, but `fn` may pass on those it is given.
  Tensor Stack(const TensorArray& array, const Traced& fn, const Shape& element,
               std::span<const Tensor> initial) const {
    if (rows_ > 0 || !element.has_rank() || array.element_shape().is_fully_defined()) {
      return array.stack();
    }
    const auto size_of = [&](int64_t dim) {
      for (size_t i = 0; !IsKnown(dim) && dim != kUnknown && i < fn.parameters.size(); ++i) {
        const Dims& given = StaticShape(fn.parameters[i]).dims();
        const int64_t axis = std::ranges::find(given, dim) - given.begin();
        if (axis == std::ssize(given)) continue;
        return i < initial.size() ? DimensionOf(initial[i], axis)
                                  : DimensionOf(tensors_[i - initial.size()], axis + 1);
      }
      return IntOperand(IsKnown(dim) ? dim : -1);
    };
    std::vector<Tensor> sizes;
    for (const int64_t dim : element.dims()) sizes.push_back(ToTensor(size_of(dim), int32));
    if (sizes.empty()) return array.stack();
    return Apply(kTensorListStack, {TensorsIn(Nest::Of(array))[0], stack(sizes)},
                 {{"element_dtype", array.dtype()}, {"num_elements", rows_ == 0 ? 0 : -1}});
  }

  const NestFunction& fn_;
  const Nest& elems_;
  const std::vector<Tensor> tensors_;  // of `elems_`
  const bool reverse_;
  int64_t rows_ = kUnknown;
  std::optional<Nest> accumulator_;  // the first one
  int start_ = 0;                    // 1 if the first row is the first accumulator
};

}  // namespace

Nest MapFn(const NestFunction& fn, const Nest& elems, SourceLocation location) {
  const NameScope scope("map", location);
  return RowPass(fn, elems, /*reverse=*/false).Map();
}

Nest Scan(const NestFunction& fn, const Nest& elems, const std::optional<Nest>& initializer,
          const ScanOptions& options, SourceLocation location) {
  const NameScope scope("scan", location);
  return RowPass(fn, elems, options.reverse).Scan(initializer);
}

}  // namespace tracefn::internal

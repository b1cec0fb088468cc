#include "tracefn/tracer/internal/apply.h"

#include <algorithm>
#include <optional>

#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/internal/recorder.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

SourceLocation UserLine(absl::Span<const Input> inputs) {
  if (thread_state.call_site.file != nullptr) return thread_state.call_site;
  for (const Input& input : inputs) {
    if (input.location.file != nullptr) return input.location;
  }
  return {};
}

// One use of an op, before its inputs are converted.
class Application {
 public:
  Application(const OpDef& op, absl::Span<const Input> inputs, const Attrs& attrs)
      : op_(op), inputs_(inputs), attrs_(attrs), location_(UserLine(inputs)) {}

  // It throws instead of failing. The arrays stay wrapped, which spares moving them.
  absl::StatusOr<Arrays> Compute() {
    Arrays arrays;
    for (int i = 0; i < count(); ++i) {
      const Tensor* tensor = inputs_[i].tensor;
      arrays.push_back(tensor != nullptr ? EagerArray(*tensor, location_) : Converted(i));
    }
    absl::StatusOr<Arrays> results =
        RunEager(op_, attrs_, arrays, {.threads = config::num_threads()});
    if (!results.ok()) ThrowIfError(AtNode(results.status(), {"", op_.name, location_}));
    return results;
  }

  std::vector<Tensor> Record(Trace& trace, std::string_view name) {
    std::string node = trace.ReserveNodeName(name.empty() ? op_.name : name, location_);
    std::vector<Tensor> symbols;
    symbols.reserve(inputs_.size());
    int position = 0;  // within its argument
    for (int i = 0; i < count(); ++i) {
      position = i > 0 && ArgumentAt(i) == ArgumentAt(i - 1) ? position + 1 : 0;
      const Tensor* tensor = inputs_[i].tensor;
      if (tensor != nullptr && trace.Owns(*tensor)) {
        symbols.push_back(*tensor);
        continue;
      }
      const Trace::Scope scope(trace, node + '/');
      const std::string argument = InputName(i, position);
      symbols.push_back(tensor != nullptr ? trace.Capture(*tensor, argument, location_)
                                          : trace.AddConstant(Converted(i), argument, location_));
    }
    return trace.AddOp(op_, symbols, attrs_, std::move(node), location_);
  }

  // Tapes know an input as it was given, not as a trace has captured it.
  void TellTapes(std::span<const Tensor> outputs) {
    std::vector<Tensor> tensors;
    tensors.reserve(inputs_.size());
    for (int i = 0; i < count(); ++i) {
      const Tensor* tensor = inputs_[i].tensor;
      tensors.push_back(tensor != nullptr ? *tensor : TensorAccess::Make(Converted(i)));
    }
    thread_state.recorder->note_op(op_, attrs_, std::move(tensors), outputs, location_);
  }

 private:
  int count() const { return static_cast<int>(inputs_.size()); }

  // Null if the number of inputs is wrong, which CheckCall goes on to report.
  const ArgSpec* ArgumentAt(int input) const {
    const Signature& signature = op_.signature();
    return signature.Takes(count(), attrs_) ? &signature.InputAt(input, count(), attrs_) : nullptr;
  }

  std::string InputName(int input, int position) const {
    if (!inputs_[input].name.empty()) return std::string(inputs_[input].name);
    const ArgSpec* argument = ArgumentAt(input);
    if (argument == nullptr) return "input";
    return argument->is_list ? fmt::format("{}_{}", argument->name, position)
                             : std::string(argument->name);
  }

  Array Converted(int input) {
    // A long list of numbers must not be searched once for each of them.
    if (const ArgSpec* argument = ArgumentAt(input); argument != last_argument_) {
      last_argument_ = argument;
      last_dtype_ = DTypeFor(*argument);
    }
    return ToArray(*inputs_[input].literal, last_dtype_, location_);
  }

  // kInvalid leaves each literal its own dtype.
  DType DTypeFor(const ArgSpec& argument) const {
    if (argument.type_attr < 0) return argument.fixed_dtype;
    if (argument.is_list && argument.count_attr < 0) return DType::kInvalid;
    const AttrSpec& attr = op_.signature().attrs[argument.type_attr];
    if (const auto* given = attrs_.Find<DType>(attr.name)) return *given;
    const auto shares = [&](int i) { return ArgumentAt(i)->type_attr == argument.type_attr; };
    for (int i = 0; i < count(); ++i) {
      if (inputs_[i].tensor != nullptr && shares(i)) return inputs_[i].tensor->dtype();
    }
    DType common = DType::kInvalid;
    for (int i = 0; i < count(); ++i) {
      if (!shares(i)) continue;
      common = CommonDType(common, NaturalDType(*inputs_[i].literal, location_), location_);
    }
    if (attr.allowed.contains(common)) return common;
    // Empty braces have no dtype, and an index may be a size_t.
    if (common == DType::kInvalid) {
      if (attr.default_value) return std::get<DType>(*attr.default_value);
      return attr.allowed.contains(float32) ? float32 : int32;
    }
    return kIntegerTypes.contains(common) && attr.allowed.contains(int64) ? int64 : common;
  }

  const OpDef& op_;
  absl::Span<const Input> inputs_;
  const Attrs& attrs_;
  SourceLocation location_;
  const ArgSpec* last_argument_ = nullptr;
  DType last_dtype_ = DType::kInvalid;
};

bool HasVariables(absl::Span<const Input> inputs) {
  return std::ranges::any_of(inputs, [](const Input& input) { return input.read != nullptr; });
}

std::vector<Tensor> ApplyToValues(const OpDef& op, absl::Span<const Input> inputs,
                                  const Attrs& attrs, std::string_view name) {
  const NameScope scope(name.empty() ? op.name : name, UserLine(inputs));
  std::vector<Tensor> values(inputs.size());
  std::vector<Input> read(inputs.begin(), inputs.end());
  for (size_t i = 0; i < read.size(); ++i) {
    if (read[i].read == nullptr) continue;
    values[i] = read[i].read(*read[i].tensor, scope.location());
    read[i] = Input(values[i], read[i].name);
  }
  return ApplyAll(op, read, attrs, scope.name());
}

// What the operand's variable declares, or eagerly holds. Nothing if it is no variable.
std::optional<TensorInfo> VariableInfo(const Operand& operand) {
  const Input input(operand);
  if (input.read == nullptr) return std::nullopt;
  const VariableCell& cell = *CellOf(*input.tensor);
  if (IsTracing() || cell.shape().is_static()) return TensorInfo{cell.dtype(), cell.shape()};
  return TensorInfo{cell.dtype(), ValueOrThrow(cell.Read()).shape()};
}

}  // namespace

Tensor Apply(const OpDef& op, absl::Span<const Input> inputs, const Attrs& attrs,
             std::string_view name) {
  if (thread_state.recorder != nullptr || HasVariables(inputs)) [[unlikely]] {
    std::vector<Tensor> outputs = ApplyAll(op, inputs, attrs, name);
    return outputs.empty() ? Tensor() : std::move(outputs[0]);
  }
  Application application(op, inputs, attrs);
  if (Trace* trace = thread_state.trace) {
    std::vector<Tensor> outputs = application.Record(*trace, name);
    return outputs.empty() ? Tensor() : std::move(outputs[0]);
  }
  absl::StatusOr<Arrays> outputs = application.Compute();
  return outputs->empty() ? Tensor() : TensorAccess::Make(std::move(outputs->front()));
}

std::vector<Tensor> ApplyAll(const OpDef& op, absl::Span<const Input> inputs, const Attrs& attrs,
                             std::string_view name) {
  if (HasVariables(inputs)) [[unlikely]]
    return ApplyToValues(op, inputs, attrs, name);
  Application application(op, inputs, attrs);
  std::vector<Tensor> outputs;
  if (Trace* trace = thread_state.trace) {
    outputs = application.Record(*trace, name);
  } else {
    absl::StatusOr<Arrays> arrays = application.Compute();
    for (Array& output : *arrays) outputs.push_back(TensorAccess::Make(std::move(output)));
  }
  if (thread_state.recorder != nullptr) application.TellTapes(outputs);
  return outputs;
}

Tensor Constant(Array value, std::string_view name) {
  Trace* trace = thread_state.trace;
  return trace != nullptr ? trace->AddConstant(value, name, thread_state.call_site)
                          : TensorAccess::Make(std::move(value));
}

Tensor ToTensor(const Operand& operand, DType dtype, std::string_view name) {
  if (const Tensor* tensor = operand.tensor()) return *tensor;
  const CallSite site(operand.location());
  return Constant(ToArray(*operand.literal(), dtype, site.location()), name);
}

bool IsTracing() { return thread_state.trace != nullptr; }

DType DTypeOf(const Operand& operand) {
  if (const auto variable = VariableInfo(operand)) return variable->dtype;
  if (const Tensor* tensor = operand.tensor()) {
    const Array& array = TensorAccess::array(*tensor);
    return array ? array.dtype() : SymbolOf(*tensor, UserLine({operand})).info.dtype;
  }
  const DType dtype = NaturalDType(*operand.literal(), UserLine({operand}));
  return dtype == DType::kInvalid ? float32 : dtype;
}

Shape StaticShapeOf(const Operand& operand) {
  if (const auto variable = VariableInfo(operand)) return variable->shape;
  const Tensor* tensor = operand.tensor();
  if (tensor == nullptr) return ShapeOf(*operand.literal(), UserLine({operand}));
  const Array& array = TensorAccess::array(*tensor);
  return array ? array.shape() : SymbolOf(*tensor, UserLine({operand})).info.shape;
}

Array ConstantValueOf(const Operand& operand) {
  if (IsTracing() && VariableInfo(operand)) return {};
  const Tensor* tensor = operand.tensor();
  if (tensor == nullptr) return ToArray(*operand.literal(), DType::kInvalid, UserLine({operand}));
  const Array& array = TensorAccess::array(*tensor);
  return array ? array : SymbolOf(*tensor, UserLine({operand})).info.value;
}

CallSite::CallSite(SourceLocation location) : outermost_(thread_state.call_site.file == nullptr) {
  if (outermost_) thread_state.call_site = location;
}

CallSite::~CallSite() {
  if (outermost_) thread_state.call_site = {};
}

SourceLocation CallSite::location() const { return thread_state.call_site; }

NameScope::NameScope(std::string_view name, SourceLocation location) : CallSite(location) {
  if (Trace* trace = thread_state.trace) {
    prefix_ =
        name.ends_with('/') ? std::string(name) : trace->ReserveName(name, this->location()) + '/';
    outer_prefix_ = trace->ExchangePrefix(prefix_);
  }
}

NameScope::~NameScope() {
  if (!prefix_.empty()) thread_state.trace->ExchangePrefix(std::move(outer_prefix_));
}

}  // namespace tracefn::internal

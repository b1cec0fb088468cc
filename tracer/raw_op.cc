#include "tracefn/tracer/raw_op.h"

#include <algorithm>
#include <optional>

#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/open_op.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/internal/names.h"
#include "tracefn/tracer/internal/registered_ops.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn {
namespace internal {
namespace {

using MaybeAttr = std::optional<AttrValue>;

template <typename T>
MaybeAttr ScalarAttr(const Literal& literal, SourceLocation location) {
  const Array array = ToArray(literal, kDTypeOf<T>, location);
  if (array.shape().rank() != 0) return std::nullopt;
  return AttrValue(std::in_place_type<T>, array.elements<T>()[0]);
}

template <typename T>
MaybeAttr ListAttr(const Literal& literal, SourceLocation location) {
  const Array array = ToArray(literal, kDTypeOf<T>, location);
  if (array.shape().rank() != 1) return std::nullopt;
  return std::vector<T>(array.elements<T>().begin(), array.elements<T>().end());
}

MaybeAttr FromOperand(const Operand& operand, std::string_view kind, SourceLocation location) {
  if (kind == "tensor") {
    const Array value = ConstantValueOf(operand);
    return value ? MaybeAttr(value.Owned()) : std::nullopt;
  }
  if (operand.literal() == nullptr) return std::nullopt;
  const Literal& literal = *operand.literal();
  if (kind == "int") return ScalarAttr<int64_t>(literal, location);
  if (kind == "float") return ScalarAttr<float>(literal, location);
  if (kind == "bool") return ScalarAttr<bool>(literal, location);
  if (kind == "bytes") return ScalarAttr<std::string>(literal, location);
  if (kind == "floats") return ListAttr<float>(literal, location);
  if (kind == "strings") return ListAttr<std::string>(literal, location);
  // Empty braces serve for a list of any kind, and CheckCall refuses any other misfit.
  MaybeAttr ints = ListAttr<int64_t>(literal, location);
  if (ints && kind == "shape") return ToShape(std::get<Ints>(*ints));
  return ints;
}

MaybeAttr ToAttr(const Attribute::Value& value, std::string_view kind, SourceLocation location) {
  if (const auto* operand = std::get_if<Operand>(&value))
    return FromOperand(*operand, kind, location);
  if (const auto* dtype = std::get_if<DType>(&value)) return *dtype;
  if (const auto* dtypes = std::get_if<std::vector<DType>>(&value)) return *dtypes;
  if (const auto* shape = std::get_if<TensorShape>(&value)) return ToShape(*shape);
  std::vector<Shape> shapes;
  for (const TensorShape& shape : std::get<std::vector<TensorShape>>(value)) {
    shapes.push_back(ToShape(shape));
  }
  return shapes;
}

Attrs ToAttrs(const OpDef& op, const std::vector<Attribute>& attributes, SourceLocation location) {
  const std::vector<AttrSpec>& declared = op.signature().attrs;
  Attrs attrs;
  for (const Attribute& attribute : attributes) {
    const auto spec = std::ranges::find(declared, attribute.name(), &AttrSpec::name);
    if (spec == declared.end()) {
      std::vector<std::string> names;
      names.reserve(declared.size());
      for (const AttrSpec& other : declared) names.emplace_back(other.name);
      throw TypeError(AtLine(fmt::format("{} has no attribute '{}'; its attributes are {}", op.name,
                                         attribute.name(), ListNames(names)),
                             location));
    }
    const auto wrong_kind = [&] {
      return TypeError(AtLine(fmt::format("attribute '{}' of {} must be of kind {}", spec->name,
                                          op.name, spec->kind_name),
                              location));
    };
    MaybeAttr value;
    try {
      value = ToAttr(attribute.value(), spec->kind_name, location);
    } catch (const TypeError&) {
      throw wrong_kind();
    }
    const Ints* ints = value ? std::get_if<Ints>(&*value) : nullptr;
    if (!value || (value->index() != spec->kind && (ints == nullptr || !ints->empty()))) {
      throw wrong_kind();
    }
    attrs.Set(spec->name, *std::move(value));
  }
  return attrs;
}

// A user's op declares no attributes, so each value has the kind that it looks like.
std::string_view NaturalKind(const Attribute::Value& value) {
  const auto* operand = std::get_if<Operand>(&value);
  if (operand == nullptr) return {};
  const int rank = StaticShapeOf(*operand).rank();
  const DType dtype = DTypeOf(*operand);
  if (operand->literal() == nullptr || rank > 1) return "tensor";
  if (StaticShapeOf(*operand).num_elements() == 0) return "ints";
  if (dtype == DType::kString) return rank == 0 ? "bytes" : "strings";
  if (kFloatingTypes.contains(dtype)) return rank == 0 ? "float" : "floats";
  if (dtype == DType::kBool) return "bool";
  return rank == 0 ? "int" : "ints";
}

Attrs ToOpenAttrs(const OpDef& op, const std::vector<Input>& inputs,
                  const std::vector<Attribute>& attributes, SourceLocation location) {
  Attrs attrs;
  for (const Attribute& attribute : attributes) {
    MaybeAttr value = ToAttr(attribute.value(), NaturalKind(attribute.value()), location);
    if (!value) {
      throw TypeError(AtLine(fmt::format("attribute '{}' of {} is of no kind that an op can have",
                                         attribute.name(), op.name),
                             location));
    }
    attrs.Set(attribute.name(), *std::move(value));
  }
  TensorInfos infos;
  for (const Input& input : inputs) {
    if (input.read != nullptr) {
      const VariableCell& variable = *CellOf(*input.tensor);
      infos.push_back({variable.dtype(), variable.shape()});
      continue;
    }
    infos.push_back(input.tensor != nullptr
                        ? TensorInfo{input.tensor->dtype(), StaticShape(*input.tensor)}
                        : TensorInfo::Of(ToArray(*input.literal, DType::kInvalid, location)));
  }
  const absl::Status status = op.signature().open->AddOutputTypes(attrs, infos);
  if (!status.ok()) ThrowIfError(AtNode(status, {"", op.name, location}));
  return attrs;
}

// An op that takes a resource is given a variable's handle instead of its value.
void PassHandles(const OpDef& op, const Attrs& attrs, std::vector<Input>& inputs) {
  const int count = static_cast<int>(inputs.size());
  if (!op.signature().Takes(count, attrs)) return;
  for (int i = 0; i < count; ++i) {
    if (op.signature().InputAt(i, count, attrs).fixed_dtype == DType::kResource) {
      inputs[i].read = nullptr;
    }
  }
}

Outputs RawOp(std::string_view op_name, std::vector<Input> inputs,
              const std::vector<Attribute>& attributes, std::string_view name,
              SourceLocation location) {
  const CallSite site(location);
  const OpDef* op = RegisteredOps().Find(op_name);
  if (op == nullptr) {
    throw NotFoundError(AtLine(fmt::format("Op type not registered '{}'", op_name), location));
  }
  const Attrs attrs = op->signature().open != nullptr
                          ? ToOpenAttrs(*op, inputs, attributes, location)
                          : ToAttrs(*op, attributes, location);
  PassHandles(*op, attrs, inputs);
  std::vector<Tensor> outputs = ApplyAll(*op, inputs, attrs, name);

  const std::vector<ArgSpec>& arguments = op->signature().outputs;
  // The one output argument of a user's op may turn out to be a list.
  const auto is_list = [&](const ArgSpec& argument) {
    return argument.is_list || (arguments.size() == 1 && outputs.size() != 1);
  };
  const auto lists = std::ranges::count_if(arguments, is_list);
  auto names = std::make_shared<std::vector<std::string>>();
  for (const ArgSpec& argument : arguments) {
    if (!is_list(argument)) {
      names->emplace_back(argument.name);
      continue;
    }
    // An op with several lists of outputs makes them equally long.
    const auto length = (std::ssize(outputs) - (std::ssize(arguments) - lists)) / lists;
    for (int i = 0; i < length; ++i) names->push_back(fmt::format("{}:{}", argument.name, i));
  }
  return MakeOutputs(std::move(outputs), std::move(names));
}

}  // namespace
}  // namespace internal

Outputs raw_op(std::string_view op, std::initializer_list<Operand> inputs,
               const std::vector<Attribute>& attributes, std::string_view name,
               SourceLocation location) {
  return internal::RawOp(op, {inputs.begin(), inputs.end()}, attributes, name, location);
}

Outputs raw_op(std::string_view op, const std::vector<Tensor>& inputs,
               const std::vector<Attribute>& attributes, std::string_view name,
               SourceLocation location) {
  return internal::RawOp(op, {inputs.begin(), inputs.end()}, attributes, name, location);
}

}  // namespace tracefn

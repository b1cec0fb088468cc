#include "tracefn/runtime/graph/import_node.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/open_op.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {
namespace {

absl::Status CopyAttr(const SourceNode& node, std::string_view name, Attrs& attrs) {
  const AttrValue* value = node.attrs.Find(name);
  if (const auto* encoded = std::get_if<EncodedAttr>(value)) {
    absl::StatusOr<AttrValue> decoded = DecodeAttr(*encoded);
    if (!decoded.ok()) return WithContext(decoded.status(), fmt::format("attribute '{}'", name));
    attrs.Set(name, *std::move(decoded));
  } else if (value != nullptr) {
    attrs.Set(name, *value);
  }
  return absl::OkStatus();
}

// Leaves out what the op does not declare, such as annotations, so that equal nodes look equal.
absl::StatusOr<Attrs> DeclaredAttrs(const SourceNode& node, const OpDef& op) {
  Attrs attrs;
  for (const AttrSpec& spec : op.signature().attrs)
    RETURN_IF_ERROR(CopyAttr(node, spec.name, attrs));
  // Tapes need those that name a custom gradient.
  for (const Attr& attr : node.attrs) {
    if (&op == &kIdentityN && attr.name.starts_with("_gradient_")) attrs.Set(attr.name, attr.value);
  }
  return attrs;
}

// A user's op declares nothing, and gets all but the annotations.
absl::StatusOr<Attrs> OpenAttrs(const SourceNode& node, const OpenOp& op,
                                std::span<const Value> inputs) {
  Attrs attrs;
  for (const Attr& attr : node.attrs) {
    if (!attr.name.starts_with('_')) RETURN_IF_ERROR(CopyAttr(node, attr.name, attrs));
  }
  TensorInfos infos;
  for (Value input : inputs) infos.push_back(input.info());
  RETURN_IF_ERROR(op.AddOutputTypes(attrs, infos));
  return attrs;
}

absl::StatusOr<Array> ConstantIn(const Attrs& attrs, const DTypes& dtypes) {
  TensorInfo output = {dtypes[0]};
  RETURN_IF_ERROR(Infer({kConst, attrs, {}}, {&output, 1}));
  return *attrs.Find<Array>("value");
}

absl::StatusOr<Array> ResourceOf(const OpDef& op, Attrs attrs, const std::string& node_name,
                                 const std::shared_ptr<Environment>& environment) {
  const auto text = [&](std::string_view attr) {
    const std::string* value = attrs.Find<std::string>(attr);
    return value != nullptr ? *value : "";
  };
  if (text("shared_name").empty()) attrs.Set("shared_name", node_name);
  const auto make = [&]() -> absl::StatusOr<Handle> {
    NodeState state(environment);
    ASSIGN_OR_RETURN(const Arrays made, RunEager(op, attrs, {}, {.state = &state}));
    return made[0].elements<Handle>()[0];
  };
  const std::string key = fmt::format("{}/{}/{}", text("container"), text("shared_name"), op.name);
  ASSIGN_OR_RETURN(Handle handle, environment->FindOrMake(key, make));
  return MakeHandle(DType::kResource, std::move(handle));
}

std::shared_ptr<NodeState> StateOf(const Attrs& attrs, const std::string& node_name,
                                   const std::shared_ptr<Environment>& environment) {
  const int64_t* seed = attrs.Find<int64_t>("seed2");
  if (seed == nullptr || environment == nullptr) return std::make_shared<NodeState>(environment);
  // Nodes of two branches can have one name.
  return environment->StateOfDraw(fmt::format("{} {}", *seed, node_name));
}

}  // namespace

absl::StatusOr<Node*> ImportNode(Graph& graph, const SourceNode& node, const OpDef& op,
                                 std::vector<Value> inputs, Origin origin,
                                 const std::shared_ptr<Environment>& environment) {
  const OpenOp* open = op.signature().open;
  ASSIGN_OR_RETURN(Attrs attrs,
                   open != nullptr ? OpenAttrs(node, *open, inputs) : DeclaredAttrs(node, op));
  // A trace binds the handles that it has captured as constants. No file can hold one.
  if (const auto* value = &op == &kConst ? attrs.Find<Array>("value") : nullptr;
      value != nullptr && kHandleTypes.contains(value->dtype())) {
    return graph.AddConstant(*value, std::move(origin)).node;
  }
  if (&op == &kConst || op.Has(kMakesResource)) {
    ASSIGN_OR_RETURN(const DTypes dtypes,
                     CheckCall(op, attrs, DTypes(inputs.size()), Wording::kGraph));
    ASSIGN_OR_RETURN(Array value, &op == &kConst
                                      ? ConstantIn(attrs, dtypes)
                                      : ResourceOf(op, std::move(attrs), origin.name, environment));
    return graph.AddConstant(std::move(value), std::move(origin)).node;
  }
  std::shared_ptr<NodeState> state;
  if (op.Has(kStateful | kEffect)) state = StateOf(attrs, origin.name, environment);
  NodeSpec spec = {&op, std::move(attrs), std::move(inputs), {std::move(origin)}};
  spec.state = std::move(state);
  return graph.Add(std::move(spec));
}

}  // namespace tracefn::internal

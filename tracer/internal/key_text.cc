#include "tracefn/tracer/internal/key_text.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <cstring>

#include "tracefn/runtime/core/visit.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/composites.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kScalarTypes =
    kIntegerTypes | DTypeSet{DType::kBool, DType::kFloat32, DType::kFloat64};

std::string NumberText(const KeyToken& token) {
  return Visit<kScalarTypes>(token.type->dtype, [&]<typename T>() -> std::string {
    T number;
    std::memcpy(&number, &token.bits, sizeof(T));
    if constexpr (std::is_same_v<T, bool>) {
      return number ? "True" : "False";
    } else {
      const std::string text = fmt::format("{}", number);
      const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
      return std::is_floating_point_v<T> && looks_whole ? text + ".0" : text;
    }
  });
}

bool IsLeaf(KeyParts value) { return value[0].token.is_tensor() || value[0].token.is_composite(); }

std::string LeafText(KeyParts leaf) {
  if (leaf[0].token.is_composite()) return to_string(SpecOf(leaf));
  return fmt::format("{} Tensor, shape={}", leaf[0].dtype, ToTensorShape(leaf[0].shape));
}

std::vector<std::string> MemberNames(const KeyToken& token) {
  return absl::StrSplit(token.type->member_names, absl::ByAnyChar(", "), absl::SkipEmpty());
}

struct Writer {
  std::string Write(KeyParts value) const {
    const KeyToken& token = value[0].token;
    switch (token.kind()) {
      case TokenKind::kNothing:
        return "None";
      case TokenKind::kNumber:
        return with_dtypes ? fmt::format("{}({})", token.type->dtype, NumberText(token))
                           : NumberText(token);
      case TokenKind::kText:
        return fmt::format("'{}'", absl::Utf8SafeCHexEscape(ToAbsl(token.text())));
      case TokenKind::kObject:
        return token.type->object->print(token.pointer);
      case TokenKind::kModule:
        return fmt::format("<Module {}>", token.bits);
      case TokenKind::kVariable:
        return fmt::format("<{}{}>", Write(value.subspan(1)),
                           with_dtypes ? fmt::format(", alias_id={}", value[2].token.bits) : "");
      case TokenKind::kOptional:
        return token.children() == 0 ? "None" : Write(value.subspan(1));
      case TokenKind::kTuple:
        return fmt::format("({}{})", Children(value), token.children() == 1 ? "," : "");
      case TokenKind::kList:
        return fmt::format("[{}]", Children(value));
      case TokenKind::kDict:
      case TokenKind::kStruct:
        return fmt::format("{{{}}}", Children(value));
      default:
        return fmt::format("<{}>", tensor_text(value));
    }
  }

  std::string Children(KeyParts structure) const {
    const TokenKind kind = structure[0].token.kind();
    std::vector<std::string> members;
    if (kind == TokenKind::kStruct) members = MemberNames(structure[0].token);
    std::string text;
    size_t position = 0;
    for (KeyParts child : SplitValues(structure.subspan(1))) {
      if (position > 0) text += kind == TokenKind::kDict && position % 2 == 1 ? ": " : ", ";
      if (position < members.size()) text += members[position] + '=';
      text += Write(child);
      ++position;
    }
    return text;
  }

  absl::FunctionRef<std::string(KeyParts)> tensor_text;
  bool with_dtypes = false;
};

// A structure shows its tensors as <1>, <2>..., and explains them on the lines below.
std::string TextWithLegend(KeyParts value) {
  if (IsLeaf(value)) return LeafText(value);
  std::string legend;
  int tensors = 0;
  const auto number = [&](KeyParts leaf) {
    legend += fmt::format("\n      <{}>: {}", ++tensors, LeafText(leaf));
    return std::to_string(tensors);
  };
  const std::string text = Writer{number}.Write(value);
  return text + legend;
}

// Empty unless every child that has tensors is one, and has a name.
std::vector<std::string> NamesOfChildren(KeyParts structure) {
  const TokenKind kind = structure[0].token.kind();
  if (kind != TokenKind::kDict && kind != TokenKind::kStruct) return {};
  const std::vector<KeyParts> children = SplitValues(structure.subspan(1));
  std::vector<std::string> names;
  for (size_t i = 0; i < children.size(); ++i) {
    if (!HasTensors(children[i])) continue;
    const bool is_optional = children[i][0].token.kind() == TokenKind::kOptional;
    if (!IsLeaf(children[i].subspan(is_optional ? 1 : 0))) return {};
    if (kind == TokenKind::kStruct) {
      names.push_back(MemberNames(structure[0].token)[i]);
    } else if (i % 2 == 1 && children[i - 1][0].token.kind() == TokenKind::kText) {
      names.emplace_back(children[i - 1][0].token.text());
    } else {
      return {};
    }
  }
  return names;
}

}  // namespace

std::string KeyText(KeyParts value, bool with_dtypes) {
  if (IsLeaf(value)) return LeafText(value);
  return Writer{LeafText, with_dtypes}.Write(value);
}

std::string SignatureText(std::string_view function, std::span<const std::string> parameters,
                          KeyParts arguments, KeyParts result) {
  std::string heading;
  std::string details;
  size_t position = 0;
  for (KeyParts argument : SplitValues(arguments)) {
    const std::string& name = parameters[position];
    heading += (position++ > 0 ? ", " : "") + name;
    if (HasTensors(argument)) {
      details += fmt::format("\n    {}: {}", name, TextWithLegend(argument));
    } else {
      heading += '=' + KeyText(argument);
    }
  }
  return fmt::format("{}({}){}{}\n  Returns:\n    {}", function, heading,
                     details.empty() ? "" : "\n  Args:", details, TextWithLegend(result));
}

std::vector<std::string> ResultNames(KeyParts result) {
  const std::vector<std::string> given = NamesOfChildren(result);
  std::vector<std::string> names;
  size_t position = 0;
  for (const KeyParts leaf : LeavesOf(result)) {
    const std::string name = given.empty() ? fmt::format("output_{}", position) : given[position];
    ++position;
    if (leaf[0].token.is_tensor()) {
      names.push_back(name);
      continue;
    }
    const TypeSpec spec = SpecOf(leaf);
    for (size_t i = 0; i < spec.component_specs().size(); ++i) {
      names.push_back(ComponentName(name, spec.kind(), i));
    }
  }
  return names;
}

}  // namespace tracefn::internal

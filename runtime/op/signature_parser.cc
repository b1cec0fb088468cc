// Reads the notation of OpDef's three strings.
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

template <typename T, size_t kIndex = 0>
constexpr size_t KindOf() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<kIndex, AttrValue>>) {
    return kIndex;
  } else {
    return KindOf<T, kIndex + 1>();
  }
}

constexpr std::pair<std::string_view, size_t> kKinds[] = {
    {"int", KindOf<int64_t>()},
    {"float", KindOf<float>()},
    {"bool", KindOf<bool>()},
    {"bytes", KindOf<std::string>()},
    {"shape", KindOf<Shape>()},
    {"tensor", KindOf<Array>()},
    {"func", KindOf<FunctionName>()},
    {"ints", KindOf<Ints>()},
    {"floats", KindOf<std::vector<float>>()},
    {"strings", KindOf<std::vector<std::string>>()},
    {"shapes", KindOf<std::vector<Shape>>()},
    {"funcs", KindOf<std::vector<FunctionName>>()},
    {"types", KindOf<std::vector<DType>>()},
};

constexpr std::pair<std::string_view, DTypeSet> kTypeSets[] = {
    {"floating", kFloatingTypes}, {"signed", kSignedTypes}, {"unsigned", kUnsignedTypes},
    {"integer", kIntegerTypes},   {"index", kIndexTypes},   {"real", kRealTypes},
    {"complex", kComplexTypes},   {"number", kNumberTypes}, {"any", kAllTypes},
};

std::string_view Trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Removes and returns the text up to the first `separator` outside quotes, or all of it.
std::string_view TakeUntil(std::string_view& text, char separator) {
  size_t end = 0;
  for (bool quoted = false; end < text.size() && (quoted || text[end] != separator); ++end) {
    if (text[end] == '\'') quoted = !quoted;
  }
  const std::string_view taken = Trim(text.substr(0, end));
  text = Trim(text.substr(std::min(end + 1, text.size())));
  return taken;
}

std::optional<DTypeSet> ParseTypeSet(std::string_view text) {
  DTypeSet set;
  while (!text.empty()) {
    const std::string_view word = TakeUntil(text, '|');
    const auto* group = std::ranges::find(kTypeSets, word, [](auto& entry) { return entry.first; });
    if (group != std::end(kTypeSets)) {
      set = set | group->second;
    } else if (const std::optional<DType> dtype = DTypeNamed(word)) {
      set = set | DTypeSet{*dtype};
    } else {
      return std::nullopt;
    }
  }
  return set;
}

std::optional<AttrValue> ParseInts(std::string_view items) {
  Ints values;
  while (!items.empty()) {
    if (!absl::SimpleAtoi(ToAbsl(TakeUntil(items, ' ')), &values.emplace_back())) return {};
  }
  return values;
}

std::optional<AttrValue> ParseDefault(size_t kind, std::string_view text) {
  const std::string_view inside = text.size() < 2 ? "" : text.substr(1, text.size() - 2);
  if (static const Shape scalar; kind == KindOf<Shape>() && text == "[]") return scalar;
  if (text == "[]" || (kind == KindOf<Ints>() && text.starts_with('['))) return ParseInts(inside);
  if (int64_t value = 0; kind == KindOf<int64_t>() && absl::SimpleAtoi(ToAbsl(text), &value)) {
    return value;
  }
  if (float value = 0; kind == KindOf<float>() && absl::SimpleAtof(ToAbsl(text), &value)) {
    return value;
  }
  if (kind == KindOf<bool>() && (text == "true" || text == "false")) return text == "true";
  if (kind == KindOf<std::string>() && text.starts_with('\'')) return std::string(inside);
  if (kind == KindOf<Shape>() && text == "?") return Shape::UnknownRank();
  if (kind == KindOf<DType>() && DTypeNamed(text)) return *DTypeNamed(text);
  return std::nullopt;
}

absl::StatusOr<AttrSpec> ParseAttr(std::string_view text) {
  AttrSpec spec;
  spec.name = TakeUntil(text, ':');
  spec.kind_name = TakeUntil(text, '=');
  const auto* kind =
      std::ranges::find(kKinds, spec.kind_name, [](auto& entry) { return entry.first; });
  if (kind != std::end(kKinds)) {
    spec.kind = kind->second;
    spec.allowed = kAllTypes | kHandleTypes;
  } else if (const std::optional<DTypeSet> allowed = ParseTypeSet(spec.kind_name)) {
    spec.kind = KindOf<DType>();
    spec.kind_name = "type";
    spec.allowed = *allowed;
  } else {
    return Internal("attribute {} has the unknown kind '{}'", spec.name, spec.kind_name);
  }
  if (!text.empty()) {
    spec.default_value = ParseDefault(spec.kind, text);
    if (!spec.default_value) return Internal("attribute {} cannot default to {}", spec.name, text);
  }
  return spec;
}

int FindAttrOfKind(std::span<const AttrSpec> attrs, std::string_view name, size_t kind) {
  const auto found = std::ranges::find(attrs, name, &AttrSpec::name);
  return found != attrs.end() && found->kind == kind ? static_cast<int>(found - attrs.begin()) : -1;
}

absl::StatusOr<ArgSpec> ParseArg(std::string_view text, std::span<const AttrSpec> attrs) {
  ArgSpec spec;
  spec.name = TakeUntil(text, ':');
  spec.known = text.starts_with("known ");
  if (spec.known) TakeUntil(text, ' ');
  if (text.find('*') != std::string_view::npos) {
    spec.is_list = true;
    spec.count_attr = FindAttrOfKind(attrs, TakeUntil(text, '*'), KindOf<int64_t>());
    if (spec.count_attr < 0) return Internal("argument {} has no int for its length", spec.name);
  }
  spec.type_attr = FindAttrOfKind(attrs, text, KindOf<DType>());
  if (spec.type_attr >= 0) return spec;
  if (const std::optional<DType> dtype = DTypeNamed(text)) {
    spec.fixed_dtype = *dtype;
    return spec;
  }
  spec.is_list = true;
  spec.type_attr = FindAttrOfKind(attrs, text, KindOf<std::vector<DType>>());
  if (spec.type_attr < 0) return Internal("argument {} has the unknown type '{}'", spec.name, text);
  return spec;
}

absl::StatusOr<std::vector<ArgSpec>> ParseArgs(std::string_view text,
                                               std::span<const AttrSpec> attrs) {
  std::vector<ArgSpec> args;
  while (!text.empty()) {
    ASSIGN_OR_RETURN(args.emplace_back(), ParseArg(TakeUntil(text, ','), attrs));
  }
  return args;
}

}  // namespace

absl::StatusOr<Signature> ParseSignature(const OpDef& op) {
  Signature signature;
  for (std::string_view text = op.attrs; !text.empty();) {
    ASSIGN_OR_RETURN(signature.attrs.emplace_back(), ParseAttr(TakeUntil(text, ',')));
  }
  ASSIGN_OR_RETURN(signature.inputs, ParseArgs(op.inputs, signature.attrs));
  ASSIGN_OR_RETURN(signature.outputs, ParseArgs(op.outputs, signature.attrs));
  return signature;
}

const Signature& OpDef::signature() const {
  const Signature* known = parsed.load(std::memory_order_acquire);
  if (known != nullptr) [[likely]] {
    return *known;
  }
  absl::StatusOr<Signature> fresh = ParseSignature(*this);
  if (!fresh.ok()) {  // a slip in our own source, which the first test of the op shows
    fmt::print(stderr, "op {}: {}\n", name, MessageOf(fresh.status()));
    std::abort();
  }
  auto owned = std::make_unique<const Signature>(*std::move(fresh));
  return parsed.compare_exchange_strong(known, owned.get()) ? *owned.release() : *known;
}

}  // namespace tracefn::internal

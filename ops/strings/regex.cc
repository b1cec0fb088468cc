// Regular expressions, in RE2's syntax. Matching takes linear time, whatever the pattern.
#include <re2/re2.h>

#include "tracefn/ops/strings/common.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// The static ops have as an attribute what the others have as an input.
const std::string& Parameter(const PrepareContext& context, int input, std::string_view attr) {
  return context.num_inputs() == 1 ? context.attr<std::string>(attr)
                                   : context.value(input).elements<std::string>()[0];
}

absl::StatusOr<std::shared_ptr<const RE2>> CompilePattern(const PrepareContext& context) {
  const std::string& text = Parameter(context, 1, "pattern");
  auto pattern = std::make_shared<const RE2>(text, RE2::Quiet);
  if (pattern->ok()) return pattern;
  return InvalidArgument("Invalid pattern: {}, error: {}", text, pattern->error());
}

absl::Status InferRegex(InferContext& context) {
  for (int i = 1; i < context.num_inputs(); ++i) {
    RETURN_IF_ERROR(CheckRank(context.shape(i), 0, i == 1 ? "pattern" : "rewrite"));
  }
  return InferSameShape(context);
}

absl::StatusOr<KernelPtr> PrepareFullMatch(PrepareContext& context) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, CompilePattern(context));
  return MapStrings<bool>(context, 100, [pattern](const std::string& text, bool& matches) {
    matches = RE2::FullMatch(text, *pattern);
  });
}

// Each match may add the rewrite, with itself in the place of each of the rewrite's references.
void CheckRoomToReplace(const std::string& text, const RE2& pattern, const std::string& rewrite,
                        bool global) {
  constexpr size_t kHarmlessGrowth = 1 << 20;
  if (rewrite.size() <= kHarmlessGrowth / (2 * text.size() + 1)) return;
  const auto references = static_cast<size_t>(std::ranges::count(rewrite, '\\'));
  size_t most = text.size();
  re2::StringPiece match;
  for (size_t at = 0;
       at <= text.size() && pattern.Match(text, at, text.size(), RE2::UNANCHORED, &match, 1);) {
    CheckInterrupt();
    most += rewrite.size() + references * match.size();
    if (!global) break;
    at = match.data() - text.data() + std::max<size_t>(match.size(), 1);
  }
  CheckRoom(most);
}

absl::StatusOr<KernelPtr> PrepareReplace(PrepareContext& context) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, CompilePattern(context));
  const std::string& rewrite = Parameter(context, 2, "rewrite");
  const bool global = context.attr<bool>("replace_global");
  return MapStrings<std::string>(context, 300, [=](const std::string& text, std::string& result) {
    CheckRoomToReplace(text, *pattern, rewrite, global);
    result = text;
    if (global) {
      RE2::GlobalReplace(&result, *pattern, rewrite);
    } else {
      RE2::Replace(&result, *pattern, rewrite);
    }
  });
}

}  // namespace

constinit const OpDef kRegexFullMatch = {.name = "RegexFullMatch",
                                         .inputs = "input: string, pattern: known string",
                                         .outputs = "output: bool",
                                         .infer = InferRegex,
                                         .prepare = PrepareFullMatch};

constinit const OpDef kStaticRegexFullMatch = {.name = "StaticRegexFullMatch",
                                               .inputs = "input: string",
                                               .outputs = "output: bool",
                                               .attrs = "pattern: bytes",
                                               .infer = InferRegex,
                                               .prepare = PrepareFullMatch};

constinit const OpDef kRegexReplace = {
    .name = "RegexReplace",
    .inputs = "input: string, pattern: known string, rewrite: known string",
    .outputs = "output: string",
    .attrs = "replace_global: bool = true",
    .infer = InferRegex,
    .prepare = PrepareReplace};

constinit const OpDef kStaticRegexReplace = {
    .name = "StaticRegexReplace",
    .inputs = "input: string",
    .outputs = "output: string",
    .attrs = "pattern: bytes, rewrite: bytes, replace_global: bool = true",
    .infer = InferRegex,
    .prepare = PrepareReplace};

}  // namespace tracefn::internal

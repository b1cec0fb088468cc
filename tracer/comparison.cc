#include "tracefn/tracer/comparison.h"

#include <algorithm>
#include <ostream>

#include "tracefn/tracer/inspect/text.h"

namespace tracefn {

using namespace internal;

namespace {

constexpr size_t kLabelWidth = 18;
constexpr size_t kMaxNameWidth = 34;

std::string_view VerdictText(Comparison::Verdict verdict) {
  if (verdict == Comparison::Verdict::kIdentical) return "identical";
  return verdict == Comparison::Verdict::kRounding ? "rounding" : "DIFFERENT";
}

std::string_view Headline(const Comparison& comparison) {
  if (!comparison.agrees()) return "Eager and traced results differ.";
  if (!comparison.eager_status.ok()) return "Eager and traced calls both fail.";
  return comparison.verdict == Comparison::Verdict::kIdentical
             ? "Eager and traced results are identical."
             : "Eager and traced results differ only by rounding.";
}

std::string Table(const std::vector<Comparison::Output>& outputs) {
  size_t width = std::string_view("output").size();
  for (const auto& output : outputs) {
    width = std::max(width, Shortened(output.name, kMaxNameWidth).size());
  }
  std::string text = fmt::format("{:{}} {:>10} {:>10} {:>11}  verdict\n", "output", width,
                                 "absolute", "relative", "ULPs");
  for (const auto& output : outputs) {
    text +=
        fmt::format("{:{}} {:10.3g} {:10.3g} {:11.6g}  {}\n", Shortened(output.name, kMaxNameWidth),
                    width, output.absolute_error, output.relative_error,
                    static_cast<double>(output.ulp_error), VerdictText(output.verdict));
    if (!output.detail.empty()) text += Wrapped("  " + Legible(output.detail), 4) + '\n';
  }
  return text;
}

std::string NodeText(const std::optional<Comparison::Node>& node) {
  if (!node) return "";
  const std::string text = fmt::format("{} ({})", node->name, node->op);
  return node->file.empty() ? text : fmt::format("{} at {}:{}", text, node->file, node->line);
}

}  // namespace

std::string to_string(const Comparison& comparison) {
  std::string findings;
  const auto add = [&](std::string_view label, const std::string& finding) {
    if (finding.empty()) return;
    findings +=
        Wrapped(fmt::format("{:{}}{}", label, kLabelWidth, Legible(finding)), kLabelWidth) + '\n';
  };
  if (!comparison.eager_status.ok() || !comparison.traced_status.ok()) {
    add("Eager", to_string(comparison.eager_status));
    add("Traced", to_string(comparison.traced_status));
  }
  add("First difference", NodeText(comparison.first_difference));
  add("Rule", comparison.rule);
  add("Why", comparison.explanation);
  add("First NaN or inf", NodeText(comparison.first_non_finite));

  std::string text = fmt::format("{}\n", Headline(comparison));
  if (!comparison.outputs.empty()) text += '\n' + Table(comparison.outputs);
  if (!findings.empty()) text += '\n' + findings;
  text.pop_back();
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Comparison& comparison) {
  return stream << to_string(comparison);
}

}  // namespace tracefn

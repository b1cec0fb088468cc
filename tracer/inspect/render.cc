#include "tracefn/tracer/inspect/render.h"

#include <algorithm>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/event_file.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/json.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/tracer/inspect/code.h"
#include "tracefn/tracer/inspect/pictures.h"
#include "tracefn/tracer/inspect/summary.h"

namespace tracefn::internal {
namespace {

struct Format {
  std::string_view name;
  bool is_lossless = false;
  // Fused ops are tracefn's own, so neither TensorFlow nor the API can name them.
  bool shows_plans = false;
};

constexpr Format kFormats[] = {
    {"summary", false, true}, {"tensors", false, true}, {"html", false, true},
    {"dot", false, true},     {"code", false, false},   {"pbtxt", true, false},
    {"pb", true, false},      {"json", true, true},     {"tensorboard", true, false}};

const Format* FindFormat(std::string_view name) {
  const auto found = std::ranges::find(kFormats, name, &Format::name);
  return found != std::end(kFormats) ? found : nullptr;
}

std::string Picture(const Diagram& diagram, std::string_view format) {
  return format == "html" ? Page(diagram) : format == "dot" ? Dot(diagram) : DiagramJson(diagram);
}

}  // namespace

absl::Status CheckFormat(std::string_view format, bool optimized) {
  const Format* found = FindFormat(format);
  if (found != nullptr && (found->shows_plans || !optimized)) return absl::OkStatus();
  std::vector<std::string> names;
  for (const Format& other : kFormats) {
    if (found == nullptr || other.shows_plans) names.emplace_back(other.name);
  }
  if (found == nullptr) {
    return InvalidArgument("there is no format '{}'; the formats are {}", format, JoinSome(names));
  }
  return InvalidArgument("the format '{}' has no optimized form; those that have are {}", format,
                         JoinSome(names));
}

bool IsLossless(std::string_view format, bool optimized) {
  return !optimized && FindFormat(format)->is_lossless;
}

absl::StatusOr<std::string> Convert(const proto::GraphDef& graph_def, std::string_view format) {
  if (format == "pbtxt") return GraphDefText(graph_def);
  if (format == "json") return MessageJson(graph_def);
  ASSIGN_OR_RETURN(std::string bytes, ReadableBytes(graph_def));
  return format == "pb" ? std::move(bytes) : GraphEventFile(bytes);
}

absl::StatusOr<std::string> Render(const Subject& subject, std::string_view format,
                                   bool optimized) {
  if (optimized) {
    ASSIGN_OR_RETURN(const Compiled compiled, Compile(subject));
    if (format == "tensors") return TensorList(*compiled.graph);
    const Plan* plan = compiled.workspace ? &compiled.workspace->plan() : nullptr;
    const Diagram diagram = DrawPlan(subject, *compiled.graph, plan);
    return format == "summary" ? PlanSummary(subject, diagram) : Picture(diagram, format);
  }
  if (format == "summary") return Summary(subject);
  if (format == "code") return Code(subject);
  if (format != "tensors") return Picture(DrawSource(subject), format);
  ASSIGN_OR_RETURN(const Graph graph, subject.Import());
  return TensorList(graph);
}

}  // namespace tracefn::internal

#include "tracefn/runtime/formats/json.h"
#include "tracefn/tracer/inspect/pictures.h"
#include "tracefn/tracer/inspect/text.h"

namespace tracefn::internal {
namespace {

// The build makes a string literal of each file.
constexpr std::string_view kMarkup =
#include "tracefn/tracer/inspect/page/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "tracefn/tracer/inspect/page/style.css.inc"
    ;
constexpr std::string_view kScript =
#include "tracefn/tracer/inspect/page/scopes.js.inc"
//
#include "tracefn/tracer/inspect/page/layout.js.inc"
//
#include "tracefn/tracer/inspect/page/drawing.js.inc"
//
#include "tracefn/tracer/inspect/page/camera.js.inc"
//
#include "tracefn/tracer/inspect/page/panel.js.inc"
//
#include "tracefn/tracer/inspect/page/main.js.inc"
    ;

constexpr std::string_view kRoles[] = {"op", "input", "argument", "owner", "parameter"};

std::string Text(std::string_view text) { return JsonString(Legible(text)); }

std::string List(const auto& items, const auto& to_json, std::string_view separator = ", ") {
  std::string json;
  for (const auto& item : items) json.append(json.empty() ? "" : separator).append(to_json(item));
  return '[' + json + ']';
}

std::string EdgeJson(DiagramEdge edge) { return fmt::format("[{}, {}]", edge.node, edge.output); }

std::string PortJson(const Diagram::Port& port) {
  return fmt::format(R"({{"name": {}, "tensor": {}}})", Text(port.name), EdgeJson(port.tensor));
}

std::string OriginJson(const Origin& origin) {
  return fmt::format(R"({{"name": {}, "op": {}}})", Text(origin.name), Text(origin.op));
}

std::string AttrJson(const Attr& attr) {
  return fmt::format("[{}, {}]", Text(attr.name), JsonString(AttrText(attr.value)));
}

std::string NodeJson(const DiagramNode& node) {
  std::string json = R"({"name": )" + Text(node.name);
  const auto add = [&](std::string_view key, const std::string& value) {
    json += fmt::format(R"(, "{}": {})", key, value);
  };
  if (node.path != node.name) add("path", Text(node.path));
  add("op", Text(node.op));
  add("role", Text(kRoles[static_cast<int>(node.role)]));
  add("inputs", List(node.inputs, EdgeJson));
  add("outputs", List(node.outputs, [](const TensorInfo& type) { return Text(TypeText(type)); }));
  add("attributes", List(node.attrs, AttrJson));
  if (const TensorInfo variable = VariableOf(node); variable.dtype != DType::kInvalid) {
    add("variable", Text(TypeText(variable)));
  }
  if (node.location.file != nullptr) {
    add("source", Text(fmt::format("{}:{}", node.location.file, node.location.line)));
  }
  if (node.is_pruned) add("pruned", "true");
  if (node.is_unsupported) add("unsupported", "true");
  if (node.step > 0) {
    add("step", std::to_string(node.step));
    add("computes", List(node.origins, OriginJson));
  }
  if (node.micros >= 0) add("us", fmt::format("{:.4f}", node.micros));
  return json + '}';
}

}  // namespace

std::string DiagramJson(const Diagram& diagram) {
  std::string json = R"({"name": )" + Text(diagram.title);
  const std::string_view problem = MessageOf(diagram.import_status);
  if (!problem.empty()) json += ",\n \"problem\": " + Text(problem);
  if (!diagram.note.empty()) json += ",\n \"plan\": " + Text(diagram.note);
  if (diagram.arena_bytes) json += fmt::format(",\n \"arena_bytes\": {}", *diagram.arena_bytes);
  return fmt::format("{},\n \"inputs\": {},\n \"outputs\": {},\n \"nodes\":\n {}}}\n", json,
                     List(diagram.inputs, PortJson), List(diagram.outputs, PortJson),
                     List(diagram.nodes, NodeJson, ",\n  "));
}

std::string Page(const Diagram& diagram) {
  return fmt::format(fmt::runtime(kMarkup), fmt::arg("style", kStyle), fmt::arg("script", kScript),
                     fmt::arg("graph", DiagramJson(diagram)));
}

}  // namespace tracefn::internal

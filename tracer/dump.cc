#include "tracefn/tracer/dump.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tracefn/runtime/formats/event_file.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/tracer/inspect/render.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/model_access.h"
#include "tracefn/tracer/internal/registered_ops.h"

namespace tracefn {
namespace internal {
namespace {

std::string Dump(const tracefn::Graph& graph, const DumpOptions& options,
                 const auto& make_subject) {
  ThrowAs<ValueError>(CheckFormat(options.format, options.optimized));
  if (IsLossless(options.format, options.optimized)) {
    const GraphDef graph_def = graph.as_graph_def();
    return ValueOrThrow(Convert(graph_def.message(), options.format));
  }
  Subject subject = make_subject();
  for (const auto& [input, shape] : options.input_shapes) {
    ThrowAs<ValueError>(subject.Specialize(input, ToShape(shape)));
  }
  return ValueOrThrow(Render(subject, options.format, options.optimized));
}

}  // namespace
}  // namespace internal

std::string dump(const ConcreteFunction& function, const DumpOptions& options) {
  return internal::Dump(function.graph(), options, [&] {
    using namespace internal;
    return ValueOrThrow(SubjectOf(ConcreteAccess::Get(function), RegisteredOps()));
  });
}

std::string dump(const Model& model, const DumpOptions& options) {
  return internal::Dump(model.graph(), options, [&] {
    using namespace internal;
    const MetaGraph& meta_graph = MetaGraphOf(model);
    const auto picked = FindSignature(meta_graph.signatures, "");
    Subject subject = ValueOrThrow(
        SubjectOf(meta_graph, {picked.ok() ? &(*picked)->second : nullptr}, RegisteredOps()));
    subject.options = ProgramOptionsOf(model);
    return subject;
  });
}

std::string autograph::to_code(const ConcreteFunction& function) {
  return dump(function, {.format = "code"});
}

std::string summary::graph(const Graph& graph, const std::string& logdir) {
  const std::string content = internal::GraphEventFile(graph.as_graph_def().serialize());
  std::error_code error;
  std::filesystem::create_directories(logdir, error);
  if (error) internal::ThrowIfError(internal::FileError("create", logdir, error.value()));
  std::string path = std::filesystem::path(logdir) / internal::NewEventFileName();
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (file.fail()) {
    const absl::Status status = internal::FileError("write", path, errno);
    std::filesystem::remove(path, error);
    internal::ThrowIfError(status);
  }
  return path;
}

}  // namespace tracefn

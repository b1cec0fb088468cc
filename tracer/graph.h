// A function's graph, and TensorFlow's file format for it.
#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <utility>

#include "tracefn/tracer/dtypes.h"

namespace tracefn {

namespace internal {
struct SourceGraph;
}
namespace proto {
class GraphDef;
}

// An immutable GraphDef message. Include <tracefn/proto.h> to read or build its fields.
class GraphDef {
 public:
  GraphDef();  // empty
  explicit GraphDef(proto::GraphDef message);

  const proto::GraphDef& message() const& { return *message_; }
  void message() const&& = delete;

  // The binary form, which is the same in every run. ValueError past protobuf's limit of 2 GB.
  std::string serialize() const;

 private:
  std::shared_ptr<const proto::GraphDef> message_;
};

// TensorFlow's text form.
std::string to_string(const GraphDef& graph_def);
std::ostream& operator<<(std::ostream& stream, const GraphDef& graph_def);

// A graph as it was traced or loaded, dead nodes included. Pruning and rewriting never change it.
class Graph {
 public:
  // Builds the message anew, with a copy of every constant.
  GraphDef as_graph_def() const;

 private:
  friend class ConcreteFunction;
  friend class Model;

  explicit Graph(std::shared_ptr<const internal::SourceGraph> source)
      : source_(std::move(source)) {}

  std::shared_ptr<const internal::SourceGraph> source_;
};

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::GraphDef> : tracefn::internal::FormatsAsString {};

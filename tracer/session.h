// Model::prune in TensorFlow 1's spelling.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tracefn/tracer/model.h"

namespace tracefn::compat::v1 {

// Variables keep their values from run to run. Copies share them. Safe to use from several threads.
class Session {
 public:
  explicit Session(const GraphDef& graph_def) : Session(Model(graph_def)) {}
  // Shares the model's state.
  explicit Session(Model model);

  // session.run({"logits:0"}, {{"x:0", x}}). A node that has no output, such as "init", goes in
  // `targets`. Each combination of names is compiled once, and kept.
  Outputs run(const std::vector<std::string>& fetches,
              std::initializer_list<ConcreteFunction::NamedInput> feeds = {},
              const std::vector<std::string>& targets = {}) const;
  Outputs run(const std::vector<std::string>& fetches, const std::map<std::string, Tensor>& feeds,
              const std::vector<std::string>& targets = {}) const;

 private:
  class Functions;
  std::shared_ptr<Functions> functions_;
};

}  // namespace tracefn::compat::v1

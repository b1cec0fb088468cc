// Lets Import pass over unsupported ops, for code that calls them by name.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tracefn/runtime/op/open_op.h"
#include "tracefn/tracer/inspect/subject.h"

namespace tracefn::internal {

// A graph that is imported from subject() must not run, or outlive this.
class StandIns {
 public:
  explicit StandIns(const Subject& subject);

  // Each node of an unsupported op has as many outputs as are read. Their shapes are unknown, and
  // their dtype is that of a type attribute, or else of the first input.
  const Subject& subject() const { return subject_; }
  const std::set<std::string>& names() const { return names_; }

 private:
  void Define(std::vector<SourceNode>& nodes, std::span<const std::string> results);

  Subject subject_;
  std::set<std::string> names_;
  std::vector<std::unique_ptr<OpenOp>> ops_;
};

}  // namespace tracefn::internal

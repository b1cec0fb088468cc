// Copies functions into the library of a SavedModel.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/formats/saved_model_writer.h"
#include "tracefn/tracer/internal/library_function.h"

namespace tracefn::internal {

// The functions of a loaded model find its resources by name. That name would mean nothing in the
// saved model, so the copies take those resources as further arguments.
//
// The copies are numbered in the order in which they are met, so their names do not depend on what
// else the process has traced.
class FunctionCopier {
 public:
  struct Copy {
    const SourceFunction* function;
    std::vector<Array> resources;  // the handles for its last arguments
  };

  explicit FunctionCopier(ExportedModel& model) : model_(model) {}

  // Copies the function and all that it calls. `arguments` is as in ArgumentInfos. `callee` must
  // outlive the copier.
  Copy Add(const Callee& callee, std::vector<TensorInfo> arguments);
  // Takes a function that calls only copies, and returns its name, which the function's own begins.
  std::string AddAsItIs(SourceFunction function, std::vector<TensorInfo> arguments);

 private:
  class Job;

  std::string NewName(std::string_view old_name);

  ExportedModel& model_;
  std::map<std::string, std::string> names_;  // of the copies, by all that sets them apart
  int named_ = 0;
};

// What ArgumentInfos says about an argument that is given this value.
TensorInfo DescribeArgument(const Array& value);

}  // namespace tracefn::internal

// A concrete function as a signature, which knows its inputs and outputs by key.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/formats/saved_model_writer.h"
#include "tracefn/tracer/save/functions.h"

namespace tracefn::internal {

class Concrete;

struct WrappedSignature {
  // Its name in the library. It takes the inputs and then the captures, and gives the parts of the
  // outputs, all in order.
  std::string function;
  ExportedSignature signature;  // the tensors have no names yet
  // Handles and large constants.
  std::vector<Array> captures;
};

// ValueError if the function cannot be a signature. `concrete` must outlive the copier.
WrappedSignature WrapSignature(const std::string& key, const Concrete& concrete,
                               FunctionCopier& copier);

// A node that calls `function` of the library, which gives such tensors.
SourceNode CallNode(std::string name, const SourceFunction& function,
                    std::vector<std::string> inputs, std::vector<Shape> output_shapes);

}  // namespace tracefn::internal

// What an import into a TF_Graph takes and gives.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tracefn/c_api/c_api.h"

namespace tracefn::internal::c_api {

// A node's name and one of its outputs, or kControl.
using NamedOutput = std::pair<std::string, int>;
inline constexpr int kControl = -1;

}  // namespace tracefn::internal::c_api

struct TF_ImportGraphDefOptions {
  std::string prefix;
  std::string default_device;
  bool uniquify_names = false;
  bool uniquify_prefix = false;
  std::map<tracefn::internal::c_api::NamedOutput, TF_Output> mappings;
  std::vector<TF_Operation*> control_dependencies;
  std::vector<tracefn::internal::c_api::NamedOutput> return_outputs;
  std::vector<std::string> return_operations;
  bool is_complete = true;  // false if there was no memory to set an option
};

struct TF_ImportGraphDefResults {
  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
  // The mappings that name no output of the GraphDef.
  std::vector<std::string> missing;
  std::vector<const char*> missing_names;
  std::vector<int> missing_indices;
};

#include "tracefn/tracer/internal/same_functions.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"

namespace tracefn::internal {
namespace {

// Spells the tensors of a function with positions in place of names.
class Numbering {
 public:
  explicit Numbering(const SourceFunction& function) {
    for (const auto& argument : function.arguments)
      numbers_.emplace(argument.name, numbers_.size());
    for (const SourceNode& node : function.nodes) numbers_.emplace(node.name, numbers_.size());
  }

  std::string Respell(const std::string& input) const {
    const size_t begin = input.starts_with('^') ? 1 : 0;
    const size_t end = std::min(input.find(':'), input.size());
    const auto found = numbers_.find(input.substr(begin, end - begin));
    if (found == numbers_.end()) return input;
    return fmt::format("{}#{}{}", input.substr(0, begin), found->second, input.substr(end));
  }

  // Control inputs come last, in an order that has no meaning.
  std::vector<std::string> Respell(std::vector<std::string> inputs) const {
    for (std::string& input : inputs) input = Respell(input);
    std::sort(std::ranges::find_if(inputs, [](auto& input) { return input.starts_with('^'); }),
              inputs.end());
    return inputs;
  }

 private:
  HashMap<std::string, size_t> numbers_;
};

}  // namespace

bool SameFunctions::SameOp(const SourceNode& a, const SourceNode& b) {
  if (a.op != b.op || a.definition != b.definition) return false;
  const auto same = [this](const FunctionName& x, const FunctionName& y) {
    return SameFunction(x, y);
  };
  Attrs renamed = b.attrs;
  for (const auto& [name, value] : a.attrs) {
    if (const auto* ours = std::get_if<FunctionName>(&value)) {
      const auto* theirs = b.attrs.Find<FunctionName>(name);
      if (theirs != nullptr && same(*ours, *theirs)) renamed.Set(name, value);
    } else if (const auto* list = std::get_if<std::vector<FunctionName>>(&value)) {
      const auto* theirs = b.attrs.Find<std::vector<FunctionName>>(name);
      if (theirs != nullptr && std::ranges::equal(*list, *theirs, same)) renamed.Set(name, value);
    }
  }
  return a.attrs == renamed;
}

bool SameFunctions::SameFunction(const FunctionName& a_name, const FunctionName& b_name) {
  if (a_name == b_name || found_same_.contains({a_name.name, b_name.name})) return true;
  if (!library_.contains(a_name.name) || !library_.contains(b_name.name)) return false;
  const SourceFunction& a = *library_.at(a_name.name);
  const SourceFunction& b = *library_.at(b_name.name);
  const Numbering ours(a);
  const Numbering theirs(b);
  const auto same_dtype = [](const auto& x, const auto& y) { return x.dtype == y.dtype; };
  const auto same_result = [&](const auto& x, const auto& y) {
    return ours.Respell(x.tensor) == theirs.Respell(y.tensor);
  };
  const auto same_node = [&](const SourceNode& x, const SourceNode& y) {
    return ours.Respell(x.inputs) == theirs.Respell(y.inputs) && SameOp(x, y);
  };
  const bool same = a.environment == b.environment &&
                    std::ranges::equal(a.arguments, b.arguments, same_dtype) &&
                    std::ranges::equal(a.results, b.results, same_result) &&
                    ours.Respell(a.effects) == theirs.Respell(b.effects) &&
                    std::ranges::equal(a.nodes, b.nodes, same_node);
  if (same) found_same_.emplace(a_name.name, b_name.name);
  return same;
}

}  // namespace tracefn::internal

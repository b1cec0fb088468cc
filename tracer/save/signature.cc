#include "tracefn/tracer/save/signature.h"

#include <algorithm>
#include <numeric>

#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/save/objects.h"

namespace tracefn::internal {
namespace {

// A dense tensor, or a composite one with all its components.
struct Group {
  std::string key;
  std::vector<size_t> tensors;  // their positions among the function's inputs or outputs
  std::optional<CompositeInfo> composite = {};
};

std::vector<Group> GroupsOf(const std::vector<std::string>& names, const Composites& composites) {
  std::vector<Group> groups;
  for (size_t i = 0; i < names.size(); ++i) {
    const NamedComposite* whole = CompositeWith(composites, i);
    if (whole == nullptr) {
      groups.push_back({names[i], {i}});
    } else if (whole->components[0] == i) {
      groups.push_back({whole->spec.name(), whole->components, InfoOf(whole->spec)});
    }
  }
  return groups;
}

class Wrapper {
 public:
  Wrapper(const std::string& key, const Concrete& concrete) : key_(key), concrete_(concrete) {}

  WrappedSignature Run(FunctionCopier& copier) && {
    std::vector<TensorInfo> arguments;
    for (const Feed& feed : concrete_.inputs()) arguments.push_back({feed.dtype, feed.shape});
    for (const CapturedInput& capture : concrete_.captures()) {
      wrapped_.captures.push_back(EagerArray(capture.value));
      arguments.push_back(DescribeArgument(wrapped_.captures.back()));
    }
    AddInputs();
    const std::vector<size_t> results = AddOutputs();

    FunctionCopier::Copy copy = copier.Add(concrete_.AsCallee(), std::move(arguments));
    wrapped_.captures.insert(wrapped_.captures.end(), copy.resources.begin(), copy.resources.end());
    for (const Array& capture : wrapped_.captures) {
      passed_.push_back(AddArgument(capture.dtype(), DescribeArgument(capture)));
    }
    AddBody(*copy.function, results);
    DescribeCallee(copy.function->name);
    wrapped_.function = copier.AddAsItIs(std::move(function_), std::move(infos_));
    return std::move(wrapped_);
  }

 private:
  [[noreturn]] void Refuse(std::string_view why) const {
    throw ValueError(
        fmt::format("{} cannot be the signature '{}': {}", concrete_.name(), key_, why));
  }

  SignatureTensor Describe(const std::string& key, DType dtype, const Shape& shape) const {
    CheckSavedName(key, "the name of an input or output");
    if (kHandleTypes.contains(dtype)) {
      Refuse(fmt::format("'{}' is a {}, and only tensors pass in and out of a signature", key,
                         dtype == DType::kResource ? "variable" : "list"));
    }
    return {key, "", dtype, shape};
  }

  void CheckDistinct(const auto& sorted) const {
    const auto twin = std::ranges::adjacent_find(sorted, {}, [](auto& one) { return one.key; });
    if (twin != sorted.end()) Refuse(fmt::format("it has two tensors named '{}'", twin->key));
  }

  std::string AddArgument(DType dtype, TensorInfo info) {
    function_.arguments.push_back({fmt::format("input_{}", infos_.size()), dtype});
    infos_.push_back(std::move(info));
    return function_.arguments.back().name;
  }

  void AddInputs() {
    const std::vector<std::string>& names = concrete_.input_names();
    std::vector<size_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) -> const std::string& { return names[i]; });
    passed_.resize(names.size());
    for (const size_t i : order) {
      const Feed& feed = concrete_.inputs()[i];
      wrapped_.signature.inputs.push_back(Describe(names[i], feed.dtype, feed.shape));
      passed_[i] = AddArgument(feed.dtype, {feed.dtype, feed.shape});
    }
    CheckDistinct(wrapped_.signature.inputs);
  }

  // Returns the positions of the function's results, in the order of the signature's.
  std::vector<size_t> AddOutputs() {
    std::vector<Group> groups = GroupsOf(concrete_.output_names(), concrete_.composite_outputs());
    if (groups.empty()) Refuse("it returns no tensor, so a session would have nothing to fetch");
    std::ranges::sort(groups, {}, &Group::key);
    CheckDistinct(groups);
    std::vector<size_t> results;
    for (const Group& group : groups) {
      ExportedOutput output = {group.key, {}, group.composite};
      for (const size_t i : group.tensors) {
        const TensorInfo& info = concrete_.outputs()[i];
        output.parts.push_back(Describe(group.key, info.dtype, info.shape));
        results.push_back(i);
      }
      wrapped_.signature.outputs.push_back(std::move(output));
    }
    return results;
  }

  // A function can take as a whole only what lies side by side among its arguments.
  void DescribeCallee(const std::string& name) {
    Composites adjacent = concrete_.composite_inputs();
    std::erase_if(adjacent, [](const NamedComposite& whole) {
      const auto are_apart = [](size_t a, size_t b) { return b != a + 1; };
      return std::ranges::adjacent_find(whole.components, are_apart) != whole.components.end();
    });
    if (adjacent.empty()) return;
    wrapped_.signature.callee = name;
    for (const Group& group : GroupsOf(concrete_.input_names(), adjacent)) {
      const Feed& first = concrete_.inputs()[group.tensors[0]];
      wrapped_.signature.callee_inputs.push_back(
          {group.key, {Describe(group.key, first.dtype, first.shape)}, group.composite});
    }
  }

  void AddBody(const SourceFunction& callee, const std::vector<size_t>& results) {
    std::vector<Shape> shapes;
    for (const TensorInfo& info : concrete_.outputs()) shapes.push_back(info.shape);
    const std::string call = "call";
    function_.is_stateful = callee.is_stateful;
    function_.nodes.push_back(CallNode(call, callee, std::move(passed_), std::move(shapes)));
    if (callee.is_stateful) function_.effects.push_back(call);
    for (const size_t i : results) {
      const DType dtype = concrete_.outputs()[i].dtype;
      const size_t position = function_.results.size();
      const std::string node = fmt::format("Identity_{}", position);
      function_.nodes.push_back(
          {node, "Identity", {fmt::format("{}:output:{}", call, i)}, {{"T", dtype}}});
      function_.results.push_back({fmt::format("output_{}", position), dtype, node + ":output:0"});
    }
  }

  const std::string& key_;
  const Concrete& concrete_;
  WrappedSignature wrapped_;
  SourceFunction function_ = {"__inference_signature_wrapper", {}, {}, {}, {}};
  std::vector<TensorInfo> infos_;    // by argument
  std::vector<std::string> passed_;  // the arguments, in the order in which the callee takes them
};

}  // namespace

WrappedSignature WrapSignature(const std::string& key, const Concrete& concrete,
                               FunctionCopier& copier) {
  return Wrapper(key, concrete).Run(copier);
}

SourceNode CallNode(std::string name, const SourceFunction& function,
                    std::vector<std::string> inputs, std::vector<Shape> output_shapes) {
  const auto dtypes = [](const auto& tensors) {
    std::vector<DType> list;
    list.reserve(tensors.size());
    for (const auto& tensor : tensors) list.push_back(tensor.dtype);
    return list;
  };
  return {std::move(name),
          function.is_stateful ? "StatefulPartitionedCall" : "PartitionedCall",
          std::move(inputs),
          {{"Tin", dtypes(function.arguments)},
           {"Tout", dtypes(function.results)},
           {"_output_shapes", std::move(output_shapes)},
           {"f", FunctionName{function.name}}}};
}

}  // namespace tracefn::internal

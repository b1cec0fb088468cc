#include "tracefn/tracer/save/functions.h"

#include <algorithm>
#include <deque>
#include <set>

#include "tracefn/ops/state/operand.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/import_node.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/save/unique_names.h"

namespace tracefn::internal {
namespace {

// A function is copied for each kind of arguments, and calls can multiply those at each level.
constexpr int kMaxCopies = 100'000;

// A function, and the model whose resources its nodes name.
struct Site {
  const SourceFunction* function;
  std::shared_ptr<Environment> environment;

  auto operator<=>(const Site&) const = default;
};

bool IsLoop(const SourceNode& node) { return node.op == "While" || node.op == "StatelessWhile"; }
bool IsBranch(const SourceNode& node) {
  return node.op == "If" || node.op == "StatelessIf" || node.op == "Case" ||
         node.op == "StatelessCase";
}
bool IsPartitionedCall(const SourceNode& node) {
  return node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall";
}

// Gives `visit` each name that may be a function's, and the attribute that it is in. It may change
// the name.
void ForEachCallee(SourceNode& node,
                   absl::FunctionRef<void(std::string& name, std::string_view attr)> visit) {
  if (node.definition == nullptr) visit(node.op, "");
  for (const Attr& attr : Attrs(node.attrs)) {
    if (const auto* one = std::get_if<FunctionName>(&attr.value)) {
      FunctionName callee = *one;
      visit(callee.name, attr.name);
      node.attrs.Set(attr.name, std::move(callee));
    } else if (const auto* list = std::get_if<std::vector<FunctionName>>(&attr.value)) {
      std::vector<FunctionName> callees = *list;
      for (FunctionName& callee : callees) visit(callee.name, attr.name);
      node.attrs.Set(attr.name, std::move(callees));
    }
  }
}

void EraseAttr(SourceNode& node, std::string_view name) {
  if (node.attrs.Find(name) == nullptr) return;
  Attrs kept;
  for (const Attr& attr : node.attrs) {
    if (attr.name != name) kept.Set(attr.name, attr.value);
  }
  node.attrs = std::move(kept);
}

template <typename T>
void Extend(SourceNode& node, std::string_view attr, size_t count, const T& value) {
  const auto* stated = node.attrs.Find<std::vector<T>>(attr);
  std::vector<T> list = stated != nullptr ? *stated : std::vector<T>();
  list.insert(list.end(), count, value);
  node.attrs.Set(attr, std::move(list));
}

// A loop also gives them back.
void PassResources(SourceNode& node, std::span<const std::string> resources) {
  node.inputs.insert(node.inputs.begin() + std::ssize(DataInputs(node)), resources.begin(),
                     resources.end());
  if (IsLoop(node)) {
    Extend(node, "T", resources.size(), DType::kResource);
    const auto* shapes = node.attrs.Find<std::vector<Shape>>("output_shapes");
    if (shapes && !shapes->empty()) Extend(node, "output_shapes", resources.size(), Shape());
    EraseAttr(node, "_output_shapes");
  } else if (IsBranch(node) || IsPartitionedCall(node)) {
    Extend(node, "Tin", resources.size(), DType::kResource);
  }
}

// The handle that the node stands for, or none if it is not a resource of a loaded model.
Array NamedHandle(const SourceNode& node, const Site& site) {
  const auto* shared_name = node.attrs.Find<std::string>("shared_name");
  if (site.environment == nullptr || node.definition == nullptr ||
      !node.definition->Has(kMakesResource) || shared_name == nullptr || shared_name->empty()) {
    return {};
  }
  Graph scratch;
  const Origin origin = {node.name, node.definition->name};
  return ValueOrThrow(ImportNode(scratch, node, *node.definition, {}, origin, site.environment))
      ->output()
      .constant();
}

const Object* ObjectOf(const Array& handle) { return handle.elements<Handle>()[0].get(); }

}  // namespace

// The copying of one function and its callees.
class FunctionCopier::Job {
 public:
  Job(FunctionCopier& copier, const FunctionLibrary& library)
      : copier_(copier), library_(library) {}

  Copy Run(const SourceFunction& function, std::vector<TensorInfo> arguments) && {
    const Site top = {&function, function.environment};
    FindResources(top);
    const std::string name = Request({top, std::move(arguments), needy_.contains(top)});
    for (; !pending_.empty(); pending_.pop_front()) Make(pending_.front());
    return {copier_.model_.graph.library.at(name).get(), std::move(resources_)};
  }

 private:
  struct Order {
    Site site;
    std::vector<TensorInfo> arguments;
    bool takes_resources;
    bool returns_resources = false;
    std::string name = {};
  };

  std::optional<Site> Find(const std::string& name, const Site& caller) const {
    const auto found = library_.find(name);
    if (found == library_.end()) return std::nullopt;
    const SourceFunction& function = *found->second;
    return Site{&function, function.environment ? function.environment : caller.environment};
  }

  // Each function on the way to a resource takes them all, as the branches of a node must agree.
  void FindResources(const Site& top) {
    std::map<Site, std::vector<Site>> callers = {{top, {}}};
    std::vector<Site> needy;
    for (std::vector<Site> pending = {top}; !pending.empty();) {
      const Site site = pending.back();
      pending.pop_back();
      for (SourceNode node : site.function->nodes) {
        if (Array handle = NamedHandle(node, site)) {
          needy.push_back(site);
          if (positions_.emplace(ObjectOf(handle), resources_.size()).second) {
            resources_.push_back(std::move(handle));
          }
        }
        ForEachCallee(node, [&](const std::string& name, std::string_view) {
          const std::optional<Site> callee = Find(name, site);
          if (!callee) return;
          if (!callers.contains(*callee)) pending.push_back(*callee);
          callers[*callee].push_back(site);
        });
      }
    }
    while (!needy.empty()) {
      const Site site = needy.back();
      needy.pop_back();
      if (!needy_.insert(site).second) continue;
      needy.insert(needy.end(), callers[site].begin(), callers[site].end());
    }
  }

  // Returns the name that the copy has or will have.
  std::string Request(Order order) {
    order.arguments.resize(order.site.function->arguments.size());
    const auto address = [](const void* pointer) { return pointer; };
    std::string key = fmt::format("{} {} {}", address(order.site.function),
                                  address(order.site.environment.get()), order.returns_resources);
    for (const TensorInfo& info : order.arguments) {
      key += fmt::format(" {}{}", static_cast<int>(info.dtype), info.shape);
    }
    for (size_t i = 0; order.takes_resources && i < resources_.size(); ++i) {
      key += fmt::format(" {}", address(ObjectOf(resources_[i])));
    }
    std::string& name = copier_.names_[key];
    if (name.empty()) {
      name = order.name = copier_.NewName(order.site.function->name);
      pending_.push_back(std::move(order));
    }
    return name;
  }

  // The function that is being copied.
  struct Scope {
    const Site& site;
    HashMap<std::string, std::string> renamed = {};  // tensors that are now arguments
    HashMap<std::string, TensorInfo> infos = {};     // by argument
    std::vector<std::string> resources = {};         // the added arguments
  };

  void Make(Order& order) {
    SourceFunction copy = *order.site.function;
    copy.name = order.name;
    Scope scope = {order.site};
    ChangeSignature(order, copy, scope);
    std::erase_if(copy.nodes, [&](const SourceNode& node) {
      const Array handle = NamedHandle(node, order.site);
      if (handle) scope.renamed[node.name] = scope.resources[positions_.at(ObjectOf(handle))];
      return static_cast<bool>(handle);
    });
    std::erase_if(copy.effects, [&](const auto& node) { return scope.renamed.contains(node); });
    for (SourceFunction::Result& result : copy.results) Respell(result.tensor, scope);
    for (SourceNode& node : copy.nodes) {
      if (node.op == "InitializeTableFromTextFileV2" || node.op == "InitializeTableFromTextFile") {
        throw UnimplementedError(fmt::format(
            "cannot save a function that reads a model's asset when it is called [node {}, op {}]",
            node.name, node.op));
      }
      EraseAttr(node, "_class");  // it may name a node that is gone
      for (std::string& input : node.inputs) Respell(input, scope);
      RedirectCalls(node, scope);
    }
    copy.environment = nullptr;
    copier_.model_.arguments[order.name] = std::move(order.arguments);
    copier_.model_.graph.library[order.name] = std::make_shared<SourceFunction>(std::move(copy));
  }

  void ChangeSignature(Order& order, SourceFunction& copy, Scope& scope) const {
    UniqueNames names;
    for (const SourceNode& node : copy.nodes) names.Take(node.name);
    // Those of a loaded graph hold a number that differs from run to run.
    const bool renames = copy.environment != nullptr;
    for (SourceFunction::Argument& argument : copy.arguments) {
      const std::string name = names.Take(renames ? "input" : argument.name);
      if (renames) scope.renamed[std::exchange(argument.name, name)] = name;
    }
    for (SourceFunction::Result& result : copy.results) {
      const std::string name = names.Take(renames ? "output" : result.name);
      if (renames) result.name = name;
    }
    for (size_t i = 0; order.takes_resources && i < resources_.size(); ++i) {
      const std::string& name = scope.resources.emplace_back(names.Take("resource"));
      copy.arguments.push_back({name, DType::kResource});
      order.arguments.push_back(DescribeArgument(resources_[i]));
      if (order.returns_resources) {
        copy.results.push_back({names.Take("same_resource"), DType::kResource, name});
      }
    }
    for (size_t i = 0; i < copy.arguments.size(); ++i) {
      scope.infos[copy.arguments[i].name] = order.arguments[i];
    }
  }

  static void Respell(std::string& input, const Scope& scope) {
    const TensorName name = ParseTensorName(input);
    const auto found = scope.renamed.find(name.node);
    if (found != scope.renamed.end()) input = (name.is_control ? "^" : "") + found->second;
  }

  void RedirectCalls(SourceNode& node, const Scope& scope) {
    bool calls = false;
    bool needs_resources = false;
    ForEachCallee(node, [&](const std::string& name, std::string_view) {
      const std::optional<Site> callee = Find(name, scope.site);
      calls |= callee.has_value();
      needs_resources |= callee && needy_.contains(*callee);
    });
    if (!calls) return;
    const bool is_call = IsPartitionedCall(node) || library_.contains(node.op);
    const bool is_known = is_call || IsBranch(node) || IsLoop(node);
    if (needs_resources && !is_known) {
      throw UnimplementedError(fmt::format(
          "cannot save a function that uses a loaded model's variables or tables from within op {} "
          "[node {}]",
          node.op, node.name));
    }
    const std::vector<TensorInfo> arguments =
        is_known ? ArgumentsOf(node, scope) : std::vector<TensorInfo>();
    ForEachCallee(node, [&](std::string& name, std::string_view attr) {
      if (const std::optional<Site> callee = Find(name, scope.site)) {
        name = Request({*callee, arguments, needs_resources, needs_resources && attr == "body"});
      }
    });
    if (needs_resources) PassResources(node, scope.resources);
  }

  // What is known of the values that the node gives its functions.
  static std::vector<TensorInfo> ArgumentsOf(const SourceNode& node, const Scope& scope) {
    const auto* types = node.attrs.Find<std::vector<DType>>("T");
    std::vector<TensorInfo> arguments;
    for (const std::string& input : DataInputs(node)) {
      const size_t i = arguments.size();
      const bool may_change =
          IsLoop(node) && (!types || i >= types->size() || (*types)[i] != DType::kResource);
      const auto found = scope.infos.find(input);
      arguments.push_back(may_change || found == scope.infos.end() ? TensorInfo() : found->second);
    }
    if (IsBranch(node) && !arguments.empty()) arguments.erase(arguments.begin());
    return arguments;
  }

  FunctionCopier& copier_;
  const FunctionLibrary& library_;
  std::vector<Array> resources_;
  HashMap<const Object*, size_t> positions_;  // in resources_
  std::set<Site> needy_;
  std::deque<Order> pending_;
};

FunctionCopier::Copy FunctionCopier::Add(const Callee& callee, std::vector<TensorInfo> arguments) {
  return Job(*this, callee.library).Run(*callee.function, std::move(arguments));
}

std::string FunctionCopier::AddAsItIs(SourceFunction function, std::vector<TensorInfo> arguments) {
  std::string name = function.name = NewName(function.name);
  model_.arguments[name] = std::move(arguments);
  model_.graph.library[name] = std::make_shared<SourceFunction>(std::move(function));
  return name;
}

std::string FunctionCopier::NewName(std::string_view old_name) {
  if (named_ == kMaxCopies) {
    throw ResourceExhaustedError(
        fmt::format("cannot save more than the limit of {} functions", kMaxCopies));
  }
  const size_t end_of_stem = old_name.find_last_not_of("_0123456789") + 1;
  return fmt::format("{}_{}", end_of_stem > 0 ? old_name.substr(0, end_of_stem) : "function",
                     ++named_);
}

TensorInfo DescribeArgument(const Array& value) {
  if (value.dtype() != DType::kResource) return {value.dtype(), value.shape()};
  const VariableCell* variable = ConstantVariable(value);
  return variable != nullptr ? TensorInfo{variable->dtype(), variable->shape()} : TensorInfo();
}

}  // namespace tracefn::internal

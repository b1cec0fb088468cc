#include "tracefn/tracer/session.h"

#include <array>
#include <mutex>

#include "tracefn/runtime/state/environment.h"
#include "tracefn/tracer/internal/model_access.h"
#include "tracefn/tracer/internal/out_of_memory.h"

namespace tracefn::compat::v1 {

class Session::Functions {
 public:
  using Names = std::vector<std::string>;

  explicit Functions(Model model) : model_(std::move(model)) {
    if (model_.has_value()) internal::MetaGraphOf(model_).graph.environment->ShareDraws();
  }

  ConcreteFunction Get(const Names& feeds, const Names& fetches, const Names& targets) {
    const std::lock_guard lock(mutex_);
    std::array key = {feeds, fetches, targets};
    if (const auto found = pruned_.find(key); found != pruned_.end()) return found->second;
    return pruned_.emplace(std::move(key), model_.prune(feeds, fetches, targets)).first->second;
  }

 private:
  const Model model_;
  std::mutex mutex_;
  std::map<std::array<Names, 3>, ConcreteFunction> pruned_;
};

Session::Session(Model model) : functions_(std::make_shared<Functions>(std::move(model))) {}

Outputs Session::run(const std::vector<std::string>& fetches,
                     std::initializer_list<ConcreteFunction::NamedInput> feeds,
                     const std::vector<std::string>& targets) const try {
  Functions::Names names;
  names.reserve(feeds.size());
  for (const ConcreteFunction::NamedInput& feed : feeds) names.emplace_back(feed.name);
  return functions_->Get(names, fetches, targets)(feeds);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Outputs Session::run(const std::vector<std::string>& fetches,
                     const std::map<std::string, Tensor>& feeds,
                     const std::vector<std::string>& targets) const try {
  Functions::Names names;
  names.reserve(feeds.size());
  for (const auto& [name, tensor] : feeds) names.push_back(name);
  return functions_->Get(names, fetches, targets)(feeds);
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

}  // namespace tracefn::compat::v1

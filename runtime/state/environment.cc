#include "tracefn/runtime/state/environment.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

absl::StatusOr<std::string> ModelFiles::ReadAll(std::string_view path) const {
  ASSIGN_OR_RETURN(const uint64_t size, Size(path));
  RETURN_IF_ERROR(CheckFileSize(path, size));
  RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {static_cast<int64_t>(size)}));
  std::string content(size, '\0');
  RETURN_IF_ERROR(ReadAt(path, 0, std::as_writable_bytes(std::span(content))));
  return content;
}

absl::StatusOr<const ModelFiles*> Environment::files() const {
  if (files_ != nullptr) return files_.get();
  return FailedPrecondition("only a SavedModel may read files, and only those in its own folder");
}

absl::StatusOr<Handle> Environment::FindOrMake(const std::string& name,
                                               absl::FunctionRef<absl::StatusOr<Handle>()> make) {
  const std::lock_guard lock(mutex_);
  if (const auto found = resources_.find(name); found != resources_.end()) return found->second;
  ASSIGN_OR_RETURN(Handle made, make());
  return resources_[name] = std::move(made);
}

std::vector<Handle> Environment::resources() const {
  const std::lock_guard lock(mutex_);
  std::vector<Handle> handles;
  handles.reserve(resources_.size());
  for (const auto& [name, handle] : resources_) handles.push_back(handle);
  return handles;
}

void Environment::ShareDraws() {
  const std::lock_guard lock(mutex_);
  shares_draws_ = true;
}

std::shared_ptr<NodeState> Environment::StateOfDraw(const std::string& key) {
  auto fresh = std::make_shared<NodeState>();
  const std::lock_guard lock(mutex_);
  // NOLINTNEXTLINE(performance-move-const-arg): try_emplace forwards it, so it does move.
  return shares_draws_ ? draws_.try_emplace(key, std::move(fresh)).first->second : fresh;
}

}  // namespace tracefn::internal

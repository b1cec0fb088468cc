#include "tracefn/tracer/internal/registered_ops.h"

#include <atomic>
#include <list>
#include <mutex>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

constinit std::atomic<const Registry*> latest = nullptr;

}  // namespace

const Registry& RegisteredOps() {
  const Registry* registry = latest.load(std::memory_order_acquire);
  return registry != nullptr ? *registry : AllOps();
}

absl::Status AddRegisteredOp(const OpDef& op) {
  struct Versions {
    std::mutex mutex;
    std::list<Registry> all;  // readers may hold any of them
  };
  static auto* const versions = new Versions;
  const std::lock_guard lock(versions->mutex);
  const OpDef* replaced = RegisteredOps().Find(op.name);
  if (replaced != AllOps().Find(op.name) || Registry({StructuralOps()}).Find(op.name) != nullptr) {
    return {absl::StatusCode::kAlreadyExists,
            fmt::format("op '{}' is already registered", op.name)};
  }
  std::vector<const OpDef*> ops(RegisteredOps().ops().begin(), RegisteredOps().ops().end());
  std::erase(ops, replaced);
  ops.push_back(&op);
  latest.store(&versions->all.emplace_back(Registry({ops})), std::memory_order_release);
  return absl::OkStatus();
}

}  // namespace tracefn::internal

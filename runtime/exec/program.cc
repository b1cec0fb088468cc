#include "tracefn/runtime/exec/program.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>

#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/exec/plan_cache.h"
#include "tracefn/runtime/passes/freeze.h"

namespace tracefn::internal {
namespace {

constexpr unsigned kThreadSlots = 16;
// Besides those in the slots. They serve a thread that alternates between a few shapes.
constexpr size_t kMaxIdleWorkspaces = 4;

unsigned ThisThreadsSlot() {
  static std::atomic<unsigned> threads = 0;
  constinit thread_local unsigned slot = kThreadSlots;
  if (slot == kThreadSlots) slot = threads.fetch_add(1, std::memory_order_relaxed) % kThreadSlots;
  return slot;
}

bool Suits(const Plan& plan, std::span<const Array* const> inputs) {
  return !plan.options.IsStale() &&
         std::ranges::equal(plan.inputs, inputs, [](const Plan::Port& port, const Array* input) {
           return port.dtype == input->dtype() && port.shape == input->shape();
         });
}

absl::Status CallOn(Workspace& workspace, std::span<const Array* const> inputs,
                    std::span<Array> results) {
  const std::vector<Plan::Port>& ports = workspace.plan().results;
  for (int i = 0; i < std::ssize(inputs); ++i) workspace.BindInput(i, inputs[i]->data());
  bool any_sized = false;
  for (int i = 0; i < std::ssize(ports); ++i) {
    if (workspace.plan().IsSized(i)) {
      any_sized = true;
    } else {
      results[i] = Array(ports[i].dtype, ports[i].shape);
      workspace.BindResult(i, results[i].mutable_data());
    }
  }
  RETURN_IF_ERROR(workspace.Run());
  for (int i = 0; any_sized && i < std::ssize(ports); ++i) {
    if (workspace.plan().IsSized(i)) results[i] = workspace.SizedResult(i);
  }
  return absl::OkStatus();
}

}  // namespace

class Program::Cache {
 public:
  Cache(Graph graph, ProgramOptions options) : options_(std::move(options)) {
    if (options_.threads <= 0) options_.threads = AvailableCores();
    if (HasVariables(graph)) {
      graph_ = std::make_shared<const Graph>(std::move(graph));
      Compile(*graph_, /*freezes=*/true);
    } else {
      graph_ = Compile(std::move(graph), /*freezes=*/false);
    }
  }

  ~Cache() { EmptySlots(); }

  const Graph& graph() const { return *graph_; }

  // Each thread finds the workspace of its last call in its own slot, with no lock.
  std::unique_ptr<Workspace> Swap(std::unique_ptr<Workspace> workspace) {
    return std::unique_ptr<Workspace>(slots_[ThisThreadsSlot()].workspace.exchange(
        workspace.release(), std::memory_order_acq_rel));
  }

  void Shelve(std::unique_ptr<Workspace> workspace) {
    if (workspace == nullptr) return;
    const std::lock_guard lock(idle_mutex_);
    if (workspace->IsStale()) return;
    idle_.push_front(std::move(workspace));
    if (idle_.size() > kMaxIdleWorkspaces) idle_.pop_back();
  }

  absl::StatusOr<std::unique_ptr<Workspace>> WorkspaceFor(std::span<const Array* const> inputs) {
    RETURN_IF_ERROR(CheckInputCount(*graph_, inputs.size()));
    std::vector<Shape> shapes;
    for (const Array* input : inputs) {
      RETURN_IF_ERROR(
          CheckInput(*graph_, static_cast<int>(shapes.size()), input->dtype(), input->shape()));
      shapes.push_back(input->shape());
    }
    return WorkspaceFor(shapes);
  }

  absl::StatusOr<std::unique_ptr<Workspace>> WorkspaceFor(std::span<const Shape> shapes) {
    std::unique_lock lock = LockOrInterrupt(mutex_);
    if (plans_->options().IsStale()) {
      // They hold the old weights, and their threads may never call again.
      DropIdle();
      EmptySlots();
      Compile(*graph_, /*freezes=*/true);
    }
    std::shared_ptr<const Plan> plan = plans_->PlanFor(shapes);
    lock.unlock();
    if (std::unique_ptr<Workspace> workspace = TakeIdle(*plan)) return workspace;
    return Workspace::Create(std::move(plan));
  }

 private:
  struct alignas(64) Slot {
    std::atomic<Workspace*> workspace = nullptr;
  };

  std::unique_ptr<Workspace> TakeIdle(const Plan& plan) {
    const std::lock_guard lock(idle_mutex_);
    const auto idle = std::ranges::find(idle_, &plan, [](auto& one) { return &one->plan(); });
    if (idle == idle_.end()) return nullptr;
    std::unique_ptr<Workspace> workspace = std::move(*idle);
    idle_.erase(idle);
    return workspace;
  }

  void DropIdle() {
    const std::lock_guard lock(idle_mutex_);
    idle_.clear();
  }

  void EmptySlots() {
    for (Slot& slot : slots_) delete slot.workspace.exchange(nullptr, std::memory_order_acq_rel);
  }

  std::shared_ptr<const Graph> Compile(Graph graph, bool freezes) {
    MemoryMeter meter;
    PlanOptions options = {options_.threads, options_.optimize.exact};
    if (freezes) options.stale = FreezeVariables(graph);
    Optimize(graph, options_.optimize);
    auto optimized = std::make_shared<const Graph>(std::move(graph));
    plans_ = std::make_unique<PlanCache>(optimized, std::move(options));
    return optimized;
  }

  ProgramOptions options_;
  // As it was given, if it has variables: it is compiled again when a frozen one changes.
  std::shared_ptr<const Graph> graph_;
  std::array<Slot, kThreadSlots> slots_;

  std::mutex mutex_;  // held while compiling, so a wait for it must be open to interrupts
  std::unique_ptr<PlanCache> plans_;
  std::mutex idle_mutex_;
  std::list<std::unique_ptr<Workspace>> idle_;  // the latest first
};

Program::Program(Graph graph, const ProgramOptions& options)
    : cache_(std::make_unique<Cache>(std::move(graph), options)) {}

Program::~Program() = default;

const Graph& Program::graph() const { return cache_->graph(); }

absl::Status Program::Call(std::span<const Array* const> inputs, std::span<Array> results) const {
  try {
    std::unique_ptr<Workspace> workspace = cache_->Swap(nullptr);
    if (workspace == nullptr || !Suits(workspace->plan(), inputs)) [[unlikely]] {
      cache_->Shelve(std::move(workspace));
      ASSIGN_OR_RETURN(workspace, cache_->WorkspaceFor(inputs));
    }
    absl::Status status = CallOn(*workspace, inputs, results);
    if (!workspace->IsStale()) cache_->Shelve(cache_->Swap(std::move(workspace)));
    return status;
  } catch (const std::bad_alloc& error) {
    return OutOfMemory(error);
  }
}

absl::StatusOr<std::unique_ptr<Workspace>> Program::NewWorkspace(
    std::span<const Shape> inputs) const {
  RETURN_IF_ERROR(CheckInputCount(graph(), inputs.size()));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    RETURN_IF_ERROR(CheckInput(graph(), i, graph().inputs()[i]->output().dtype(), inputs[i]));
  }
  return cache_->WorkspaceFor(inputs);
}

}  // namespace tracefn::internal

#include "tracefn/tracer/internal/distinct_handles.h"

#include <algorithm>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/thread_state.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

constinit thread_local DistinctHandles::Collector* innermost = nullptr;

// A parameter refers to a variable of its own, which has no value.
bool IsParameter(const Tensor& handle) {
  return handle.is_symbolic() && !CellOf(handle)->is_initialized();
}

std::vector<Tensor> VariablesAmong(std::span<const Tensor> tensors) {
  std::vector<Tensor> handles;
  std::ranges::copy_if(tensors, std::back_inserter(handles), [](const Tensor& tensor) {
    return tensor.dtype() == DType::kResource && CellOf(tensor) != nullptr;
  });
  return handles;
}

}  // namespace

DistinctHandles::Collector::Collector() : outer_(std::exchange(innermost, this)) {}

DistinctHandles::Collector::~Collector() { innermost = outer_; }

void DistinctHandles::Note(std::span<const Tensor> sources, std::span<const Tensor> used,
                           SourceLocation location) {
  if (innermost == nullptr || thread_state.trace == nullptr) return;
  Gradient gradient = {VariablesAmong(sources), VariablesAmong(used), location};
  const size_t parameters = std::ranges::count_if(gradient.sources, IsParameter) +
                            std::ranges::count_if(gradient.used, IsParameter);
  if (parameters == 0 || gradient.sources.empty()) return;
  std::shared_ptr<DistinctHandles>& noted = innermost->noted_;
  if (noted == nullptr) noted = std::make_shared<DistinctHandles>();
  noted->has_captures_ |= parameters < gradient.sources.size() + gradient.used.size();
  noted->gradients_.push_back(std::move(gradient));
}

void DistinctHandles::Check(KeyParts key, std::span<const Tensor* const> inputs) const {
  HashMap<const VariableCell*, const Tensor*> arguments;  // by parameter
  auto input = inputs.begin();
  for (const KeyPart& part : key) {
    if (!part.token.is_tensor()) continue;
    if (const std::optional<VariableKey> variable = VariableKeyAt(key, part)) {
      arguments[CellOf(TensorAccess::Make(variable->described))] = *input;
    }
    ++input;
  }
  const auto in_this_call = [&](const Tensor& handle) {
    const auto found = arguments.find(CellOf(handle));
    return found != arguments.end() ? *found->second : handle;
  };

  for (const Gradient& gradient : gradients_) {
    std::vector<Tensor> sources;
    std::vector<Tensor> used;
    HashMap<const VariableCell*, const VariableCell*> ways;  // to each source; null for several
    for (const Tensor& source : gradient.sources) {
      const auto way =
          ways.emplace(CellOf(sources.emplace_back(in_this_call(source))), CellOf(source)).first;
      if (way->second != CellOf(source)) way->second = nullptr;
    }
    for (const Tensor& handle : gradient.used) {
      const auto way = ways.find(CellOf(used.emplace_back(in_this_call(handle))));
      if (way == ways.end() || way->first == nullptr || way->second == CellOf(handle)) continue;
      throw ValueError(AtLine(
          fmt::format("variable '{}' is both an argument of the traced function and captured "
                      "by it, so its gradient would lack a part: use it in one way",
                      VariableAccess::Make(used.back()).name()),
          gradient.location));
    }
    Note(sources, used, gradient.location);
  }
}

}  // namespace tracefn::internal

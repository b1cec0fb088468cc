#include "tracefn/tracer/limits.h"

#include "tracefn/runtime/core/limits.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn {
namespace {

using internal::Limit;

constexpr std::pair<int64_t Limits::*, Limit> kFields[] = {
    {&Limits::call_memory, Limit::kCallMemory},
    {&Limits::rank, Limit::kRank},
    {&Limits::nesting, Limit::kNesting},
    {&Limits::call_depth, Limit::kCallDepth},
    {&Limits::nodes, Limit::kNodes},
    {&Limits::folding_work, Limit::kFoldingWork},
    {&Limits::file_size, Limit::kFileSize}};

}  // namespace

void config::set_limits(const Limits& limits) {
  for (const auto& [field, limit] : kFields) {
    internal::ThrowAs<ValueError>(CheckLimit(limit, limits.*field));
  }
  for (const auto& [field, limit] : kFields) internal::ThrowIfError(SetLimit(limit, limits.*field));
}

Limits config::get_limits() {
  Limits limits;
  for (const auto& [field, limit] : kFields) limits.*field = ValueOf(limit);
  return limits;
}

}  // namespace tracefn

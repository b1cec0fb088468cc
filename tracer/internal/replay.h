// AutoGraph for C++. The tracer cannot see a native `if`, only that a symbolic tensor is asked for
// its truth. So it gives an answer, runs the callable again for each other series of answers, and
// joins these paths in If nodes.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "tracefn/runtime/graph/import.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/traced_result.h"

namespace tracefn::internal {

inline constexpr int kMaxPaths = 64;

// A function's body, a branch, or a part of a loop.
struct Script {
  // As Invocation::RunBody.
  using Run = absl::FunctionRef<std::shared_ptr<const void>(std::span<Tensor>, KeyTokens&)>;

  // Adds a Placeholder for each parameter to a new trace, and nothing else. Returns the arguments.
  absl::FunctionRef<std::vector<Tensor>(Trace&)> declare;
  Run run;
  NewVariables new_variables = NewVariables::kAsOutside;
  SourceLocation location = {};
};

// A finished trace. Its symbols only name its nodes.
struct Traced {
  Recording recording = {};
  std::vector<Tensor> parameters = {};
  std::vector<Tensor> outputs = {};
  std::vector<TensorInfo> output_infos = {};  // dtypes, and shapes without symbols
  TracedResult result = {};
};

// Its feeds and fetches.
Endpoints EndpointsOf(const Traced& traced);

// Runs the script once for each path, and once more for one that makes variables. What any path
// throws passes on.
Traced TraceAllPaths(const Script& script);

// The unfinished traces of the scripts that enclose that of `trace`, from the inside out.
std::vector<const Trace*> TracesAround(const Trace& trace);

// Whether a native branch has been taken on the way here, by this script or one that encloses it.
bool IsPastAFork();

// Whether a tensor of this shape may have a truth value.
bool MayHaveOneElement(const Shape& shape);

// The truth of a tensor that is not eager, on the path that is being traced.
bool DecideBranch(const Tensor& condition);

}  // namespace tracefn::internal

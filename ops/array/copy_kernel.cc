#include "tracefn/ops/array/copy_kernel.h"

#include <algorithm>
#include <string>

#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

void RunStep(const CopyStep& step, DType dtype, const RunArgs& args, Parallel parallel) {
  void* output = args.outputs[step.output];
  if (step.input >= 0) return step.copy.Run(args.inputs[step.input], output, parallel);
  if (step.input == kFromOutput) return step.copy.Run(output, output, parallel);
  VisitBySize(dtype, [&]<typename T>() {
    const T zero{};
    step.copy.Run(&zero, output, parallel);
  });
}

bool IsView(const PrepareContext& context, const CopyStep& step) {
  return step.input >= 0 && step.copy.is_one_run() &&
         step.copy.num_elements() == context.output_shape(step.output).num_elements();
}

}  // namespace

KernelPtr MakeCopyKernel(const PrepareContext& context, std::vector<CopyStep> steps,
                         StepOrder order) {
  std::erase_if(steps, [](const CopyStep& step) { return step.copy.num_elements() == 0; });
  if (!steps.empty() &&
      std::ranges::all_of(steps, [&](const CopyStep& step) { return IsView(context, step); })) {
    // An output that no step writes is empty, and so a run of anything of its dtype.
    std::vector<OutputView> views(context.num_outputs(), {.input = steps[0].input});
    for (const CopyStep& step : steps) views[step.output] = {step.input, step.copy.from_offset()};
    return MakeViews(std::move(views));
  }
  return MakeCopyKernel(context.output_dtype(), std::move(steps), order);
}

KernelPtr MakeCopyKernel(DType dtype, std::vector<CopyStep> steps, StepOrder order) {
  if (steps.empty()) return MakeKernel({}, [](const RunArgs&) {});
  double nanos = 0;
  double longest = 0;
  for (const CopyStep& step : steps) {
    nanos += step.copy.nanos();
    longest = std::max(longest, step.copy.nanos());
  }
  if (order == StepOrder::kAsGiven || longest >= 2 * kNanosWorthAThread) {
    return MakeKernel({.nanos = nanos}, [dtype, steps = std::move(steps)](const RunArgs& args) {
      for (const CopyStep& step : steps) RunStep(step, dtype, args, args.parallel);
    });
  }
  // No step is worth splitting, but together they may be worth sharing out.
  const double mean = nanos / static_cast<double>(steps.size());
  return MakeKernel({.nanos = nanos}, [dtype, mean, steps = std::move(steps)](const RunArgs& args) {
    args.parallel.ForRanges(std::ssize(steps), mean, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) RunStep(steps[i], dtype, args, Parallel(1));
    });
  });
}

KernelPtr MakeCopyKernel(StridedCopy copy, int input) {
  if (copy.is_one_run()) return MakeViews({{input, copy.from_offset()}});
  const KernelNeeds needs = {.nanos = copy.nanos()};
  return MakeKernel(needs, [input, copy = std::move(copy)](const RunArgs& args) {
    copy.Run(args.inputs[input], args.outputs[0], args.parallel);
  });
}

Array ZeroOf(DType dtype) {
  Array zero(dtype, {});
  VisitBySize(dtype, [&]<typename T>() { zero.mutable_elements<T>()[0] = T{}; });
  return zero;
}

KernelPtr MakeConstantKernel(std::vector<Array> values) {
  const KernelNeeds needs = {.nanos = kNanosPerRun * static_cast<double>(values.size())};
  return MakeKernel(needs, [values = std::move(values)](const RunArgs& args) {
    for (size_t i = 0; i < values.size(); ++i) {
      CopyElements(values[i].dtype(), values[i].data(), values[i].size(), args.outputs[i]);
    }
  });
}

}  // namespace tracefn::internal

#include "tracefn/ops/fusion/fused_elementwise.h"

#include <algorithm>

#include "tracefn/ops/elementwise/broadcast.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/elementwise_assembler.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr size_t kIntsPerStep = 5;
constexpr double kNanosPerOperandElement = 0.03;
// The end of a tile costs a pass through the program, however few elements are left.
constexpr double kNanosPerTile = 6;
constexpr double kNanosPerStepOfTail = 2;

std::vector<FusedStep> StepsOf(const OpContext& context) {
  const Ints& ints = context.attr<Ints>("steps");
  std::vector<FusedStep> steps;
  steps.reserve(ints.size() / kIntsPerStep);
  for (size_t i = 0; i < ints.size(); i += kIntsPerStep) {
    const auto at = [&](size_t k) { return static_cast<int>(ints[i + k]); };
    steps.push_back({static_cast<Operation>(at(0)), {{{at(1)}, {at(2)}, {at(3)}}}, at(4)});
  }
  return steps;
}

const Shape& ShapeOf(FusedValue value, const OpContext& context, std::span<const Shape> steps) {
  return value.is_input() ? context.shape(value.index()) : steps[value.index()];
}

absl::StatusOr<std::vector<Shape>> InferSteps(const OpContext& context,
                                              std::span<const FusedStep> steps) {
  std::vector<Shape> shapes;
  shapes.reserve(steps.size());
  for (const FusedStep& step : steps) {
    Shape shape = ShapeOf(step.operands[0], context, shapes);
    for (const FusedValue operand : step.used_operands().subspan(1)) {
      absl::StatusOr<Shape> joint = BroadcastShapes(shape, ShapeOf(operand, context, shapes));
      if (!joint.ok()) return Blame(step.origin, joint.status());
      shape = *std::move(joint);
    }
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

absl::Status InferFused(InferContext& context) {
  ASSIGN_OR_RETURN(std::vector<Shape> shapes, InferSteps(context, StepsOf(context)));
  context.set_shape(std::move(shapes.back()));
  return absl::OkStatus();
}

// A stage is one pass, which computes the steps of one size that lead to its last step. So the work
// on a small operand is done once, into scratch memory, and not again wherever it is broadcast.
// Returns, for each step, the last step of its stage.
std::vector<int> AssignStages(std::span<const FusedStep> steps, std::span<const Shape> shapes) {
  constexpr int kNone = -1;
  std::vector<int> stages(steps.size(), kNone);
  stages.back() = static_cast<int>(steps.size()) - 1;
  for (size_t reader = steps.size(); reader-- > 0;) {
    for (const FusedValue operand : steps[reader].used_operands()) {
      if (operand.is_input()) continue;
      int& stage = stages[operand.index()];
      const bool joins = (stage == kNone || stage == stages[reader]) &&
                         shapes[operand.index()].num_elements() == shapes[reader].num_elements();
      stage = joins ? stages[reader] : operand.index();
    }
  }
  return stages;
}

// A stage's steps as a list of their own, whose inputs are `sources` in the whole list.
struct StageSteps {
  std::vector<FusedStep> steps;
  std::vector<FusedValue> sources;
};

StageSteps ExtractStage(std::span<const FusedStep> steps, std::span<const int> stages, int last) {
  StageSteps stage;
  std::vector<int> renumbered(last + 1);
  for (int i = 0; i <= last; ++i) {
    if (stages[i] != last) continue;
    FusedStep step = steps[i];
    for (FusedValue& operand : std::span(step.operands).first(ArityOf(step.operation))) {
      if (!operand.is_input() && stages[operand.index()] == last) {
        operand = FusedValue::OfStep(renumbered[operand.index()]);
        continue;
      }
      const size_t source = std::ranges::find(stage.sources, operand) - stage.sources.begin();
      if (source == stage.sources.size()) stage.sources.push_back(operand);
      operand = FusedValue::OfInput(static_cast<int>(source));
    }
    renumbered[i] = static_cast<int>(stage.steps.size());
    stage.steps.push_back(step);
  }
  return stage;
}

struct Stage {
  // The scratch memory holds each worker's temporaries, and then what the broadcast needs.
  size_t temporary_floats() const { return program.temporaries * kMaxBlockElements; }
  size_t temporary_bytes() const {
    return broadcast.threads() * temporary_floats() * sizeof(float);
  }
  size_t scratch_bytes() const { return temporary_bytes() + broadcast.scratch_bytes(); }

  void Run(const void* const* inputs, void* output, const RunArgs& args) const {
    auto* const temporaries = reinterpret_cast<float*>(args.scratch);
    broadcast.Run(inputs, output, args.scratch + temporary_bytes(), args.parallel,
                  [&](const void* const* tile, void* out, size_t count, int worker) {
                    interpret(program.instructions.data(), tile, out, count,
                              temporaries + worker * temporary_floats());
                  });
  }

  Interpreter* interpret;
  AssembledProgram program;
  Broadcast broadcast;
  std::vector<FusedValue> sources;
  int last_step;
};

Stage MakeStage(const PrepareContext& context, std::span<const Shape> shapes, StageSteps stage,
                int last) {
  std::vector<Broadcast::Tensor> operands;
  operands.reserve(stage.sources.size());
  for (const FusedValue source : stage.sources) {
    operands.push_back({source.is_input() ? context.dtype(source.index()) : DType::kFloat32,
                        &ShapeOf(source, context, shapes)});
  }
  double nanos = kNanosPerOperandElement * static_cast<double>(operands.size() + 1);
  for (const FusedStep& step : stage.steps) nanos += Float32Nanos(step.operation);
  const bool is_final = last + 1 == static_cast<int>(shapes.size());
  const DType dtype = is_final ? context.output_dtype() : DType::kFloat32;
  const double tile_nanos =
      kNanosPerTile + kNanosPerStepOfTail * static_cast<double>(stage.steps.size());
  Broadcast broadcast({dtype, &shapes[last]}, operands, {nanos, tile_nanos}, context.threads());

  std::vector<InstructionOperand> inputs;
  inputs.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    inputs.push_back({broadcast.is_repeated(i) ? InstructionOperand::Kind::kRepeated
                                               : InstructionOperand::Kind::kRow,
                      static_cast<uint16_t>(i)});
  }
  return {ActiveInterpreter(), Assemble(stage.steps, inputs, dtype), std::move(broadcast),
          std::move(stage.sources), last};
}

// The results of the stages before the last lie in scratch memory, after what running them needs.
KernelPtr MakeStagedKernel(KernelNeeds needs, std::vector<Stage> stages,
                           std::span<const Shape> shapes) {
  std::vector<size_t> offsets(shapes.size());
  for (const Stage& stage : std::span(stages).first(stages.size() - 1)) {
    const size_t bytes = shapes[stage.last_step].num_elements() * sizeof(float);
    offsets[stage.last_step] = needs.scratch_bytes;
    needs.scratch_bytes += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }
  return MakeKernel(
      needs, [stages = std::move(stages), offsets = std::move(offsets)](const RunArgs& args) {
        std::array<const void*, Broadcast::kMaxOperands> inputs;
        for (const Stage& stage : stages) {
          std::ranges::transform(stage.sources, inputs.begin(), [&](FusedValue source) {
            return source.is_input() ? args.inputs[source.index()]
                                     : args.scratch + offsets[source.index()];
          });
          const bool is_final = &stage == &stages.back();
          stage.Run(inputs.data(),
                    is_final ? args.outputs[0] : args.scratch + offsets[stage.last_step], args);
        }
      });
}

bool ReadsInputsInOrder(const Stage& stage) {
  int next = 0;
  return std::ranges::all_of(
      stage.sources, [&](FusedValue source) { return source == FusedValue::OfInput(next++); });
}

absl::StatusOr<KernelPtr> PrepareFused(PrepareContext& context) {
  const std::vector<FusedStep> steps = StepsOf(context);
  ASSIGN_OR_RETURN(const std::vector<Shape> shapes, InferSteps(context, steps));
  const std::vector<int> stage_of = AssignStages(steps, shapes);

  KernelNeeds needs = {.overwritable_inputs = InputsAsLargeAsOutput(context)};
  std::vector<Stage> stages;
  for (int last = 0; last < static_cast<int>(steps.size()); ++last) {
    if (stage_of[last] != last) continue;
    stages.push_back(MakeStage(context, shapes, ExtractStage(steps, stage_of, last), last));
    needs.nanos += stages.back().broadcast.nanos();
    needs.scratch_bytes = std::max(needs.scratch_bytes, stages.back().scratch_bytes());
  }
  if (stages.size() > 1 || !ReadsInputsInOrder(stages[0])) {
    return MakeStagedKernel(needs, std::move(stages), shapes);
  }
  return MakeKernel(needs, [stage = std::move(stages[0])](const RunArgs& args) {
    stage.Run(args.inputs, args.outputs[0], args);
  });
}

}  // namespace

constinit const OpDef kFusedElementwise = {.name = "_FusedElementwise",
                                           .inputs = "inputs: Tin",
                                           .outputs = "output: Tout",
                                           .attrs = "Tin: types, Tout: float32|bool, steps: ints",
                                           .infer = InferFused,
                                           .prepare = PrepareFused};

Attrs FusedElementwiseAttrs(std::span<const FusedStep> steps, DType output) {
  Ints ints;
  for (const auto& [operation, operands, origin] : steps) {
    ints.insert(ints.end(), {static_cast<int>(operation), operands[0].code, operands[1].code,
                             operands[2].code, origin});
  }
  return {{"Tout", output}, {"steps", std::move(ints)}};
}

}  // namespace tracefn::internal

#include "tracefn/runtime/exec/placement.h"

#include <algorithm>

#include "tracefn/runtime/exec/arena.h"

namespace tracefn::internal {
namespace {

constexpr int kNone = -1;

// The steps of one lane, or those of its whole stage.
struct Range {
  int first = 0;
  int last = 0;
};

struct Lane {
  Range steps;
  Range stage;
};

// Memory that the steps from `first` to `last` use.
struct Need {
  size_t bytes = 0;
  int first = kNone;
  int last = kNone;
  int shares_with = kNone;  // the need whose memory it takes over
  size_t offset = 0;
};

// Whether the step's kernel can write its first output over the start of a buffer that it reads.
bool AllowsOverwriting(const Plan& plan, const Step& step, int buffer) {
  const TensorInfo& output = step.node->output_infos()[0];
  const std::span<const Place> inputs = plan.inputs_of(step);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].buffer != buffer) continue;
    if (i >= 64 || (step.kernel->needs().overwritable_inputs >> i & 1) == 0 ||
        inputs[i].offset != 0 || inputs[i].bytes != plan.outputs_of(step)[0].bytes ||
        SizeOf(step.node->inputs()[i].dtype()) != SizeOf(output.dtype)) {
      return false;
    }
  }
  return true;
}

class Placer {
 public:
  explicit Placer(Plan& plan) : plan_(plan), lane_of_(plan.steps.size(), kNone) {
    for (const Stage& stage : plan.stages) {
      for (size_t i = 0; i + 1 < stage.bounds.size(); ++i) {
        std::fill(&lane_of_[stage.bounds[i]], &lane_of_[stage.bounds[i + 1] - 1] + 1,
                  static_cast<int>(lanes_.size()));
        lanes_.push_back({{stage.bounds[i], stage.bounds[i + 1] - 1},
                          {stage.bounds.front(), stage.bounds.back() - 1}});
      }
    }
  }

  void Run() {
    FindNeeds();
    for (int step = 0; step < std::ssize(plan_.steps); ++step) ReuseInPlace(step);
    Lay();
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      plan_.buffers[i].arena_offset = needs_[Owner(static_cast<int>(i))].offset;
    }
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      plan_.steps[i].scratch_offset = needs_[plan_.buffers.size() + i].offset;
    }
  }

 private:
  bool InArena(const Place& place) const {
    return plan_.buffers[place.buffer].kind == Buffer::Kind::kArena;
  }

  int Owner(int need) const {
    return needs_[need].shares_with == kNone ? need : needs_[need].shares_with;
  }

  // One need for each buffer, and then one for each step's scratch.
  void FindNeeds() {
    needs_.resize(plan_.buffers.size());
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const Step& step = plan_.steps[index];
      for (const Place& input : plan_.inputs_of(step)) needs_[input.buffer].last = index;
      for (const Place& output : plan_.outputs_of(step)) {
        // A concatenation has several writers, and begins with the first.
        if (InArena(output) && needs_[output.buffer].first == kNone) {
          needs_[output.buffer] = {plan_.buffers[output.buffer].bytes, index, index};
        }
        needs_[output.buffer].last = index;
      }
      needs_.push_back({step.kernel ? step.kernel->needs().scratch_bytes : 0, index, index});
    }
  }

  // Whether the step may write its first output over its input `candidate`.
  bool MayOverwrite(int index, const Place& candidate) const {
    const Step& step = plan_.steps[index];
    const Need& need = needs_[candidate.buffer];
    if (!InArena(candidate) || need.last != index) return false;
    // A value from outside the lane may be read by another lane at the same time.
    if (lane_of_[index] != kNone && lane_of_[need.first] != lane_of_[index]) return false;
    return AllowsOverwriting(plan_, step, candidate.buffer);
  }

  void ReuseInPlace(int index) {
    const Step& step = plan_.steps[index];
    if (!step.kernel || step.kernel->needs().overwritable_inputs == 0) return;
    const Place& output = plan_.outputs_of(step)[0];
    if (!InArena(output) || output.bytes != needs_[output.buffer].bytes ||
        needs_[output.buffer].first != index) {
      return;
    }
    for (const Place& input : plan_.inputs_of(step).first(std::min(step.num_inputs, 64))) {
      if (!MayOverwrite(index, input)) continue;
      const int owner = Owner(input.buffer);
      needs_[output.buffer].shares_with = owner;
      needs_[owner].last = needs_[output.buffer].last;
      return;
    }
  }

  // A value that is used anywhere in a stage is alive all through it.
  Range Widen(int step) const {
    return lane_of_[step] == kNone ? Range{step, step} : lanes_[lane_of_[step]].stage;
  }

  void Lay() {
    // The last group is the arena itself; the others are the lanes' blocks.
    std::vector<std::vector<Need*>> members(lanes_.size() + 1);
    std::vector<std::vector<Lifetime>> lifetimes(lanes_.size() + 1);
    for (Need& need : needs_) {
      if (need.bytes == 0 || need.shares_with != kNone) continue;
      const int lane = lane_of_[need.first];
      if (lane != kNone && need.last <= lanes_[lane].steps.last) {
        members[lane].push_back(&need);
        lifetimes[lane].push_back({need.bytes, need.first, need.last});
      } else {
        members.back().push_back(&need);
        lifetimes.back().push_back({need.bytes, Widen(need.first).first, Widen(need.last).last});
      }
    }
    std::vector<Layout> layouts;
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      layouts.push_back(PlanArena(lifetimes[lane]));
      lifetimes.back().push_back(
          {layouts.back().bytes, lanes_[lane].stage.first, lanes_[lane].stage.last});
    }
    layouts.push_back(PlanArena(lifetimes.back()));
    const Layout& arena = layouts.back();
    for (size_t group = 0; group < members.size(); ++group) {
      const size_t base = group < lanes_.size() ? arena.offsets[members.back().size() + group] : 0;
      for (size_t i = 0; i < members[group].size(); ++i) {
        members[group][i]->offset = base + layouts[group].offsets[i];
      }
    }
    plan_.arena_bytes = arena.bytes;
  }

  Plan& plan_;
  std::vector<int> lane_of_;  // by step
  std::vector<Lane> lanes_;
  std::vector<Need> needs_;
};

}  // namespace

void PlaceBuffers(Plan& plan) { Placer(plan).Run(); }

std::vector<bool> ResultsInPlace(const Plan& plan) {
  std::vector<int> last_reader(plan.buffers.size(), kNone);
  std::vector<int> writers(plan.buffers.size());
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    for (const Place& input : plan.inputs_of(plan.steps[index])) last_reader[input.buffer] = index;
    for (const Place& output : plan.outputs_of(plan.steps[index])) ++writers[output.buffer];
  }
  // Within a stage, an earlier reader may still be at work.
  const int first_alone = plan.stages.empty() ? 0 : plan.stages.back().bounds.back();
  std::vector<bool> in_place(plan.results.size());
  for (size_t i = 0; i < std::min(plan.inputs.size(), plan.results.size()); ++i) {
    const Plan::Port& input = plan.inputs[i];
    const Plan::Port& result = plan.results[i];
    if (last_reader[input.buffer] < first_alone || writers[result.buffer] != 1 ||
        input.dtype != result.dtype || input.shape != result.shape ||
        kObjectTypes.contains(input.dtype)) {
      continue;
    }
    const Step& step = plan.steps[last_reader[input.buffer]];
    in_place[i] = step.kernel && step.kernel->needs().overwritable_inputs != 0 &&
                  plan.outputs_of(step)[0].buffer == result.buffer &&
                  AllowsOverwriting(plan, step, input.buffer);
  }
  return in_place;
}

}  // namespace tracefn::internal

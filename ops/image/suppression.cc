// Non-maximum suppression: picks boxes by score, and drops or weakens those that overlap a pick.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Each version of the op has a longer prefix of these.
enum InputIndex { kBoxes, kScores, kMaxOutputSize, kIouThreshold, kScoreThreshold, kSigma };
constexpr std::string_view kInputNames[] = {"boxes",         "scores",          "max_output_size",
                                            "iou_threshold", "score_threshold", "soft_nms_sigma"};

absl::Status InferSuppression(InferContext& context) {
  const Shape boxes = WithRank(context.shape(kBoxes), 2);
  if (!Compatible(boxes, {kUnknown, 4}) || !Compatible(context.shape(kScores), {boxes[0]})) {
    return InvalidArgument("boxes and scores must have shapes [n,4] and [n], but have {} and {}",
                           context.shape(kBoxes), context.shape(kScores));
  }
  if (boxes[0] > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("The number of boxes must fit in 32 bits, but is {}", boxes[0]);
  }
  for (int i = kMaxOutputSize; i < context.num_inputs(); ++i) {
    RETURN_IF_ERROR(CheckRank(context.shape(i), 0, kInputNames[i]));
  }
  int64_t size = kUnknown;
  if (context.attr<bool>("pad_to_max_output_size")) {
    ASSIGN_OR_RETURN(size, ReadScalar(context, kMaxOutputSize, "max_output_size"));
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    const bool is_count = i > 0 && i + 1 == context.num_outputs();
    context.set_shape(i, is_count ? Shape() : Shape{size < 0 ? kUnknown : size});
  }
  return absl::OkStatus();
}

// Elements of float32 or float16.
struct Floats {
  const void* data;
  bool is_half;

  float operator[](int64_t i) const {
    return is_half ? float{static_cast<const Half*>(data)[i]} : static_cast<const float*>(data)[i];
  }
};

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  // The two corners may come in any order.
  static Box At(Floats boxes, int64_t i) {
    const float y1 = boxes[4 * i], x1 = boxes[4 * i + 1], y2 = boxes[4 * i + 2],
                x2 = boxes[4 * i + 3];
    return {std::min(y1, y2), std::min(x1, x2), std::max(y1, y2), std::max(x1, x2)};
  }
  float area() const { return (bottom - top) * (right - left); }
};

float IntersectionOverUnion(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Candidate {
  float score;
  int32_t index;
  int32_t picks_met;  // its score accounts for this many picks

  // Of equal scores, the first box wins.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }
};

struct Pick {
  Box box;
  float score;
  int32_t index;
};

struct Limits {
  int32_t max_picks;
  float iou_threshold;
  float score_threshold;
  float sigma;  // above 0, an overlap lowers a score instead of dropping the box

  absl::Status Check() const {
    if (max_picks < 0)
      return InvalidArgument("max_output_size must not be negative, but is {}", max_picks);
    if (!(iou_threshold >= 0 && iou_threshold <= 1))
      return InvalidArgument("iou_threshold must be in [0, 1], but is {}", iou_threshold);
    if (!(sigma >= 0)) return InvalidArgument("soft_nms_sigma must be >= 0, but is {}", sigma);
    return absl::OkStatus();
  }

  // The score after meeting `picks`, or NaN if one drops the box.
  float Rescore(const Box& box, float score, std::span<const Pick> picks) const {
    // Overlapping boxes tend to have similar scores, so the last picks come first.
    for (auto pick = picks.rbegin(); pick != picks.rend() && score > score_threshold; ++pick) {
      const float overlap = IntersectionOverUnion(box, pick->box);
      if (sigma > 0) {
        if (overlap != 0) score *= std::exp(-0.5F / sigma * overlap * overlap);
      } else if (!(overlap <= iou_threshold)) {
        return std::numeric_limits<float>::quiet_NaN();
      }
    }
    return score;
  }
};

// `heap` and `picks` have room for all `count` boxes.
std::span<const Pick> Select(Floats boxes, Floats scores, int32_t count, const Limits& limits,
                             Candidate* heap, Pick* picks) {
  constexpr int32_t kPicksWorthACheck = 100;
  Candidate* end = heap;
  for (int32_t i = 0; i < count; ++i) {
    if (scores[i] > limits.score_threshold) *end++ = {scores[i], i, 0};
  }
  std::make_heap(heap, end);
  int32_t picked = 0;
  while (picked < limits.max_picks && end != heap) {
    if (picked > kPicksWorthACheck) CheckInterrupt();
    std::pop_heap(heap, end);
    const Candidate best = *--end;
    const Box box = Box::At(boxes, best.index);
    const float score = limits.Rescore(box, best.score, {picks + best.picks_met, picks + picked});
    if (score == best.score) {
      picks[picked++] = {box, score, best.index};
    } else if (score > limits.score_threshold) {
      *end++ = {score, best.index, picked};
      std::push_heap(heap, end);
    }
  }
  return {picks, picks + picked};
}

// Writes one field of each pick as a T, and then zeros.
template <typename T, typename Field>
absl::Status Emit(const RunArgs& args, int output, int64_t size, std::span<const Pick> picks,
                  Field Pick::* field) {
  ASSIGN_OR_RETURN(void* const memory, args.Allocate(output, {size}));
  for (int64_t i = 0; i < size; ++i)
    static_cast<T*>(memory)[i] = i < std::ssize(picks) ? T(picks[i].*field) : T();
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSuppression(PrepareContext& context) {
  const auto count = static_cast<int32_t>(context.shape(kBoxes)[0]);
  const int inputs = context.num_inputs();
  const int outputs = context.num_outputs();
  const bool is_half = context.dtype(kBoxes) == DType::kFloat16;
  const bool has_half_limits = context.dtype(inputs - 1) == DType::kFloat16;
  const float iou_attr = context.attr<float>("iou_threshold");
  const bool pads = context.attr<bool>("pad_to_max_output_size");
  const KernelNeeds needs = {.nanos = 100.0 * count,
                             .scratch_bytes = count * (sizeof(Candidate) + sizeof(Pick))};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    const auto limit = [&](int input, float otherwise) {
      return input < inputs ? Floats{args.inputs[input], has_half_limits}[0] : otherwise;
    };
    const Limits limits = {*args.in<int32_t>(kMaxOutputSize), limit(kIouThreshold, iou_attr),
                           limit(kScoreThreshold, std::numeric_limits<float>::lowest()),
                           limit(kSigma, 0)};
    RETURN_IF_ERROR(limits.Check());
    auto* const heap = reinterpret_cast<Candidate*>(args.scratch);
    const std::span<const Pick> picks =
        Select({args.inputs[kBoxes], is_half}, {args.inputs[kScores], is_half}, count, limits, heap,
               reinterpret_cast<Pick*>(heap + count));
    const int64_t size = pads ? limits.max_picks : std::ssize(picks);
    RETURN_IF_ERROR(Emit<int32_t>(args, 0, size, picks, &Pick::index));
    if (outputs == 3) {
      RETURN_IF_ERROR(is_half ? Emit<Half>(args, 1, size, picks, &Pick::score)
                              : Emit<float>(args, 1, size, picks, &Pick::score));
    }
    if (outputs > 1) {
      ASSIGN_OR_RETURN(void* const valid, args.Allocate(outputs - 1, {}));
      *static_cast<int32_t*>(valid) = static_cast<int32_t>(picks.size());
    }
    return absl::OkStatus();
  });
}

constexpr OpDef Suppression(std::string_view name, std::string_view inputs, std::string_view attrs,
                            std::string_view outputs = "selected_indices: int32") {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attrs = attrs,
          .traits = kSizesOutputs,
          .infer = InferSuppression,
          .prepare = PrepareSuppression};
}

constexpr std::string_view kTypeAttrs =
    "T: float16|float32 = float32, T_threshold: float16|float32 = float32";
constexpr std::string_view kInputsOfV3 =
    "boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, score_threshold: "
    "T_threshold";

}  // namespace

constinit const OpDef kNonMaxSuppression =
    Suppression("NonMaxSuppression", "boxes: float32, scores: float32, max_output_size: int32",
                "iou_threshold: float = 0.5");

constinit const OpDef kNonMaxSuppressionV2 = Suppression(
    "NonMaxSuppressionV2",
    "boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold", kTypeAttrs);

constinit const OpDef kNonMaxSuppressionV3 =
    Suppression("NonMaxSuppressionV3", kInputsOfV3, kTypeAttrs);

constinit const OpDef kNonMaxSuppressionV4 =
    Suppression("NonMaxSuppressionV4", kInputsOfV3,
                "T: float16|float32 = float32, T_threshold: float16|float32 = float32, "
                "pad_to_max_output_size: bool = false",
                "selected_indices: int32, valid_outputs: int32");

constinit const OpDef kNonMaxSuppressionV5 =
    Suppression("NonMaxSuppressionV5",
                "boxes: T, scores: T, max_output_size: int32, iou_threshold: T, score_threshold: "
                "T, soft_nms_sigma: T",
                "T: float16|float32 = float32, pad_to_max_output_size: bool = false",
                "selected_indices: int32, selected_scores: T, valid_outputs: int32");

}  // namespace tracefn::internal

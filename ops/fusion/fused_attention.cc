#include "tracefn/ops/fusion/fused_attention.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/product/matmul.h"
#include "tracefn/ops/simd/layers.h"
#include "tracefn/ops/simd/softmax.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum Input { kQueries, kKeys, kValues, kFirstOperand };
constexpr int kMaxInputs = kFirstOperand + kMaxEpilogueSteps + 1;
constexpr int kOutput = kMaxInputs;  // among the arrays
constexpr std::string_view kAxesAttrs[] = {"query_axes", "key_axes", "value_axes"};

// Scores in a block of queries: with a panel of K or V they fit the first-level cache.
constexpr int64_t kScoresPerBlock = 4 << 10;
constexpr int64_t kLeastBlockRows = int64_t{4} * kGemmTileRows;
// For fewer queries, K and V are read where they lie.
constexpr int64_t kLeastQueriesToPack = 2 * kGemmTileRows + 1;
constexpr double kSoftmaxNanos = 0.25;

int64_t WholeLines(int64_t floats) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return DivideUp(floats, kLine) * kLine;
}

// The input's shape with its axes in the order of their roles.
Shape Arranged(const OpContext& context, int input) {
  Dims dims;
  for (const int64_t axis : context.attr<Ints>(kAxesAttrs[input])) {
    dims.push_back(context.shape(input)[static_cast<int>(axis)]);
  }
  return dims;
}

absl::StatusOr<Shape> BlameStage(const OpContext& context, int stage, absl::StatusOr<Shape> shape) {
  if (shape.ok()) return shape;
  return Blame(static_cast<int>(context.attr<Ints>("members")[stage]), shape.status());
}

absl::Status InferAttention(InferContext& context) {
  for (const int input : {kQueries, kKeys, kValues}) {
    if (!context.shape(input).has_rank()) return absl::OkStatus();
  }
  const Ints& batchings = context.attr<Ints>("batchings");
  int stage = 0;
  ASSIGN_OR_RETURN(Shape scores,
                   BlameStage(context, stage++,
                              MatMulShape(Arranged(context, kQueries), Arranged(context, kKeys),
                                          {static_cast<Batching>(batchings[0]), {false, true}})));
  for (int input = kFirstOperand; input < context.num_inputs(); ++input) {
    ASSIGN_OR_RETURN(scores,
                     BlameStage(context, stage++, BroadcastShapes(scores, context.shape(input))));
  }
  ASSIGN_OR_RETURN(const Shape result,
                   BlameStage(context, stage,
                              MatMulShape(scores, Arranged(context, kValues),
                                          {static_cast<Batching>(batchings[1])})));
  Shape output = result;
  const Ints& axes = context.attr<Ints>("output_axes");
  for (int role = 0; role < result.rank(); ++role) {
    output[static_cast<int>(axes[role])] = result[role];
  }
  context.set_shape(std::move(output));
  return absl::OkStatus();
}

// A task takes some blocks of the queries of one head, which is one element of the batch.
class Attention {
 public:
  explicit Attention(const PrepareContext& context)
      : inputs_(context.num_inputs()),
        fill_(context.attr<float>("fill")),
        masks_weights_(context.attr<bool>("masks_weights")) {
    const Shape& output = context.output_shape();
    const int rank = output.rank();
    for (const int64_t axis : context.attr<Ints>("output_axes")) {
      batch_.push_back(output[static_cast<int>(axis)]);
    }
    const int64_t width = batch_[rank - 1];
    queries_ = batch_[rank - 2];
    batch_.resize(rank - 2);
    heads_ = Shape(batch_).num_elements();
    keys_ = Arranged(context, kValues)[rank - 2];
    softmax_ = ChooseSoftmax(keys_);
    FindStrides(context);

    GemmProblem scoring = {.depth = Arranged(context, kKeys)[rank - 1],
                           .columns = keys_,
                           .a = matrices_[kQueries],
                           .b = matrices_[kKeys].Transposed(),
                           .c_row_stride = keys_};
    for (const std::string& op : context.attr<std::vector<std::string>>("fused_ops")) {
      const int input = kFirstOperand + steps_;
      if (op == "SelectV2") break;
      scoring.epilogue.steps[steps_++] = {.op = op == "Mul" ? EpilogueOp::kMul : EpilogueOp::kAdd,
                                          .strides = matrices_[input]};
    }
    scoring.epilogue.size = steps_;
    PlanBlocks(scoring, {.depth = keys_,
                         .columns = width,
                         .a = {keys_, 1},
                         .b = matrices_[kValues],
                         .c_row_stride = matrices_[kOutput].row});
    threads_ = Parallel(context.threads()).ThreadsFor(nanos_);
    // Each part of a head packs K and V again, so heads are cut only to keep the threads busy.
    const bool keeps_busy = heads_ % threads_ == 0 || heads_ >= int64_t{4} * threads_;
    parts_ = keeps_busy ? 1 : std::min<int64_t>(blocks_, threads_);
  }

  KernelNeeds Needs() const {
    return {.nanos = nanos_, .scratch_bytes = threads_ * scratch_size_ * sizeof(float)};
  }

  void operator()(const RunArgs& args) const {
    Parallel(std::min(threads_, args.parallel.threads()))
        .For(heads_ * parts_, [&](int64_t task, int worker) {
          RunTask(args, task / parts_, task % parts_,
                  reinterpret_cast<float*>(args.scratch) + worker * scratch_size_);
        });
  }

 private:
  // One of the two products, for a whole block and for the last one.
  struct Stage {
    Gemm whole;
    Gemm last;
    int64_t packed_at;  // in the scratch memory
  };

  void FindStrides(const PrepareContext& context) {
    const int rank = context.output_shape().rank();
    const auto find = [&](int array, const Shape& shape, const Ints* axes) {
      Dims& strides = strides_[array];
      for (int role = 0; role < rank; ++role) {
        const int axis = axes != nullptr ? static_cast<int>((*axes)[role]) : role;
        strides.push_back(BroadcastStride(shape, axis, rank));
      }
      matrices_[array] = {strides[rank - 2], strides[rank - 1]};
      if (axes == nullptr) return;
      // The products want a stride of 1, which a single element that nothing repeats may have.
      if (matrices_[array].column == 0) matrices_[array].column = 1;
    };
    for (int input = 0; input < inputs_; ++input) {
      find(input, context.shape(input),
           input < kFirstOperand ? &context.attr<Ints>(kAxesAttrs[input]) : nullptr);
    }
    find(kOutput, context.output_shape(), &context.attr<Ints>("output_axes"));
  }

  void PlanBlocks(const GemmProblem& scoring, const GemmProblem& mixing) {
    const int64_t most_rows =
        std::max(kLeastBlockRows, kScoresPerBlock / keys_ / kGemmTileRows * kGemmTileRows);
    block_rows_ = std::min(queries_, most_rows);
    blocks_ = DivideUp(queries_, block_rows_);
    scratch_size_ = WholeLines(block_rows_ * keys_);
    size_t gemm_bytes = 0;
    double head_nanos = kSoftmaxNanos * static_cast<double>(queries_) * static_cast<double>(keys_);
    for (GemmProblem problem : {scoring, mixing}) {
      problem.rows = block_rows_;
      const Gemm whole(problem, queries_ >= kLeastQueriesToPack, 1);
      problem.rows = queries_ - (blocks_ - 1) * block_rows_;
      const Gemm last(problem, whole.takes_packed_b(), 1);
      stages_.push_back({whole, last, scratch_size_});
      if (whole.takes_packed_b()) scratch_size_ += WholeLines(whole.packed_layout().size());
      gemm_bytes = std::max({gemm_bytes, whole.scratch_bytes(), last.scratch_bytes()});
      problem.rows = queries_;
      head_nanos += Gemm::Nanos(problem);
    }
    gemm_scratch_at_ = scratch_size_;
    scratch_size_ += static_cast<int64_t>(gemm_bytes / sizeof(float));
    nanos_ = head_nanos * static_cast<double>(heads_);
  }

  // Where an array's matrix for that head starts.
  int64_t OffsetOf(int array, int64_t head) const {
    int64_t offset = 0;
    for (size_t axis = batch_.size(); axis-- > 0; head /= batch_[axis]) {
      offset += head % batch_[axis] * strides_[array][axis];
    }
    return offset;
  }

  void Mask(const bool* keep, float fill, int64_t rows, float* scores) const {
    const MatrixStrides strides = matrices_[inputs_ - 1];
    for (int64_t r = 0; r < rows; ++r, keep += strides.row, scores += keys_) {
      if (strides.column != 0) {
        mask_(keep, fill, keys_, scores);
      } else if (!*keep) {
        std::fill_n(scores, keys_, fill);
      }
    }
  }

  void RunTask(const RunArgs& args, int64_t head, int64_t part, float* scratch) const {
    std::array<int64_t, kMaxInputs> offsets = {};
    for (int input = 0; input < inputs_; ++input) offsets[input] = OffsetOf(input, head);
    float* const output = args.out<float>() + OffsetOf(kOutput, head);
    const float* const right[] = {args.in<float>(kKeys) + offsets[kKeys],
                                  args.in<float>(kValues) + offsets[kValues]};
    for (int i = 0; i < 2; ++i) {
      if (!stages_[i].whole.takes_packed_b()) continue;
      stages_[i].whole.packed_layout().Pack(right[i], scratch + stages_[i].packed_at);
    }

    for (int64_t block = blocks_ * part / parts_; block < blocks_ * (part + 1) / parts_; ++block) {
      if (block > 0) CheckInterrupt();
      const int64_t first = block * block_rows_;
      const int64_t rows = std::min(block_rows_, queries_ - first);
      const auto at = [&](int input) { return offsets[input] + first * matrices_[input].row; };
      const auto multiply = [&](int i, GemmOperands operands) {
        const Gemm& gemm = block + 1 < blocks_ ? stages_[i].whole : stages_[i].last;
        operands.b = gemm.takes_packed_b() ? scratch + stages_[i].packed_at : right[i];
        gemm.Run(operands, reinterpret_cast<std::byte*>(scratch + gemm_scratch_at_), Parallel(1));
      };
      GemmOperands scoring = {.a = args.in<float>(kQueries) + at(kQueries), .c = scratch};
      int input = kFirstOperand;
      for (int i = 0; i < steps_; ++i, ++input) {
        scoring.epilogue[i] = args.in<float>(input) + at(input);
      }
      multiply(0, scoring);
      if (input < inputs_) Mask(args.in<bool>(input) + at(input), fill_, rows, scratch);
      softmax_(scratch, rows, keys_, scratch);
      if (masks_weights_) Mask(args.in<bool>(input) + at(input), 0, rows, scratch);
      multiply(1, {.a = scratch, .c = output + first * matrices_[kOutput].row});
    }
  }

  int inputs_;
  float fill_;
  bool masks_weights_;
  int steps_ = 0;  // of the first product's epilogue
  Dims batch_;
  int64_t heads_ = 1;
  int64_t queries_ = 1;
  int64_t keys_ = 1;
  // By array. A stride is 0 where the array is broadcast.
  std::array<Dims, kMaxInputs + 1> strides_;
  std::array<MatrixStrides, kMaxInputs + 1> matrices_;
  std::vector<Stage> stages_;
  SoftmaxRows softmax_ = nullptr;
  decltype(LayerKernels::mask) mask_ = ActiveLayerKernels().mask;
  int64_t block_rows_ = 1;
  int64_t blocks_ = 1;
  int64_t parts_ = 1;
  int threads_ = 1;
  double nanos_ = 0;
  // A worker's scratch memory, in floats: the scores, packed K and V, then the products' own.
  int64_t gemm_scratch_at_ = 0;
  int64_t scratch_size_ = 0;
};

absl::StatusOr<KernelPtr> PrepareAttention(PrepareContext& context) {
  if (context.shape(kValues).num_elements() == 0) {
    const int64_t size = context.output_shape().num_elements();
    return MakeKernel({},
                      [size](const RunArgs& args) { std::fill_n(args.out<float>(), size, 0.F); });
  }
  Attention attention(context);
  const KernelNeeds needs = attention.Needs();
  return MakeKernel(needs, std::move(attention));
}

}  // namespace

constinit const OpDef kFusedAttention = {
    .name = "_Attention",
    .inputs = "operands: Tin",
    .outputs = "output: float32",
    .attrs =
        "Tin: types, query_axes: ints, key_axes: ints, value_axes: ints, output_axes: ints, "
        "fused_ops: strings, fill: float = 0, masks_weights: bool = false, "
        "batchings: ints, members: ints",
    .infer = InferAttention,
    .prepare = PrepareAttention};

}  // namespace tracefn::internal

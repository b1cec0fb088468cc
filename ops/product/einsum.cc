// Einsum, as at most one batched product, with copies and sums around it where strides cannot say
// what the equation does.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/fusion/dense_rules.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/ops/product/batched_product.h"
#include "tracefn/ops/product/einsum_equation.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {
namespace {

// Where an array lies while the kernel runs.
struct Place {
  enum { kInput, kOutput, kScratch } kind = kOutput;
  size_t at = 0;  // the input's index, or an offset in bytes
};

struct Stage {
  KernelPtr kernel;
  std::array<Place, 2> inputs;
  Place output;
};

// An array as seen through labels. It has none of size 1, and none twice.
struct Labeled {
  Place place;
  AxisLabels labels;  // outermost first
  Dims strides;       // by label; 0 for one that it lacks

  bool Has(int label) const { return strides[label] != 0; }
};

AxisLabels Select(const AxisLabels& labels, const auto& predicate) {
  AxisLabels selected;
  std::ranges::copy_if(labels, std::back_inserter(selected), predicate);
  return selected;
}

AxisLabels Join(AxisLabels first, const AxisLabels& second, const AxisLabels& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

KernelPtr MakeZeros(size_t bytes) {
  return MakeKernel({.nanos = 0.05 * static_cast<double>(bytes)},
                    [bytes](const RunArgs& args) { std::memset(args.outputs[0], 0, bytes); });
}

// `temporary_bytes` of the scratch memory hold what passes between the stages.
KernelPtr Chain(std::vector<Stage> stages, size_t temporary_bytes) {
  KernelNeeds needs;
  for (const Stage& stage : stages) {
    needs.nanos += stage.kernel->needs().nanos;
    needs.flops += stage.kernel->needs().flops;
    needs.scratch_bytes = std::max(needs.scratch_bytes, stage.kernel->needs().scratch_bytes);
  }
  needs.scratch_bytes += temporary_bytes;
  return MakeKernel(needs, [stages = std::move(stages), temporary_bytes](const RunArgs& args) {
    const auto writable = [&](Place place) -> void* {
      return place.kind == Place::kOutput ? args.outputs[0] : args.scratch + place.at;
    };
    const auto readable = [&](Place place) -> const void* {
      return place.kind == Place::kInput ? args.inputs[place.at] : writable(place);
    };
    for (const Stage& stage : stages) {
      const void* inputs[] = {readable(stage.inputs[0]), readable(stage.inputs[1])};
      void* output = writable(stage.output);
      RETURN_IF_ERROR(
          stage.kernel->Run({inputs, &output, args.scratch + temporary_bytes, args.parallel}));
    }
    return absl::OkStatus();
  });
}

// Builds the stages. No input is empty.
class Lowering {
 public:
  Lowering(const PrepareContext& context, EinsumLabels labels)
      : context_(context), dtype_(context.output_dtype()), labels_(std::move(labels)) {}

  absl::StatusOr<KernelPtr> Lower() && {
    const Labeled output = Describe({Place::kOutput}, labels_.output, context_.output_shape());
    // A label that the output repeats fills only a diagonal.
    if (const int64_t size = context_.output_shape().num_elements(); size != Size(output.labels)) {
      stages_.push_back({MakeZeros(size * SizeOf(dtype_)), {}, output.place});
    }
    const Labeled first = Input(0);
    if (context_.num_inputs() == 1) {
      ASSIGN_OR_RETURN(const Labeled summed, SumLoneLabels(first, output, output));
      Copy(summed, output);
    } else {
      const Labeled second = Input(1);
      ASSIGN_OR_RETURN(Labeled a, SumLoneLabels(first, second, output));
      ASSIGN_OR_RETURN(Labeled b, SumLoneLabels(second, first, output));
      if (std::ranges::all_of(a.labels, [&](int label) { return output.Has(label); })) {
        RETURN_IF_ERROR(MultiplyElementwise(std::move(a), std::move(b), output));
      } else {
        Contract(std::move(a), std::move(b), output);
      }
    }
    return Chain(std::move(stages_), temporary_bytes_);
  }

 private:
  int64_t Size(const AxisLabels& labels) const { return labels_.ShapeOf(labels).num_elements(); }

  Labeled Describe(Place place, const AxisLabels& axes, const Shape& shape) const {
    Labeled array = {place, {}, Dims(labels_.sizes.size(), 0)};
    const Dims strides = StridesOf(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      if (!array.Has(axes[axis])) array.labels.push_back(axes[axis]);
      array.strides[axes[axis]] += strides[axis];
    }
    return array;
  }

  Labeled Input(int input) const {
    return Describe({Place::kInput, static_cast<size_t>(input)}, labels_.inputs[input],
                    context_.shape(input));
  }

  Labeled NewTemporary(const AxisLabels& labels) {
    const Place place = {Place::kScratch, temporary_bytes_};
    temporary_bytes_ += (Size(labels) * SizeOf(dtype_) + kAlignment - 1) / kAlignment * kAlignment;
    return Describe(place, labels, labels_.ShapeOf(labels));
  }

  absl::Status AddOp(const OpDef& op, const std::array<TensorInfo, 2>& inputs,
                     std::array<Place, 2> input_places, Place output_place) {
    const Attrs attrs;
    const Call call = {op, attrs, inputs};
    TensorInfo outputs[] = {{dtype_}};
    RETURN_IF_ERROR(Infer(call, outputs));
    ASSIGN_OR_RETURN(KernelPtr kernel, Prepare(call, outputs, {.threads = context_.threads()}));
    stages_.push_back({std::move(kernel), input_places, output_place});
    return absl::OkStatus();
  }

  void Copy(const Labeled& from, const Labeled& to) {
    CopyAxes axes;
    for (const int label : to.labels) {
      axes.push_back({labels_.sizes[label], from.strides[label], to.strides[label]});
    }
    const StridedCopy copy(dtype_, axes);
    KernelPtr kernel = MakeKernel({.nanos = copy.nanos()}, [copy](const RunArgs& args) {
      copy.Run(args.inputs[0], args.outputs[0], args.parallel);
    });
    stages_.push_back({std::move(kernel), {from.place}, to.place});
  }

  Labeled DenseCopy(const Labeled& from, const AxisLabels& order) {
    Labeled copy = NewTemporary(order);
    Copy(from, copy);
    return copy;
  }

  // The stride of the one axis that these labels make together, if they do. 1 if there are none.
  std::optional<int64_t> JointStride(const Labeled& array, const AxisLabels& labels) const {
    for (size_t i = 1; i < labels.size(); ++i) {
      const int64_t extent = array.strides[labels[i]] * labels_.sizes[labels[i]];
      if (array.strides[labels[i - 1]] != extent) return std::nullopt;
    }
    return labels.empty() ? 1 : array.strides[labels.back()];
  }

  // Sums over the labels that neither of the other arrays has.
  absl::StatusOr<Labeled> SumLoneLabels(Labeled array, const Labeled& other,
                                        const Labeled& output) {
    const auto is_kept = [&](int label) { return other.Has(label) || output.Has(label); };
    Dims axes;
    for (int axis = 0; axis < std::ssize(array.labels); ++axis) {
      if (!is_kept(array.labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return array;
    if (JointStride(array, array.labels) != 1) array = DenseCopy(array, array.labels);

    Labeled sum = NewTemporary(Select(array.labels, is_kept));
    RETURN_IF_ERROR(
        AddOp(kSum,
              {{{dtype_, labels_.ShapeOf(array.labels)},
                TensorInfo::Of(MakeIndexArray(DType::kInt32, {std::ssize(axes)}, axes))}},
              {array.place}, sum.place));
    return sum;
  }

  // The shape under which `array` broadcasts to the output, after copying it if it has none.
  Shape AsBroadcast(Labeled& array, const Labeled& output) {
    const AxisLabels order = Select(output.labels, [&](int label) { return array.Has(label); });
    if (JointStride(array, order) != 1) array = DenseCopy(array, order);
    Dims dims;
    for (const int label : output.labels)
      dims.push_back(array.Has(label) ? labels_.sizes[label] : 1);
    return dims;
  }

  // With nothing to sum, each matrix might be a single element.
  absl::Status MultiplyElementwise(Labeled a, Labeled b, const Labeled& output) {
    const bool writes_output = JointStride(output, output.labels) == 1;
    const Labeled c = writes_output ? output : NewTemporary(output.labels);
    const std::array<TensorInfo, 2> inputs = {
        {{dtype_, AsBroadcast(a, output)}, {dtype_, AsBroadcast(b, output)}}};
    RETURN_IF_ERROR(AddOp(kMul, inputs, {a.place, b.place}, c.place));
    if (!writes_output) Copy(c, output);
    return absl::OkStatus();
  }

  // The strides of `array` as a batch of matrices, after copying it if it is none.
  MatrixStrides AsMatrices(Labeled& array, const AxisLabels& batch, const AxisLabels& rows,
                           const AxisLabels& columns) {
    const auto row = JointStride(array, rows);
    const auto column = JointStride(array, columns);
    if (row && column &&
        ((row == 1 && !rows.empty()) || (column == 1 && !columns.empty()) ||
         (rows.empty() && columns.empty()))) {
      return {*row, *column};
    }
    array = DenseCopy(array, Join(batch, rows, columns));
    return {Size(columns), 1};
  }

  void Contract(Labeled a, Labeled b, const Labeled& output) {
    // The output's innermost axis should be one of B's, since a product writes whole rows.
    if (!output.labels.empty() && !b.Has(output.labels.back())) std::swap(a, b);
    const AxisLabels batch = Select(output.labels, [&](int l) { return a.Has(l) && b.Has(l); });
    const AxisLabels rows = Select(a.labels, [&](int l) { return !b.Has(l); });
    const AxisLabels columns = Select(b.labels, [&](int l) { return !a.Has(l); });
    const AxisLabels depth = Select(b.labels, [&](int l) { return !output.Has(l); });
    const bool writes_output = JointStride(output, rows) && JointStride(output, columns) == 1;
    const Labeled c = writes_output ? output : NewTemporary(Join(batch, rows, columns));

    BatchedProduct product = {.matrix = {.rows = Size(rows),
                                         .depth = Size(depth),
                                         .columns = Size(columns),
                                         .a = AsMatrices(a, batch, rows, depth),
                                         .b = AsMatrices(b, batch, depth, columns),
                                         .c_row_stride = *JointStride(c, rows)},
                              .types = {dtype_, dtype_, dtype_}};
    for (const int label : batch) {
      product.batch.push_back(
          {labels_.sizes[label], {a.strides[label], b.strides[label], c.strides[label]}});
    }
    const Array constant_b =
        b.place.kind == Place::kInput ? context_.constant(static_cast<int>(b.place.at)) : Array();
    stages_.push_back({MakeProductKernel(std::move(product), constant_b, context_.threads()),
                       {a.place, b.place},
                       c.place});
    if (!writes_output) Copy(c, output);
  }

  const PrepareContext& context_;
  DType dtype_;
  EinsumLabels labels_;
  std::vector<Stage> stages_;
  size_t temporary_bytes_ = 0;
};

absl::StatusOr<EinsumLabels> LabelsOf(const OpContext& context) {
  absl::InlinedVector<Shape, 2> shapes;
  for (int i = 0; i < context.num_inputs(); ++i) shapes.push_back(context.shape(i));
  return LabelAxes(context.attr<std::string>("equation"), shapes);
}

absl::Status InferEinsum(InferContext& context) {
  ASSIGN_OR_RETURN(const EinsumLabels labels, LabelsOf(context));
  if (labels.has_ranks) context.set_shape(labels.ShapeOf(labels.output));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareEinsum(PrepareContext& context) {
  ASSIGN_OR_RETURN(EinsumLabels labels, LabelsOf(context));
  if (std::ranges::count(labels.sizes, 0) > 0) {
    return MakeZeros(context.output_shape().num_elements() * SizeOf(context.output_dtype()));
  }
  return Lowering(context, std::move(labels)).Lower();
}

constexpr const Rule* kRules[] = {&kFuseAttention, &kFuseEinsumEpilogue};

}  // namespace

constinit const OpDef kEinsum = {.name = "Einsum",
                                 .inputs = "inputs: N*T",
                                 .outputs = "output: T",
                                 .attrs = "equation: bytes, N: int, T: number",
                                 .infer = InferEinsum,
                                 .prepare = PrepareEinsum,
                                 .rules = kRules};

}  // namespace tracefn::internal

// The rules of the ops that move elements: in dense, ragged and sparse tensors, and from variables.
#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

Term Same(S s) { return s.g; }
Term Reshaped(S s) { return ReshapeLike(s.g, s.x); }

Term Prevent(S s) {
  Fail<LookupError>("Gradient explicitly disabled. Reason: {}", s.Text("message"));
}

Term CheckNumerics(S s) {
  const std::string message =
      "Not a number (NaN) or infinity (Inf) values detected in gradient. " + s.Text("message");
  return Op(s.op(), {s.g}, {{"message", std::string_view(message)}});
}

void Concat(Step& s) {
  const int first = s.op().name == "Concat" ? 1 : 0;
  const Term axis = Reshape(Cast(s.in(first == 1 ? 0 : s.inputs() - 1), int32), Ints{});
  Terms sizes;
  for (int i = 0; i < s.inputs() - 1; ++i) sizes.push_back(DimOf(s.in(first + i), axis));
  const Term inputs[] = {s.g, Op(kPack, sizes), axis};
  const Terms pieces = OpOutputs(kSplitV, inputs, {{"num_split", std::ssize(sizes)}});
  for (int i = 0; i < std::ssize(pieces); ++i) s.Set(first + i, pieces[i]);
}

Term Split(S s, int input) {
  Terms inputs = s.grads();
  if (inputs.size() == 1) return inputs[0];
  inputs.push_back(s.in(input == 1 ? 0 : 2));
  return Op(kConcatV2, inputs);
}

void Pack(Step& s) {
  const Terms items = s.AlikeOutputs(kUnpack, {&s.g, 1}, {{"num", s.inputs()}});
  for (int i = 0; i < s.inputs(); ++i) s.Set(i, items[i]);
}

Term Slice(S s) {
  const Term before = Cast(s.in(1), int32);
  const Term after = DimsOf(s.x) - before - DimsOf(s.y);
  return Op(kPad, {s.g, Op(kPack, {before, after}, {{"axis", 1}})});
}

Term StridedSlice(S s) {
  const Term dims = Cast(DimsOf(s.x), s.in(1).dtype());
  return s.Alike(kStridedSliceGrad, {dims, s.in(1), s.in(2), s.in(3), s.g});
}

Term Unpadded(S s) { return Op(kSlice, {s.g, Gather(Cast(s.in(1), int32), 0, 1), DimsOf(s.x)}); }

void PadV2(Step& s) {
  if (s.Wants(2)) return TraceElementsBack(s);
  s.Set(0, Unpadded(s));
}

// Each axis becomes two, of which the first counts the copies.
Term Tile(S s) {
  const Term pairs = Op(kPack, {Cast(s.in(1), int32), DimsOf(s.x)}, {{"axis", 1}});
  return Sum(Reshape(s.g, Reshape(pairs, Ints{-1})), Iota(RankOf(s.x)) * 2);
}

Term Transpose(S s) {
  const Term order = Cast(s.in(1), int32) % Maximum(RankOf(s.x), 1);
  return Op(kTranspose, {s.g, Op(kInvertPermutation, order)});
}

// The variable that a gather read, for its shape. A plan drops the read.
Term Gathered(S s) {
  return s.x.dtype() == DType::kResource ? Op(kReadVariableOp, {s.x}, {{"dtype", s.y.dtype()}})
                                         : s.x;
}

Term IndicesOf(const Term& indices) {
  return indices.dtype() == int64 ? indices : Cast(indices, int32);
}

// Sees the params as [batch, outer, rows, inner] and the indices as [batch, picks].
Term Ungather(S s, const Term& given_axis, int64_t given_batch_dims) {
  const Term params = Gathered(s);
  const Term indices = IndicesOf(s.in(1));
  const Term axis = Cast(given_axis, int32) % Maximum(RankOf(params), 1);
  if (given_batch_dims == 0 && (axis.ints() == Dims{0} || given_axis.ints() == Dims{0})) {
    return SumByIds(s.g, indices, DimOf(params, 0));
  }
  const Term batch_dims =
      given_batch_dims < 0 ? RankOf(indices) + given_batch_dims : given_batch_dims;
  const Term dims = DimsOf(params);
  const Term batch = Product(Between(dims, {}, batch_dims));
  const Term outer = Product(Between(dims, batch_dims, axis));
  const Term rows = DimOf(params, axis);
  const Term inner = Product(Between(dims, axis + 1, {}));
  const Term picks = Product(Between(DimsOf(indices), batch_dims, {}));
  const Term ids = Reshape(Iota(batch * outer) * rows, Vector({batch, outer, 1})) +
                   Reshape(Cast(indices, int32), Vector({batch, 1, picks}));
  const Term g = Reshape(s.g, Vector({batch, outer, picks, inner}));
  return Reshape(SumByIds(g, ids, batch * outer * rows), dims);
}

Term ResourceGather(S s) {
  const int64_t batch_dims = s.Int("batch_dims");
  return Ungather(s, batch_dims < 0 ? RankOf(s.in(1)) + batch_dims : batch_dims, batch_dims);
}

Term GatherNd(S s) {
  // TensorFlow's ScatterNd does not take a lone row of indices.
  const auto batched = [&](const Term& x) {
    return s.in(1).shape().rank() < 2 ? ExpandDims(x, 0) : x;
  };
  const Term indices = batched(IndicesOf(s.in(1)));
  return s.Alike(kScatterNd, {indices, batched(s.g), Cast(DimsOf(Gathered(s)), indices.dtype())});
}

Term AtScatteredPlaces(S s, const Term& indices) {
  return s.Alike(kGatherNd, {s.g, IndicesOf(indices)});
}

Term ScatterUpdate(S s, int input) {
  if (input == 2) return AtScatteredPlaces(s, s.in(1));
  return s.Alike(kTensorScatterUpdate, {s.g, s.in(1), ZerosLike(s.in(2))});
}

constexpr Entry kRules[] = {
    {"EnsureShape", Same},
    {"Identity", Same},
    {"IdentityN", [](S s, int input) { return s.grad(input); }},
    {"PlaceholderWithDefault", Same},
    {"ReadVariableOp", Same},
    {"Snapshot", Same},
    {"CheckNumerics", CheckNumerics},
    {"PreventGradient", Prevent},

    {"ExpandDims", Reshaped},
    {"Reshape", Reshaped},
    {"Squeeze", Reshaped},
    {"BroadcastTo", [](S s) { return SumLike(s.g, s.x); }},
    {"Fill", [](S s, int) { return ReshapeLike(Sum(s.g, Iota(RankOf(s.g))), s.in(1)); }},
    {"Tile", Tile},

    {"Concat", Concat},
    {"ConcatV2", Concat},
    {"Split", Split},
    {"SplitV", Split},
    {"Pack", Pack},
    {"Unpack", [](S s) { return s.AlikeOutputs(kPack, s.grads())[0]; }},
    {"Slice", Slice},
    {"StridedSlice", StridedSlice},
    {"StridedSliceGrad",
     [](S s, int) { return s.Alike(kStridedSlice, {s.g, s.in(1), s.in(2), s.in(3)}); }},
    {"Pad", Unpadded},
    {"PadV2", PadV2},

    {"Transpose", Transpose},
    {"ReverseV2", [](S s) { return Op(kReverseV2, {s.g, s.in(1)}); }},
    {"ReverseSequence", [](S s) { return s.Alike(kReverseSequence, {s.g, s.in(1)}); }},
    {"Roll", [](S s) { return Op(kRoll, {s.g, -s.in(1), s.in(2)}); }},
    {"MatrixBandPart", [](S s) { return Op(kMatrixBandPart, {s.g, s.in(1), s.in(2)}); }},
    {"BatchToSpaceND", [](S s) { return Op(kSpaceToBatchND, {s.g, s.in(1), s.in(2)}); }},
    {"SpaceToBatchND", [](S s) { return Op(kBatchToSpaceND, {s.g, s.in(1), s.in(2)}); }},
    {"DepthToSpace", [](S s) { return s.Alike(kSpaceToDepth, {s.g}); }},
    {"SpaceToDepth", [](S s) { return s.Alike(kDepthToSpace, {s.g}); }},

    {"Gather", [](S s) { return Ungather(s, 0, 0); }},
    {"GatherV2", [](S s) { return Ungather(s, s.in(2), s.Int("batch_dims")); }},
    {"GatherNd", GatherNd},
    {"ResourceGather", ResourceGather},
    {"ResourceGatherNd", GatherNd},
    {"ScatterNd", [](S s, int) { return AtScatteredPlaces(s, s.x); }},
    {"TensorScatterAdd", [](S s, int i) { return i == 0 ? s.g : AtScatteredPlaces(s, s.in(1)); }},
    {"TensorScatterSub", [](S s, int i) { return i == 0 ? s.g : -AtScatteredPlaces(s, s.in(1)); }},
    {"TensorScatterUpdate", ScatterUpdate},

    {"DynamicPartition", TraceElementsBack},
    {"DynamicStitch", TraceElementsBack},
    {"ExtractImagePatches", TraceElementsBack},
    {"MatrixDiagPartV3", TraceElementsBack},
    {"MatrixDiagV3", TraceElementsBack},
    {"MatrixSetDiagV3", TraceElementsBack},
    {"MirrorPad", TraceElementsBack},
    {"OneHot", TraceElementsBack},
    {"ParallelDynamicStitch", TraceElementsBack},
    {"RaggedGather", TraceElementsBack},
    {"RaggedTensorToSparse", TraceElementsBack},
    {"RaggedTensorToTensor", TraceElementsBack},
    {"SparseConcat", TraceElementsBack},
    {"SparseFillEmptyRows", TraceElementsBack},
    {"SparseReorder", TraceElementsBack},
    {"SparseSlice", TraceElementsBack},
    {"SparseToDense", TraceElementsBack},
};

}  // namespace

void TraceElementsBack(Step& s) {
  // The wanted elements are numbered from 1, since the op fills in zeros.
  Terms inputs;
  Terms starts;
  Term total = 0;
  for (int i = 0; i < s.inputs(); ++i) {
    Term& input = inputs.emplace_back(s.in(i));
    starts.push_back(total);
    if (s.Wants(i)) {
      total = total + CountOf(input);
      input = ReshapeLike(Op(kRange, {starts[i] + 1, total + 1, 1}), input);
    } else if (!kIntegerTypes.contains(input.dtype())) {
      input = Zeros(DimsOf(input), int32);
    }
  }
  const Terms numbers = s.AlikeOutputs(s.op(), inputs);
  Terms sums;
  for (int i = 0; i < s.outputs(); ++i) {
    if (const Term g = s.grad(i)) sums.push_back(SumByIds(g, numbers[i] - 1, total));
  }
  const Term all = sums.size() == 1 ? sums[0] : Op(kAddN, sums);
  for (int i = 0; i < s.inputs(); ++i) {
    if (!s.Wants(i)) continue;
    const Term own = Op(kSlice, {all, Vector({starts[i]}), Vector({CountOf(s.in(i))})});
    s.Set(i, ReshapeLike(own, s.in(i)));
  }
}

Family ArrayRules() { return kRules; }

}  // namespace tracefn::internal::rules

// Applications of every op that has a gradient rule.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/op/attrs.h"

namespace tracefn::test {

// An input is spelt as for Parse, or as a shape to fill with random numbers:
//
//   (2,3)   float64 in (-1, 1)      p(2,3)  float64 in (1.2, 2)    d(2,3)  rows that sum to one
//   f(2,3)  float32 in (-1, 1)      q(2,3)  float32 in (1.2, 2)    c(2,3)  complex128
//   v(2,3)  a float64 variable
//
// Every input of floats is differentiated, unless it starts with `=`.
struct RuleCase {
  std::string op;
  std::vector<std::string> inputs;
  internal::Attrs attrs = {};
  // Whether finite differences check the gradient's own gradient too.
  bool twice = true;
};

using RuleCases = std::vector<RuleCase>;

inline void AddForEach(RuleCases& cases, const std::vector<std::string>& ops, RuleCase row) {
  for (const std::string& op : ops) {
    row.op = op;
    cases.push_back(row);
  }
}

inline RuleCases ElementwiseCases() {
  RuleCases cases = {
      {"Relu6", {"float64 [-1 3 7]"}},
      {"LeakyRelu", {"(2,3)"}, {{"alpha", 0.3F}}},
      {"AddN", {"(2,3)", "(2,3)", "(2,3)"}},
      {"BiasAdd", {"(2,3,4)", "(4)"}},
      {"BiasAdd", {"(2,3,2,2)", "(3)"}, {{"data_format", "NCHW"}}},
      {"Cast", {"(3)"}, {{"DstT", DType::kComplex128}}},
      {"Cast", {"c(3)"}, {{"DstT", DType::kFloat64}}},
      {"ClipByValue", {"(3,4)", "float64 -0.4", "float64 0.3"}},
      {"ClipByValue", {"float64 [-1 0 1]", "float64 [-0.5 -1 0]", "float64 [1 1 0.5]"}},
      {"Select", {"bool [true false]", "(2,3)", "(2,3)"}},
      {"SelectV2", {"bool [true false true]", "(2,1)", "()"}},
      {"Pow", {"(2,3)", "=float64 3"}},
      {"Mul", {"(0,3)", "(3)"}},
      {"Complex", {"(2,3)", "(3)"}, {{"Tout", DType::kComplex128}}},
  };
  AddForEach(cases, {"Abs",  "Asinh",    "Atan",     "Cos",    "Cosh", "Elu",     "Erf",  "Erfc",
                     "Exp",  "Expm1",    "Neg",      "Relu",   "Selu", "Sigmoid", "Sign", "Sin",
                     "Sinh", "Softplus", "Softsign", "Square", "Tan",  "Tanh"},
             {"", {"(2,4)"}});
  AddForEach(cases, {"Acos", "Asin", "Atanh", "Log1p"}, {"", {"float64 [-0.9 0 0.4]"}});
  AddForEach(cases, {"Acosh", "Inv", "Log", "Reciprocal", "Rsqrt", "Sqrt"}, {"", {"p(2,3)"}});
  AddForEach(cases,
             {"Conj", "Cos", "Cosh", "Exp", "Log", "Neg", "Reciprocal", "Rsqrt", "Sigmoid", "Sin",
              "Sinh", "Sqrt", "Square", "Tan", "Tanh"},
             {"", {"c(3)"}});
  AddForEach(cases, {"Angle", "ComplexAbs", "Imag", "Real"},
             {"", {"c(3)"}, {{"Tout", DType::kFloat64}}});
  AddForEach(cases, {"AddV2", "DivNoNan", "Mul", "Pow", "RealDiv", "Sub"},
             {"", {"c(2,1)", "c(3)"}});
  for (const auto& [x, y] :
       {std::pair("p(2,3)", "p(2,3)"), {"p(2,1,3)", "p(4,1)"}, {"p()", "p(1,3)"}}) {
    AddForEach(cases,
               {"Add", "AddV2", "Atan2", "Div", "DivNoNan", "FloorMod", "Maximum", "Minimum", "Mod",
                "Mul", "MulNoNan", "Pow", "RealDiv", "SquaredDifference", "Sub", "TruncateMod"},
               {"", {x, y}});
  }
  AddForEach(cases, {"FloorMod", "Mod"}, {"", {"float64 [-3.3 3.3]", "float64 [[2] [-2]]"}});
  return cases;
}

inline RuleCases ReductionCases() {
  RuleCases cases = {
      {"Prod", {"float64 [[0 2 3] [0 0 4] [1 2 3]]", "int32 1"}},
      {"Prod", {"c(2,3)", "int32 0"}},
      {"Cumprod", {"c(3)", "int32 0"}},
      {"Mean", {"(0,3)", "int32 1"}},
      {"Sum", {"()", "int32(0) []"}},
      {"SegmentProd", {"float64 [0 2 3 0 0 4]", "int32 [0 0 0 1 1 1]"}, {}, false},
      {"UnsortedSegmentSum", {"(2,2,3)", "int64 [[0 2] [-1 0]]", "int32 4"}},
      {"TopK", {"(2,4)"}, {{"k", 2}}},
      {"TopKV2", {"(2,2,4)", "int32 3"}},
      {"TopKV2", {"(4)", "int32 1"}},
      {"Softmax", {"(2,2,3)"}},
      {"LogSoftmax", {"(2,3)"}},
      {"SoftmaxCrossEntropyWithLogits", {"(2,3)", "=d(2,3)"}},
      {"SoftmaxCrossEntropyWithLogits", {"=(2,3)", "(1,3)"}},
      {"SoftmaxCrossEntropyWithLogits", {"(1,3)", "=d(2,3)"}},
      {"SparseSoftmaxCrossEntropyWithLogits", {"(3,4)", "int64 [3 0 0]"}},
      {"L2Loss", {"(2,3)"}},
  };
  for (const char* axes : {"int32 1", "int64 [-1 0]", "int32 [0 1 2]", "int32(0) []"}) {
    for (const bool keep : {false, true}) {
      AddForEach(cases, {"Max", "Mean", "Min", "Prod", "Sum"},
                 {"", {"(2,3,2)", axes}, {{"keep_dims", keep}}});
    }
  }
  for (const bool exclusive : {false, true}) {
    for (const bool reverse : {false, true}) {
      const internal::Attrs attrs = {{"exclusive", exclusive}, {"reverse", reverse}};
      AddForEach(cases, {"Cumprod", "Cumsum"}, {"", {"(3,2)", "int32 -2"}, attrs});
      cases.push_back({"Cumprod", {"float64 [[2 0 3 4] [0 2 0 3]]", "int32 1"}, attrs, false});
    }
  }
  AddForEach(cases, {"SegmentMax", "SegmentMean", "SegmentMin", "SegmentProd", "SegmentSum"},
             {"", {"(4,2)", "int32 [0 0 2 2]"}});
  AddForEach(cases, {"UnsortedSegmentProd", "UnsortedSegmentSum"},
             {"", {"(4,2)", "int32 [2 0 -1 2]", "int32 4"}});
  AddForEach(cases, {"UnsortedSegmentMax", "UnsortedSegmentMin"},
             {"", {"(4,2)", "int32 [1 0 -1 1]", "int32 2"}});
  for (const std::string op : {"SparseSegmentMean", "SparseSegmentSqrtN", "SparseSegmentSum"}) {
    cases.push_back({op, {"(4,2)", "int32 [3 0 3]", "int32 [0 0 2]"}});
    cases.push_back({op + "WithNumSegments", {"(4)", "int64 [3 0 3]", "int64 [0 0 2]", "int32 4"}});
  }
  return cases;
}

inline RuleCases ArrayCases() {
  const internal::Attrs masks = {
      {"begin_mask", 8}, {"ellipsis_mask", 4}, {"new_axis_mask", 2}, {"shrink_axis_mask", 1}};
  const std::string entries = "int64 [[0 1] [2 0] [2 2]]";
  RuleCases cases = {
      {"EnsureShape", {"(2,3)"}, {{"shape", internal::Shape{2, 3}}}},
      {"PlaceholderWithDefault", {"(2)"}, {{"shape", internal::Shape{2}}}},
      {"Identity", {"(2)"}},
      {"Snapshot", {"(2)"}},
      {"IdentityN", {"(2)", "int32 1", "()"}},
      {"CheckNumerics", {"(2)"}, {{"message", "here"}}},
      {"ReadVariableOp", {"v(2)"}, {{"dtype", DType::kFloat64}}},
      {"ResourceGather", {"v(3,2)", "int32 [2 2 0]"}, {{"dtype", DType::kFloat64}}},
      {"ResourceGather",
       {"v(2,3)", "int64 [[2 2] [0 1]]"},
       {{"dtype", DType::kFloat64}, {"batch_dims", 1}}},
      {"ResourceGatherNd", {"v(3,2)", "int32 [[2 1] [2 1]]"}, {{"dtype", DType::kFloat64}}},

      {"ExpandDims", {"(2,3)", "int32 1"}},
      {"Reshape", {"(2,3)", "int64 [3 -1]"}},
      {"Squeeze", {"(2,1,3)"}},
      {"BroadcastTo", {"(3,1)", "int32 [2 3 2]"}},
      {"Fill", {"int32 [2 3]", "()"}},
      {"Tile", {"(2,3)", "int64 [2 3]"}},
      {"Tile", {"(2,3)", "int32 [0 1]"}},
      {"Tile", {"()", "int32(0) []"}},
      {"Concat", {"int32 0", "(1,3)", "(2,3)"}},
      {"ConcatV2", {"(2,1)", "(2,0)", "(2,3)", "int64 -1"}},
      {"Split", {"int32 -1", "(2,6)"}, {{"num_split", 3}}},
      {"Split", {"int32 0", "(2)"}, {{"num_split", 1}}},
      {"SplitV", {"(4,2)", "int32 [1 -1]", "int32 0"}, {{"num_split", 2}}},
      {"Pack", {"(2,3)", "(2,3)"}, {{"axis", -2}}},
      {"Unpack", {"(2,3)"}, {{"axis", 1}, {"num", 3}}},
      {"Slice", {"(3,4)", "int64 [1 1]", "int64 [-1 2]"}},
      {"StridedSlice", {"(4,5)", "int64 [3 0]", "int64 [0 5]", "int64 [-2 2]"}},
      {"StridedSlice", {"(2,3,4)", "int32 [1 0 0 0]", "int32 [2 0 0 3]", "int32 [1 1 1 2]"}, masks},
      {"StridedSlice", {"(3)", "int32 [2]", "int32 [1]", "int32 [1]"}},
      {"StridedSliceGrad", {"int32 [5]", "int32 [4]", "int32 [0]", "int32 [-2]", "(2)"}},
      {"Pad", {"(2,3)", "int64 [[1 0] [2 1]]"}},
      {"PadV2", {"(2,3)", "int32 [[1 0] [2 1]]", "()"}},
      {"MirrorPad", {"(2,3)", "int32 [[1 0] [2 2]]"}, {{"mode", "REFLECT"}}},
      {"MirrorPad", {"(2,3)", "int32 [[2 1] [0 3]]"}, {{"mode", "SYMMETRIC"}}},

      {"Transpose", {"(2,3,4)", "int64 [1 2 0]"}},
      {"ReverseV2", {"(2,3)", "int32 [-1]"}},
      {"ReverseSequence", {"(3,2)", "int32 [3 2]"}, {{"seq_dim", 0}, {"batch_dim", 1}}},
      {"Roll", {"(3,4)", "int32 [1 -1]", "int32 [0 1]"}},
      {"MatrixBandPart", {"(3,4)", "int32 0", "int32 1"}},
      {"SpaceToBatchND", {"(1,3,2)", "int32 [2]", "int32 [[1 0]]"}},
      {"BatchToSpaceND", {"(2,2,2)", "int32 [2]", "int32 [[0 1]]"}},
      {"DepthToSpace", {"(1,1,2,4)"}, {{"block_size", 2}}},
      {"SpaceToDepth", {"(1,2,4,1)"}, {{"block_size", 2}}},
      {"MatrixDiagPartV3", {"(2,3,4)", "int32 [-1 1]", "()"}},
      {"MatrixDiagV3", {"(2,2)", "int32 1", "int32 -1", "int32 -1", "()"}},
      {"MatrixSetDiagV3", {"(3,3)", "(2,3)", "int32 [0 1]"}, {{"align", "LEFT_RIGHT"}}},
      {"OneHot", {"int32 [2 -1]", "int32 3", "()", "()"}},
      {"ExtractImagePatches",
       {"(1,3,4,2)"},
       {{"ksizes", internal::Ints{1, 2, 3, 1}},
        {"strides", internal::Ints{1, 1, 2, 1}},
        {"rates", internal::Ints{1, 1, 1, 1}},
        {"padding", "SAME"}}},

      {"Gather", {"(3,2)", "int32 [[2 0] [2 2]]"}},
      {"GatherV2", {"(3,2)", "int32 1", "int32 0"}},
      {"GatherV2", {"(3,2)", "int32(0) []", "int32 0"}},
      {"GatherV2", {"(2,3,2)", "int64 [[2 0] [2 2]]", "int64 -2"}},
      {"GatherV2", {"(2,3)", "int32 2", "int32 1"}},
      {"GatherV2", {"(2,2,3,2)", "int32 [[2 2] [0 1]]", "int32 2"}, {{"batch_dims", 1}}},
      {"GatherV2", {"(2,3)", "int32 [[2 2] [0 1]]", "int32 1"}, {{"batch_dims", -1}}},
      {"GatherNd", {"(3,2,2)", "int64 [[2 1] [0 0] [2 1]]"}},
      {"GatherNd", {"(3,2)", "int32 [1]"}},
      {"ScatterNd", {"int32 [[2] [0] [2]]", "(3,2)", "int32 [4 2]"}},
      {"TensorScatterAdd", {"(3,2)", "int32 [[2] [2]]", "(2,2)"}},
      {"TensorScatterSub", {"(3,2)", "int32 [[2 0] [2 0]]", "(2)"}},
      {"TensorScatterUpdate", {"(3,2)", "int32 [[2] [0]]", "(2,2)"}},
      {"DynamicPartition", {"(4,2)", "int32 [2 0 2 0]"}, {{"num_partitions", 3}}},
      {"DynamicStitch", {"int32 [2 0]", "int32 [[1 2]]", "(2,2)", "(1,2,2)"}},
      {"ParallelDynamicStitch", {"int32 [2 0]", "int32 1", "(2)", "()"}},

      {"RaggedGather", {"int64 [0 2 2 3]", "(3,2)", "int32 [2 0 0]"}, {{"OUTPUT_RAGGED_RANK", 1}}},
      {"RaggedTensorToSparse", {"int64 [0 2 2 3]", "(3,2)"}},
      {"RaggedTensorToTensor",
       {"int64 [3 2 2]", "(4,2)", "(2)", "int64 [0 3 3 4]"},
       {{"row_partition_types", std::vector<std::string>{"ROW_SPLITS"}}}},
      {"SparseConcat",
       {entries, "int64 [[0 0]]", "(3)", "(1)", "int64 [3 3]", "int64 [3 1]"},
       {{"concat_dim", 1}}},
      {"SparseFillEmptyRows", {entries, "(3)", "int64 [4 3]", "()"}},
      {"SparseReorder", {"int64 [[2 0] [0 1] [1 1]]", "(3)", "int64 [3 3]"}},
      {"SparseSlice", {entries, "(3)", "int64 [3 3]", "int64 [0 1]", "int64 [3 2]"}},
      {"SparseToDense", {entries, "int64 [3 3]", "(3)", "()"}},
      {"SparseToDense", {entries, "int64 [3 3]", "()", "()"}},
  };
  return cases;
}

inline RuleCases ProductCases() {
  RuleCases cases = {
      {"BatchMatMul", {"(2,2,3)", "(2,3,1)"}},
      {"BatchMatMulV2", {"(2,3)", "(2,3,2)"}},
      {"BatchMatMulV2", {"(2,0,3)", "(3,2)"}},
      {"BatchMatMulV3", {"(1,2,3)", "(2,3,2)"}, {{"Tout", DType::kFloat64}}},
  };
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) {
      const std::string x = a ? "3,2)" : "2,3)";
      const std::string y = b ? "4,3)" : "3,4)";
      const internal::Attrs adjoints = {{"adj_x", a}, {"adj_y", b}};
      for (const std::string kind : {"(", "c("}) {
        cases.push_back({"MatMul", {kind + x, kind + y}, {{"transpose_a", a}, {"transpose_b", b}}});
        cases.push_back({"BatchMatMulV2", {kind + "2," + x, kind + y}, adjoints});
        cases.push_back({"SparseTensorDenseMatMul",
                         {"int64 [[0 1] [1 0] [1 1]]", kind + "3)",
                          a ? "int64 [3 2]" : "int64 [2 3]", kind + y},
                         {{"adjoint_a", a}, {"adjoint_b", b}}});
      }
      cases.push_back({"BatchMatMulV2", {"(2,1," + x, "(2," + y}, adjoints});
    }
  }
  const std::vector<std::vector<std::string>> sums = {
      {"ij,jk->ki", "(2,3)", "(3,4)"},
      {"ij,jk->ik", "c(2,3)", "c(3,2)"},
      {"i,j->ij", "(2)", "(3)"},
      {"ij,k->i", "(2,3)", "(2)"},
      {"...d,de->...e", "(2,2,3)", "(3,2)"},
      {"...ij,...jk->...ik", "(2,1,2,3)", "(2,3,2)"},
      {"a...b,b...->a...", "(2,1,3)", "(3,2,2)"},
      {"iij,j->i", "(2,2,3)", "(3)"},
      {"a...b,c->...c", "(2,2,3)", "(2)"},
      {",i->i", "()", "(2)"},
      {"ii->", "(3,3)"},
      {"ij->ji", "(2,3)"},
      {"i->ii", "(2)"},
      {"i...j->j...", "(2,3,2)"}};
  for (const auto& sum : sums) {
    cases.push_back({"Einsum", {sum.begin() + 1, sum.end()}, {{"equation", sum[0]}}});
  }
  return cases;
}

inline RuleCases SignalCases() {
  RuleCases cases;
  AddForEach(cases, {"FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D"}, {"", {"c(2,2,3)"}});
  const std::vector<std::pair<std::string, std::string>> lengths = {
      {"", "int32 [4]"}, {"", "int32 [3]"}, {"2D", "int32 [2 4]"}, {"3D", "int32 [2 3 3]"}};
  for (const auto& [axes, length] : lengths) {
    cases.push_back({"RFFT" + axes, {"(2,3,4)", length}, {{"Tcomplex", DType::kComplex128}}});
    cases.push_back({"IRFFT" + axes, {"c(2,3,3)", length}, {{"Treal", DType::kFloat64}}});
  }
  return cases;
}

inline RuleCases NetworkCases() {
  using internal::Attrs;
  using internal::Ints;
  const auto with = [](Attrs attrs, const Attrs& more) {
    for (const auto& [name, value] : more) attrs.Set(name, value);
    return attrs;
  };
  const Attrs same = {{"strides", Ints{1, 2, 2, 1}}, {"padding", "SAME"}};
  const Attrs valid = {{"strides", Ints{1, 1, 1, 1}}, {"padding", "VALID"}};
  const Attrs padded =
      with(same, {{"padding", "EXPLICIT"}, {"explicit_paddings", Ints{0, 0, 1, 0, 1, 1, 0, 0}}});
  const Attrs dilated = with(valid, {{"dilations", Ints{1, 2, 1, 1}}});
  const Attrs first = with(valid, {{"data_format", "NCHW"}});
  const Attrs volume = {{"strides", Ints{1, 1, 2, 1, 1}}, {"padding", "SAME"}};
  const Attrs window = {{"ksize", Ints{1, 2, 3, 1}}};
  const Attrs pool = with(same, window);
  const Attrs volume_pool = with(volume, {{"ksize", Ints{1, 2, 2, 1, 1}}});
  const std::string image = "float64(1,2,3,1) [1 2 3 6 5 4]";
  const std::string maxima = "float64(1,1,2,1) [6 5]";
  const std::string ksize = "int32 [1 2 3 1]";
  const std::string strides = "int32 [1 2 2 1]";
  RuleCases cases = {
      {"Conv2D", {"(1,3,3,4)", "(2,2,2,2)"}, valid},
      {"Conv2D", {"(0,3,3,1)", "(2,2,1,2)"}, valid},
      {"DepthwiseConv2dNative", {"(2,3,4,3)", "(2,3,3,1)"}, same},
      {"Conv3D", {"(1,2,3,2,2)", "(2,2,1,2,2)"}, volume},
      {"Conv2DBackpropInput", {"int32 [1 3 4 2]", "(2,3,2,3)", "(1,2,2,3)"}, same},
      {"Conv2DBackpropFilter", {"(1,3,4,2)", "int32 [2 3 2 3]", "(1,2,2,3)"}, same},
      {"DepthwiseConv2dNativeBackpropInput", {"int32 [1 3 4 2]", "(2,3,2,2)", "(1,2,2,4)"}, same},
      {"DepthwiseConv2dNativeBackpropFilter", {"(1,3,4,2)", "int32 [2 3 2 2]", "(1,2,2,4)"}, same},
      {"Conv3DBackpropInputV2", {"int32 [1 2 3 1 2]", "(2,2,1,2,1)", "(1,2,2,1,1)"}, volume},
      {"Conv3DBackpropFilterV2", {"(1,2,3,1,2)", "int32 [2 2 1 2 1]", "(1,2,2,1,1)"}, volume},

      {"MaxPool", {"(1,3,4,2)"}, with(padded, window)},
      {"MaxPoolV2", {"(1,3,4,2)", ksize, strides}, {{"padding", "SAME"}}},
      {"AvgPoolGrad", {"int32 [1 3 4 2]", "(1,2,2,2)"}, pool},
      {"AvgPool3DGrad", {"int32 [1 2 3 1 2]", "(1,2,2,1,2)"}, volume_pool},
      {"MaxPoolGrad", {image, maxima, "(1,1,2,1)"}, pool},
      {"MaxPoolGradGrad", {"(1,3,4,2)", "(1,2,2,2)", "(1,3,4,2)"}, pool},
      {"MaxPoolGradV2", {image, maxima, "(1,1,2,1)", ksize, strides}, {{"padding", "SAME"}}},
      {"MaxPoolGradGradV2",
       {"(1,3,4,1)", "(1,2,2,1)", "(1,3,4,1)", ksize, strides},
       {{"padding", "SAME"}}},
      {"MaxPool3DGrad",
       {"float64(1,1,3,1,1) [1 2 3]", "float64(1,1,2,1,1) [2 3]", "(1,1,2,1,1)"},
       volume_pool},
      {"MaxPool3DGradGrad",
       {"float64(1,1,3,1,1) [1 2 3]", "float64(1,1,2,1,1) [2 3]", "(1,1,3,1,1)"},
       volume_pool},

      {"LRN",
       {"f(1,2,2,5)"},
       {{"depth_radius", 1}, {"bias", 1.5F}, {"alpha", 0.5F}, {"beta", 0.75F}}},
      {"LRN", {"f(1,1,2,3)"}},
      {"FusedBatchNormV3",
       {"f(2,2,2,1,2)", "f(2)", "f(2)", "f(2)", "q(2)"},
       {{"data_format", "NCDHW"}}},
      {"ScaleAndTranslate",
       {"f(1,4,3,2)", "int32 [3 5]", "=float32 [0.7 1.5]", "=float32 [0.2 -0.5]"}},
      {"ScaleAndTranslateGrad",
       {"f(1,3,5,1)", "=f(1,4,3,1)", "=float32 [0.7 1.5]", "=float32 [0.2 -0.5]"},
       {{"kernel_type", "triangle"}}},
      {"ResizeNearestNeighbor", {"(1,2,3,2)", "int32 [5 2]"}},
      {"ResizeNearestNeighborGrad", {"f(1,5,2,2)", "int32 [2 3]"}},
      {"CropAndResize",
       {"f(2,3,4,2)", "float32 [[0.1 0.15 0.8 0.9] [0.9 -0.3 0.3 0.8]]", "int32 [1 1]",
        "int32 [2 3]"},
       {{"extrapolation_value", 1.0F}}},
      {"CropAndResize", {"f(1,3,4,1)", "float32 [[0.1 0.1 0.6 0.9]]", "int32 [0]", "int32 [1 2]"}},
      {"CropAndResize",
       {"f(1,3,4,1)", "=float32 [[0 0 1 1]]", "int32 [0]", "int32 [4 3]"},
       {{"method", "nearest"}}},
  };
  for (const Attrs& attrs : {same, valid, padded, dilated}) {
    AddForEach(cases, {"Conv2D", "DepthwiseConv2dNative"}, {"", {"(2,3,4,2)", "(2,3,2,2)"}, attrs});
  }
  AddForEach(cases, {"Conv2D", "DepthwiseConv2dNative"}, {"", {"(1,2,3,4)", "(2,3,2,2)"}, first});
  for (const Attrs& attrs :
       {pool, with(valid, window), with(first, {{"ksize", Ints{1, 1, 2, 2}}})}) {
    AddForEach(cases, {"AvgPool", "MaxPool"}, {"", {"(2,3,4,2)"}, attrs});
  }
  AddForEach(cases, {"AvgPool3D", "MaxPool3D"}, {"", {"(1,2,3,2,2)"}, volume_pool});
  for (const Attrs& attrs : {Attrs{}, Attrs{{"is_training", false}},
                             Attrs{{"exponential_avg_factor", 0.25F}, {"data_format", "NCHW"}}}) {
    AddForEach(cases, {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"},
               {"", {"f(2,2,3,2)", "f(2)", "f(2)", "f(2)", "q(2)"}, attrs});
  }
  for (const Attrs& attrs :
       {Attrs{}, Attrs{{"align_corners", true}}, Attrs{{"half_pixel_centers", true}}}) {
    AddForEach(cases, {"ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"},
               {"", {"f(1,3,5,2)", "int32 [7 2]"}, attrs});
    AddForEach(cases, {"ResizeBicubicGrad", "ResizeBilinearGrad"},
               {"", {"f(1,7,2,1)", "=f(1,3,5,1)"}, attrs});
  }
  return cases;
}

inline RuleCases AllRuleCases() {
  RuleCases all;
  for (const auto family :
       {ArrayCases, ElementwiseCases, NetworkCases, ProductCases, ReductionCases, SignalCases}) {
    for (RuleCase& row : family()) all.push_back(std::move(row));
  }
  return all;
}

}  // namespace tracefn::test

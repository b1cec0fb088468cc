// Small inputs on which one row, window or segment would take a kernel many minutes.
#include "tracefn/ops/registry.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tracer/call_scope.h"
#include "tracefn/tracer/errors.h"

namespace tracefn::internal {
namespace {

constexpr int kLong = 1 << 21;

Array Zeros(const Shape& shape, DType dtype = DType::kFloat32) {
  Array array(dtype, shape);
  std::memset(array.mutable_data(), 0, array.bytes());
  return array;
}

Attrs Sliding(int size) {
  return {{"ksize", Ints{1, 1, size, 1}}, {"strides", Ints(4, 1)}, {"padding", "SAME"}};
}

TEST(LongKernels, EndAtTheDeadline) {
  const Array row = Zeros({1, 1, kLong, 1});
  const Array pairs = Zeros({1, 1, kLong, 2});
  const Array ids = Zeros({kLong}, DType::kInt32);
  const Attrs window = Sliding(kLong);
  const Array text = MakeScalar(std::string(kLong, 'a'));
  Array texts(DType::kString, {20'000});
  std::ranges::fill(texts.mutable_elements<std::string>(), std::string(2000, 'a'));
  Array far(DType::kInt32, {kLong});
  std::ranges::fill(far.mutable_elements<int32_t>(), kLong - 1);
  Array splits = Zeros({kLong}, DType::kInt32);
  splits.mutable_elements<int32_t>().back() = 1;
  const struct {
    const char* op;
    std::vector<Array> inputs;
    Attrs attrs = {};
  } calls[] = {
      {"MaxPool", {row}, window},
      {"AvgPool", {Zeros(row.shape(), DType::kFloat64)}, window},
      {"MaxPoolGrad", {row, row, row}, window},
      {"LRN", {Zeros({1, 1, 1, kLong})}, {{"depth_radius", kLong}}},
      {"Conv2D", {row, Zeros({1, kLong, 1, 1})}, window},
      {"DepthwiseConv2dNative", {pairs, Zeros({1, kLong, 2, 1})}, window},
      {"Conv2DBackpropFilter", {row, Parse("int32 [1 2097152 1 1]"), row}, window},
      {"DepthwiseConv2dNativeBackpropFilter",
       {pairs, Parse("int32 [1 2097152 2 1]"), pairs},
       window},
      {"SparseSegmentSum", {Zeros({1, kLong}), ids, ids}},
      {"SparseSegmentSum", {Zeros({1, kLong}, DType::kFloat64), ids, ids}},
      {"NonMaxSuppression", {Zeros({kLong / 2, 4}), Zeros({kLong / 2}), MakeScalar(kLong)}},
      {"Substr", {text, far, ids}, {{"unit", "UTF8_CHAR"}}},
      {"StaticRegexReplace", {texts}, {{"pattern", "a*b|a"}, {"rewrite", ""}}},
      {"SparseCross",
       {text.View({1, 1}), Zeros({1, kLong}, DType::kInt64)},
       {{"N", 0},
        {"hashed_output", true},
        {"num_buckets", 10},
        {"hash_key", 1},
        {"sparse_types", std::vector<DType>()},
        {"dense_types", std::vector{DType::kString, DType::kInt64}},
        {"out_type", DType::kInt64},
        {"internal_type", DType::kInt64}}},
      {"StringNGrams",
       {text.View({1}), splits},
       {{"separator", ""},
        {"ngram_widths", Ints(100'000, 2)},
        {"left_pad", ""},
        {"right_pad", ""},
        {"pad_width", 0},
        {"preserve_short_sequences", false}}},
      {"StringFormat", {Zeros({16, kLong})}, {{"summarize", -1}}},
  };
  for (const auto& [op, inputs, attrs] : calls) {
    const CallScope scope({.timeout = std::chrono::milliseconds(100)});
    EXPECT_THROW(RunEager(*AllOps().Find(op), attrs, inputs).IgnoreError(), DeadlineExceededError)
        << op;
  }
}

TEST(LongKernels, ManyEmptyRowsTakeNoTime) {
  constexpr int64_t kMany = int64_t{1} << 40;
  const Array two = Parse("float32 [2]");
  const absl::StatusOr<Arrays> normalized = RunEager(
      *AllOps().Find("FusedBatchNormV3"), {{"data_format", "NCHW"}, {"is_training", false}},
      std::vector{Array(DType::kFloat32, {kMany, 1, 0, 1}), two, two, two, two});
  ASSERT_TRUE(normalized.ok()) << normalized.status();
  EXPECT_TRUE(Matches(normalized->at(1), two));

  const absl::StatusOr<Arrays> dense =
      RunEager(*AllOps().Find("SparseToDense"), {{"validate_indices", false}},
               std::vector{Array(DType::kInt64, {kMany, 0}), Array(DType::kInt64, {0}),
                           Parse("float32 3"), Parse("float32 0")});
  ASSERT_TRUE(dense.ok()) << dense.status();
  EXPECT_TRUE(Matches(dense->front(), Parse("float32 3")));
}

TEST(LongKernels, APoolCutsALongRowWithoutASeam) {
  constexpr int kWidth = 6000;
  constexpr int kWindow = 1001;
  Array ramp(DType::kFloat32, {1, 1, kWidth, 1});
  Array maxima(DType::kFloat32, {1, 1, kWidth, 1});
  for (int x = 0; x < kWidth; ++x) {
    ramp.mutable_elements<float>()[x] = static_cast<float>(x);
    maxima.mutable_elements<float>()[x] = static_cast<float>(std::min(x + kWindow / 2, kWidth - 1));
  }
  const absl::StatusOr<Arrays> pooled =
      RunEager(*AllOps().Find("MaxPool"), Sliding(kWindow), {&ramp, 1});
  ASSERT_TRUE(pooled.ok()) << pooled.status();
  EXPECT_TRUE(Matches(pooled->front(), maxima));
}

}  // namespace
}  // namespace tracefn::internal

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(CopyKernel, RunsOfAnInputAreViews) {
  const Array x = RandomArray(DType::kFloat32, {4, 1, 30}, 1);
  // Where in x the op's last output starts.
  const auto start = [&](const OpDef& op, const std::vector<Array>& inputs,
                         const Attrs& attrs = {}) {
    const Array result = RunEager(op, attrs, inputs).value().back();
    for (int64_t i = 0; i < x.size(); ++i) {
      if (result.data() == &x.elements<float>()[i]) return std::optional(i);
    }
    return std::optional<int64_t>();
  };
  EXPECT_EQ(start(kReshape, {x, Int32s({-1})}), 0);
  EXPECT_EQ(start(kTranspose, {x, Int32s({1, 0, 2})}), 0);
  EXPECT_EQ(start(kPack, {x}), 0);
  EXPECT_EQ(start(kPad, {x, Int64Pairs({0, 0, 0, 0, 0, 0})}), 0);
  EXPECT_EQ(start(kSlice, {x, Int32s({1, 0, 5}), Int32s({1, 1, 20})}), 35);
  EXPECT_EQ(start(kStridedSlice, {x, Int32s({1}), Int32s({3}), Int32s({1})}), 30);
  EXPECT_EQ(start(kSplit, {Int32(0), x}, {{"num_split", 2}}), 60);
  EXPECT_EQ(start(kUnpack, {x}, {{"num", 4}}), 90);
  EXPECT_EQ(start(kSplit, {Int32(2), x}, {{"num_split", 2}}), std::nullopt);
}

}  // namespace
}  // namespace tracefn::internal

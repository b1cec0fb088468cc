#include "tracefn/ops/product/packed_weights.h"

#include <gtest/gtest.h>

#include <thread>

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

PackedLayout LayoutFor(int64_t rows, MatrixStrides b = {40, 1}) {
  return Gemm({rows, 40, 40, {40, 1}, b, 40}, /*can_pack_b=*/true, 1).packed_layout();
}

TEST(PackedWeights, AreSharedAcrossBatchSizesAndViews) {
  const Array weights = RandomArray(DType::kFloat32, {40, 40}, 1);
  const auto packed = SharePackedWeights(weights, LayoutFor(1), {0});
  EXPECT_EQ(SharePackedWeights(weights, LayoutFor(500), {0}), packed);
  EXPECT_EQ(SharePackedWeights(weights.View({1, 40, 40}), LayoutFor(7), {0}), packed);
}

TEST(PackedWeights, DifferByLayoutAndOffset) {
  const Array weights = RandomArray(DType::kFloat32, {2, 40, 40}, 1);
  const auto packed = SharePackedWeights(weights, LayoutFor(1), {0});
  EXPECT_NE(SharePackedWeights(weights, LayoutFor(1, {1, 40}), {0}), packed);
  EXPECT_EQ(SharePackedWeights(weights, LayoutFor(1), {1600})->elements[0],
            weights.elements<float>()[1600]);
}

TEST(PackedWeights, AreNeverMistakenForLaterWeightsAtTheSameAddress) {
  std::shared_ptr<const PackedWeights> held;
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const Array weights = RandomArray(DType::kFloat32, {40, 40}, seed);
    const auto packed = SharePackedWeights(weights, LayoutFor(1), {0});
    EXPECT_EQ(packed->elements[0], weights.elements<float>()[0]);
    if (seed % 2 == 0) held = packed;
  }
}

TEST(PackedWeights, CanBeMadeAndDroppedByManyThreads) {
  const Array weights = RandomArray(DType::kFloat32, {40, 40}, 1);
  const auto churn = [&] {
    for (int i = 0; i < 500; ++i) {
      EXPECT_EQ(SharePackedWeights(weights, LayoutFor(1), {0})->elements[0],
                weights.elements<float>()[0]);
    }
  };
  std::thread other(churn);
  churn();
  other.join();
}

}  // namespace
}  // namespace tracefn::internal

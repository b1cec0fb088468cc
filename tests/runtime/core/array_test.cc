#include "tracefn/runtime/core/array.h"

#include <cmath>
#include <thread>

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

TEST(Array, ElementsAreAlignedAndDoNotMove) {
  for (const int64_t size : {1, 64, 65, 100'000}) {
    Array array(DType::kFloat32, {size});
    const void* data = array.data();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % kAlignment, 0);
    const Array moved = std::move(array);
    EXPECT_EQ(moved.data(), data);
  }
}

TEST(Array, AViewKeepsItsElementsAlive) {
  const Array view = Parse("string ['a', 'b', 'a string too long to be stored inline']")
                         .View({2}, 1)
                         .View({1, 1}, 1);
  const Array reuses_the_block = Parse("string ['x', 'y', 'z']");
  EXPECT_TRUE(Matches(view, Parse("string [['a string too long to be stored inline']]")));
}

TEST(Array, OwnedCopiesOnlyWhatIsBorrowed) {
  int32_t memory[] = {1, 2, 3};
  const Array view = Array::Borrow(DType::kInt32, {3}, memory).View({2}, 1);
  const Array owned = view.Owned();
  memory[1] = 7;
  EXPECT_TRUE(Matches(view, Parse("int32 [7, 3]")));
  EXPECT_TRUE(Matches(owned, Parse("int32 [2, 3]")));
  EXPECT_EQ(owned.Owned().data(), owned.data());
}

TEST(Array, MayBeReleasedOnAnotherThread) {
  std::vector<Array> arrays;
  std::thread([&] {
    for (int32_t i = 0; i < 1000; ++i) arrays.push_back(MakeScalar(i));
  }).join();
  EXPECT_TRUE(Matches(arrays[999], Parse("int32 999")));
  std::thread([&] { arrays.clear(); }).join();
}

TEST(Allocate, RefusesBeforeItAllocates) {
  const int64_t big = int64_t{1} << 40;
  EXPECT_TRUE(absl::IsResourceExhausted(Allocate(DType::kFloat32, {big, 1024}).status()));
  EXPECT_TRUE(FailsWith(Allocate(DType::kFloat32, {big, big}).status(), "too many elements"));
  EXPECT_TRUE(FailsWith(Allocate(DType::kFloat32, {big, 0, big}).status(), "too many elements"));
  EXPECT_TRUE(FailsWith(Allocate(DType::kFloat32, {2, -3}).status(), "-3 must be >= 0"));
  EXPECT_TRUE(FailsWith(Allocate(DType::kFloat32, Dims(255, 1)).status(), "255 dimensions"));
}

TEST(Dims, ArithmeticKeepsSymbolsAndSaturates) {
  const int64_t batch = SymbolNumber(0);
  EXPECT_EQ(MultiplyDims(1, batch), batch);
  EXPECT_EQ(MultiplyDims(batch, 0), 0);
  EXPECT_EQ(MultiplyDims(batch, 2), kUnknown);
  EXPECT_EQ(AddDims(batch, 0), batch);
  EXPECT_EQ(AddDims(INT64_MAX, 1), INT64_MAX);
  EXPECT_EQ(MultiplyDims(INT64_MAX, -2), kLowestKnown);
  EXPECT_EQ(ToString({batch, 3}), "[?,3]");
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = std::bit_cast<Half>(static_cast<uint16_t>(bits));
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(static_cast<float>(Half(value))));
    } else {
      ASSERT_EQ(std::bit_cast<uint16_t>(Half(value)), bits);
    }
  }
}

TEST(Half, RoundsToNearestEven) {
  EXPECT_EQ(Half(2049.0F), 2048.0F);
  EXPECT_EQ(Half(2051.0F), 2052.0F);
  EXPECT_EQ(Half(65519.0F), 65504.0F);
  EXPECT_EQ(Half(65520.0F), INFINITY);
  EXPECT_EQ(Half(0x1p-25F), 0.0F);
  EXPECT_EQ(Half(0x1.8p-24F), 0x1p-23F);
  EXPECT_EQ(BFloat16(257.0F), 256.0F);
  EXPECT_EQ(BFloat16(259.0F), 260.0F);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(std::bit_cast<float>(0x7f800001U)))));
}

}  // namespace
}  // namespace tracefn::internal

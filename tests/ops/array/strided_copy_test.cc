#include "tracefn/ops/array/strided_copy.h"

#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

// Runs the copy into `target`, on one thread and on two, and compares it with the plain loop.
void ExpectCopy(const Array& source, const Array& target, const CopyAxes& axes, int64_t from_offset,
                int64_t to_offset) {
  const DType dtype = source.dtype();
  Dims sizes;
  for (const CopyAxis& axis : axes) sizes.push_back(axis.size);
  Array expected = target.Clone();
  ForEachIndex(sizes, [&](const Dims& index) {
    int64_t from = from_offset;
    int64_t to = to_offset;
    for (size_t k = 0; k < axes.size(); ++k) {
      from += index[k] * axes[k].from_stride;
      to += index[k] * axes[k].to_stride;
    }
    CopyElements(dtype, Advance(dtype, source.data(), from), 1,
                 Advance(dtype, expected.mutable_data(), to));
  });
  for (const int threads : {1, 2}) {
    Array actual = target.Clone();
    StridedCopy(dtype, axes, from_offset, to_offset)
        .Run(source.data(), actual.mutable_data(), Parallel(threads));
    EXPECT_TRUE(Identical(actual, expected)) << ToString(sizes) << " on " << threads << " threads";
  }
}

// Reads in a random order of axes, some reversed, repeated or skipping, and writes with gaps.
void ExpectRandomCopy(Dice& dice, const Shape& shape) {
  CopyAxes axes(shape.rank());
  int64_t source_size = 1;
  int64_t from_offset = 0;
  for (const int64_t k : dice.RollPermutation(shape.rank())) {
    const int64_t step = std::array{1, 1, 1, 1, 0, -1, 2}[dice.Roll(0, 6)];
    axes[k] = {shape.dims()[k], step * source_size};
    if (step < 0 && axes[k].size > 0) from_offset += (axes[k].size - 1) * source_size;
    source_size *= std::max<int64_t>(1, axes[k].size * std::abs(step));
  }
  int64_t target_size = dice.Roll(0, 5) == 0 ? 2 : 1;
  for (int k = shape.rank() - 1; k >= 0; --k) {
    axes[k].to_stride = target_size;
    target_size *= shape[k] + (dice.Roll(0, 3) == 0 ? 1 : 0);
  }
  ExpectCopy(dice.RollArray({source_size}), dice.RollArray({target_size + 3}), axes, from_offset,
             3);
}

TEST(StridedCopy, MatchesThePlainLoop) {
  ForSeeds(600, [](Dice& dice) { ExpectRandomCopy(dice, dice.RollShape(dice.Roll(0, 5))); });
}

TEST(StridedCopy, MatchesThePlainLoopAcrossTiles) {
  ForSeeds(24, [](Dice& dice) {
    const int rows = dice.Roll(1, 3) == 1 ? dice.Roll(2, 5) : dice.Roll(60, 140);
    ExpectRandomCopy(dice, {2, rows, 10000 / rows});
  });
}

TEST(StridedCopy, CopiesAndFillsRunsOfEveryLength) {
  ForSeeds(6, [](Dice& dice) {
    const Array source = dice.RollArray({400});
    const Array target = dice.RollArray({400});
    for (int64_t length = 0; length <= 170; ++length) {
      ExpectCopy(source, target, {{2, 201, 199}, {length}}, 1, 2);
      ExpectCopy(source, target, {{2, 1, 199}, {length, 0}}, 1, 2);
    }
  });
}

TEST(StridedCopy, SharesOneLongRunAmongThreads) {
  const Array source = RandomArray(DType::kFloat64, {100'001}, 1);
  Array target(DType::kFloat64, source.shape());
  const CopyAxis axes[] = {{source.size()}};
  StridedCopy(source.dtype(), axes).Run(source.data(), target.mutable_data(), Parallel(2));
  EXPECT_TRUE(Identical(target, source));
}

TEST(StridedCopy, TransposesAroundEveryVectorAndTileSize) {
  const Array source = RandomArray(DType::kFloat32, {70 * 70}, 1);
  const Array target = RandomArray(DType::kFloat32, {70 * 71}, 2);
  ForEachSimdTarget([&] {
    for (const int64_t rows : {2, 3, 4, 5, 16, 65, 70}) {
      for (const int64_t columns : {3, 4, 7, 8, 9, 15, 16, 17, 35, 67}) {
        ExpectCopy(source, target, {{rows, 1, columns + 1}, {columns, rows, 1}}, 0, 0);
      }
    }
  });
}

TEST(StridedCopy, KnowsWhenAViewWouldDo) {
  const auto is_one_run = [](const Shape& shape, const Dims& permutation) {
    return StridedCopy::Transposing(DType::kFloat32, shape, permutation).is_one_run();
  };
  EXPECT_TRUE(is_one_run({}, {}));
  EXPECT_TRUE(is_one_run({2, 1, 3}, {1, 0, 2}));
  EXPECT_FALSE(is_one_run({2, 1, 3}, {2, 1, 0}));
  EXPECT_FALSE(StridedCopy::Filling(DType::kFloat32, 2).is_one_run());
}

}  // namespace
}  // namespace tracefn::internal

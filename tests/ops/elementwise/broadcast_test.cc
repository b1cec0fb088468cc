#include <gtest/gtest.h>

#include <random>

#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// The place in `operand` of the output's element `index`.
int64_t SourceOf(int64_t index, const Shape& output, const Shape& operand) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int back = 1; back <= operand.rank(); ++back) {
    const int64_t size = operand[operand.rank() - back];
    source += index % output[output.rank() - back] % size * stride;
    index /= output[output.rank() - back];
    stride *= size;
  }
  return source;
}

template <typename T>
void ExpectSub(const Shape& a, const Shape& b) {
  SCOPED_TRACE(fmt::format("{} - {}", a, b));
  const Array x = RandomArray(kDTypeOf<T>, a, 1, -100, 100);
  const Array y = RandomArray(kDTypeOf<T>, b, 2, -100, 100);
  const Shape shape = *BroadcastShapes(a, b);
  Array expected(kDTypeOf<T>, shape);
  for (int64_t i = 0; i < expected.size(); ++i) {
    expected.mutable_elements<T>()[i] = static_cast<T>(x.elements<T>()[SourceOf(i, shape, a)] -
                                                       y.elements<T>()[SourceOf(i, shape, b)]);
  }
  ExpectOp("Sub", {}, {x, y}, {expected});
}

Shape RandomOperandOf(const Shape& shape, std::mt19937& random) {
  Dims dims(shape.dims().begin() + (random() % 3 == 0 ? 1 : 0), shape.dims().end());
  for (int64_t& dim : dims) dim = random() % 3 == 0 ? 1 : dim;
  return dims;
}

Shape RandomShape(std::mt19937& random) {
  Dims dims(1 + random() % 4);
  for (int64_t& dim : dims) dim = 1 + static_cast<int64_t>(random() % 5);
  dims[random() % dims.size()] = 1 + static_cast<int64_t>(random() % 150);
  return dims;
}

TEST(Broadcast, RandomShapes) {
  std::mt19937 random(1);
  ForEachSimdTarget([&] {
    for (int round = 0; round < 30; ++round) {
      const Shape shape = RandomShape(random);
      const Shape a = RandomOperandOf(shape, random);
      const Shape b = RandomOperandOf(shape, random);
      ExpectSub<float>(a, b);
      if (round % 3 == 0) ExpectSub<int8_t>(a, b);
      if (round % 3 == 1) ExpectSub<double>(a, b);
      if (round % 3 == 2) ExpectSub<Half>(a, b);
    }
  });
}

TEST(Broadcast, ShapesLargeEnoughForTwoThreads) {
  ExpectSub<float>({150001}, {});
  ExpectSub<float>({3, 50001}, {3, 1});
  ExpectSub<float>({5, 7, 9, 601}, {5, 1, 9, 1});
  ExpectSub<float>({50001, 3}, {3});
  ExpectSub<float>({7, 1, 5}, {7, 4001, 1});
}

TEST(Broadcast, ThreeOperands) {
  std::mt19937 random(2);
  ForEachSimdTarget([&] {
    for (int round = 0; round < 20; ++round) {
      const Shape full = RandomShape(random);
      const Array c = RandomArray(DType::kBool, RandomOperandOf(full, random), 1);
      const Array t = RandomArray(DType::kFloat32, RandomOperandOf(full, random), 2);
      const Array e = RandomArray(DType::kFloat32, RandomOperandOf(full, random), 3);
      const Shape shape = *BroadcastShapes(*BroadcastShapes(c.shape(), t.shape()), e.shape());
      Array expected(DType::kFloat32, shape);
      for (int64_t i = 0; i < expected.size(); ++i) {
        const Array& chosen = c.elements<bool>()[SourceOf(i, shape, c.shape())] ? t : e;
        expected.mutable_elements<float>()[i] =
            chosen.elements<float>()[SourceOf(i, shape, chosen.shape())];
      }
      ExpectOp("SelectV2", {}, {c, t, e}, {expected});
    }
  });
}

TEST(Broadcast, EmptyAndIncompatibleShapes) {
  ExpectCases({
      {"Mul", {"float32(0,3) []", "float32 [1, 2, 3]"}, Gives({"float32(0,3) []"})},
      {"Mul", {"float32(2,1) [1 2]", "float32(0) []"}, Gives({"float32(2,0) []"})},
      {"Mul", {"float32(0) []", "float32 [1, 2]"}, Fails("[0] vs. [2]")},
      {"AddV2", {"float32 [1, 2]", "float32 [1, 2, 3]"}, Fails("Incompatible shapes: [2] vs. [3]")},
  });
}

}  // namespace
}  // namespace tracefn::internal

// Plain loops and random operands for the tests of the array ops.
#pragma once

#include <functional>
#include <optional>
#include <random>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {

// Calls `visit` with each index of `shape`, in row-major order.
inline void ForEachIndex(const Shape& shape, const std::function<void(const Dims&)>& visit) {
  Dims index(shape.rank(), 0);
  for (int64_t left = shape.num_elements(); left > 0; --left) {
    visit(index);
    for (int k = shape.rank() - 1; k >= 0 && ++index[k] == shape[k]; --k) index[k] = 0;
  }
}

inline int64_t Position(const Shape& shape, const Dims& index) {
  int64_t position = 0;
  for (int k = 0; k < shape.rank(); ++k) position = position * shape[k] + index[k];
  return position;
}

// An array of `shape` whose every element is the one of `input` that `source` names, or else zero.
inline Array Rearranged(const Array& input, const Shape& shape,
                        const std::function<std::optional<Dims>(Dims)>& source) {
  const DType dtype = input.dtype();
  Array result(dtype, shape);
  if (dtype != DType::kString) std::memset(result.mutable_data(), 0, result.bytes());
  ForEachIndex(shape, [&](const Dims& index) {
    if (const std::optional<Dims> from = source(index)) {
      CopyElements(dtype, Advance(dtype, input.data(), Position(input.shape(), *from)), 1,
                   Advance(dtype, result.mutable_data(), Position(shape, index)));
    }
  });
  return result;
}

inline Array Int32(int64_t value) { return MakeScalar(static_cast<int32_t>(value)); }
inline Array Int32s(const Dims& values) {
  return MakeIndexArray(DType::kInt32, {std::ssize(values)}, values);
}
inline Array Int64Pairs(const Dims& values) {
  return MakeIndexArray(DType::kInt64, {std::ssize(values) / 2, 2}, values);
}

// One dtype of each element size, and strings.
inline constexpr DType kDTypesBySize[] = {DType::kUInt8, DType::kInt16,      DType::kFloat32,
                                          DType::kInt64, DType::kComplex128, DType::kString};

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed), dtype_(kDTypesBySize[seed % 6]) {}

  // In [low, high].
  int Roll(int64_t low, int64_t high) {
    return static_cast<int>(low + static_cast<int64_t>(engine_() % (high - low + 1)));
  }

  // Now and then a dimension is zero, if `smallest` allows that.
  Shape RollShape(int rank, int smallest = 0) {
    Dims dims(rank);
    for (int64_t& dim : dims) dim = Roll(0, 15) == 0 ? smallest : Roll(1, 5);
    return dims;
  }

  Dims RollPermutation(int rank) {
    Dims axes;
    for (int axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + Roll(0, axis), axis);
    return axes;
  }

  // Of the dtype that the seed chose.
  Array RollArray(const Shape& shape) {
    Array array(dtype_, shape);
    if (dtype_ == DType::kString) {
      for (std::string& text : array.mutable_elements<std::string>()) {
        text = std::string(Roll(0, 20), '-') + std::to_string(engine_());
      }
    } else {
      // Bytes below 64 spell no NaN.
      auto* bytes = static_cast<uint8_t*>(array.mutable_data());
      for (size_t i = 0; i < array.bytes(); ++i) bytes[i] = engine_() % 64;
    }
    return array;
  }

 private:
  std::mt19937 engine_;
  DType dtype_;
};

// Runs `test` with each seed below `count`, until one fails.
inline void ForSeeds(uint32_t count, const std::function<void(Dice&)>& test) {
  for (uint32_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Dice dice(seed);
    test(dice);
  }
}

}  // namespace tracefn::internal

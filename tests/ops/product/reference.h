// Einsum by its definition, against which all products are checked.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "tracefn/runtime/core/visit.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {

// Integers from 0 to 2, so that short sums of their products are exact in every dtype.
inline Array SmallIntegers(DType dtype, const Shape& shape, std::minstd_rand& random) {
  Array array(dtype, shape);
  Visit<kRealTypes>(dtype, [&]<typename T>() {
    for (T& element : array.mutable_elements<T>()) element = static_cast<T>(random() % 3);
  });
  return array;
}

using LetterValues = std::map<char, int64_t>;

inline Shape ShapeOfLetters(const std::string& letters, const LetterValues& sizes) {
  Dims dims;
  for (const char letter : letters) dims.push_back(sizes.at(letter));
  return dims;
}

// An axis of size 1 is broadcast.
inline int64_t OffsetAt(const Array& array, const std::string& letters, const LetterValues& index) {
  int64_t offset = 0;
  for (int axis = 0; axis < array.shape().rank(); ++axis) {
    offset = offset * array.shape()[axis] + index.at(letters[axis]) % array.shape()[axis];
  }
  return offset;
}

// Subscripts have a letter for each axis. `sizes` has just the letters that the inputs use.
inline Array ReferenceEinsum(const std::vector<Array>& inputs,
                             const std::vector<std::string>& subscripts, const std::string& output,
                             const LetterValues& sizes) {
  Array result(inputs[0].dtype(), ShapeOfLetters(output, sizes));
  int64_t terms = 1;
  for (const auto& [letter, size] : sizes) terms *= size;
  Visit<kRealTypes>(result.dtype(), [&]<typename T>() {
    std::vector<double> sums(result.size());
    LetterValues index;
    for (int64_t term = 0; term < terms; ++term) {
      int64_t rest = term;
      for (const auto& [letter, size] : sizes)
        index[letter] = std::exchange(rest, rest / size) % size;
      double product = 1;
      for (size_t i = 0; i < inputs.size(); ++i) {
        product *=
            static_cast<double>(inputs[i].elements<T>()[OffsetAt(inputs[i], subscripts[i], index)]);
      }
      sums[OffsetAt(result, output, index)] += product;
    }
    for (size_t i = 0; i < sums.size(); ++i) {
      result.mutable_elements<T>()[i] = static_cast<T>(static_cast<int64_t>(sums[i]));
    }
  });
  return result;
}

}  // namespace tracefn::internal

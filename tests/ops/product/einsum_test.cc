#include <gtest/gtest.h>

#include <algorithm>

#include "tracefn/tests/ops/product/reference.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

OpCase Einsum(std::string equation, std::vector<std::string> inputs, Outcome outcome) {
  return {"Einsum", std::move(inputs), std::move(outcome), {{"equation", std::move(equation)}}};
}

TEST(Einsum, Cases) {
  const std::string square = "int32 [[1, 2], [3, 4]]";
  const std::string pair = "int32 [5, 6]";
  ExpectCases({
      Einsum("->", {"int32 3"}, Gives({"int32 3"})),
      Einsum(",->", {"int32 3", "int32 4"}, Gives({"int32 12"})),
      Einsum("ii->", {square}, Gives({"int32 5"})),
      Einsum("ii->i", {square}, Gives({"int32 [1, 4]"})),
      Einsum("i->ii", {pair}, Gives({"int32 [[5, 0], [0, 6]]"})),
      Einsum("i...->...i", {square}, Gives({"int32 [[1, 3], [2, 4]]"})),
      Einsum("...i->i", {pair}, Gives({pair})),
      Einsum("i->...i", {pair}, Gives({pair})),
      Einsum("...i,...i->...", {square, pair}, Gives({"int32 [17, 39]"})),
      Einsum("...i,i...->...", {"int32 [[5, 6]]", square}, Gives({"int32 [23, 34]"})),
      Einsum("...,...->...", {"int32 [[1], [2]]", pair}, Gives({"int32 [[5, 6], [10, 12]]"})),
      Einsum("ij,j->i", {"float32(2,0) []", "float32(0) []"}, Gives({"float32 [0, 0]"})),
      Einsum("i,i->ii", {pair, pair}, Gives({"int32 [[25, 0], [0, 36]]"})),
      Einsum("i,j->i", {"float32 [inf]", "float32 [0, 1]"}, Gives({"float32 [inf]"})),
  });
}

TEST(Einsum, RefusesABadEquationOrShape) {
  const std::string square = "int32 [[1, 2], [3, 4]]";
  const std::string triple = "int32 [1, 2, 3]";
  ExpectCases({
      Einsum("ij", {square}, Fails("exactly one '->', in the equation 'ij'")),
      Einsum("ij->i->", {square}, Fails("exactly one '->'")),
      Einsum("i,i,i->i", {triple, triple, triple}, Fails("1 or 2 input subscripts but got 3")),
      Einsum("i,i->", {triple}, Fails("Expected 2 inputs but got 1")),
      Einsum("i->j", {triple}, Fails("label 'j', which no input has")),
      Einsum("i.->i", {square}, Fails("at most one ellipsis")),
      Einsum("...i...->i", {square}, Fails("at most one ellipsis")),
      Einsum("ij->i", {triple}, Fails("rank 2 but its shape is [3]")),
      Einsum("i...j->i", {triple}, Fails("rank at least 2")),
      Einsum("...i->i", {square}, Fails("no ellipsis (...) was found in the output")),
      Einsum("ij,j->i", {square, triple}, Fails("Expected dimension 2 at axis 0")),
      Einsum("i,i->i", {"int32 [1]", triple}, Fails("but got dimension 3")),
      Einsum("...,...->...", {square, triple}, Fails("[2,2] vs. [3]")),
      Einsum("i->" + std::string(300, 'i'), {triple}, Fails("300 characters")),
  });
}

void ExpectAsDefined(DType dtype, const std::vector<std::string>& subscripts,
                     const std::string& output, const LetterValues& sizes,
                     std::minstd_rand& random) {
  std::vector<Array> inputs;
  std::string equation;
  for (const std::string& subscript : subscripts) {
    equation += (inputs.empty() ? "" : ",") + subscript;
    inputs.push_back(SmallIntegers(dtype, ShapeOfLetters(subscript, sizes), random));
  }
  equation += "->" + output;
  SCOPED_TRACE(equation);
  ExpectOp("Einsum", {{"equation", equation}}, inputs,
           {ReferenceEinsum(inputs, subscripts, output, sizes)});
}

TEST(Einsum, MatchesTheDefinitionForTheEquationsOfAttention) {
  const LetterValues sizes = {{'a', 2}, {'b', 7}, {'c', 3}, {'d', 9}, {'e', 18}};
  std::minstd_rand random(1);
  ExpectAsDefined(DType::kFloat32, {"abc", "cde"}, "abde", sizes, random);
  ExpectAsDefined(DType::kFloat32, {"aecd", "abcd"}, "acbe", sizes, random);
  ExpectAsDefined(DType::kFloat32, {"acbe", "aecd"}, "abcd", sizes, random);
  ExpectAsDefined(DType::kFloat32, {"abcd", "cde"}, "abe", sizes, random);
}

TEST(Einsum, MatchesTheDefinitionForRandomEquations) {
  std::minstd_rand random(2);
  for (int round = 0; round < 300; ++round) {
    LetterValues sizes;
    std::vector<std::string> subscripts(round % 5 == 0 ? 1 : 2);
    for (std::string& subscript : subscripts) {
      for (size_t rank = random() % 5; subscript.size() < rank;) {
        subscript += static_cast<char>('a' + random() % 5);
        sizes.try_emplace(subscript.back(), 1 + random() % 5);
      }
    }
    std::string output;
    for (const auto& [letter, size] : sizes) {
      if (random() % 4 != 0) output.append(random() % 12 == 0 ? 2 : 1, letter);
    }
    std::shuffle(output.begin(), output.end(), random);
    ExpectAsDefined(round % 4 == 0 ? DType::kInt64 : DType::kFloat32, subscripts, output, sizes,
                    random);
  }
}

}  // namespace
}  // namespace tracefn::internal

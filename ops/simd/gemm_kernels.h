// The float32 kernels of matrix products. They see pointers and strides; ops/product/gemm.h decides
// how to block, pack and share out the work. None touches memory outside its operands.
#pragma once

#include <array>
#include <cstdint>

namespace tracefn::internal {

// Element (i, j) of a matrix lies `i * row + j * column` elements behind the first.
struct MatrixStrides {
  int64_t row = 0;
  int64_t column = 0;

  int64_t Offset(int64_t i, int64_t j) const { return i * row + j * column; }
  MatrixStrides Transposed() const { return {column, row}; }
  bool operator==(const MatrixStrides&) const = default;
};

// Each gives the bits that the elementwise op of that name does, or the formula beside it.
enum class EpilogueOp : uint8_t {
  kAdd,
  kMul,
  kRelu,
  kRelu6,
  kLeakyRelu,
  kTanh,
  kSigmoid,
  kSwish,      // x * sigmoid(x)
  kHardSwish,  // x * (relu6(x + 3) * alpha)
  kPRelu,      // x > 0 ? x : x * operand
};

constexpr bool TakesOperand(EpilogueOp op) {
  return op == EpilogueOp::kAdd || op == EpilogueOp::kMul || op == EpilogueOp::kPRelu;
}

struct EpilogueStep {
  EpilogueOp op = EpilogueOp::kAdd;
  float alpha = 0;  // of kLeakyRelu and kHardSwish
  // Of the operand, along the product's axes: 0 where it is broadcast. `column` is 0 or 1.
  MatrixStrides strides = {};
};

inline constexpr int kMaxEpilogueSteps = 4;

// What happens to each element of a product before it leaves the first-level cache.
struct Epilogue {
  int size = 0;
  std::array<EpilogueStep, kMaxEpilogueSteps> steps = {};
};

// By step; null for one that takes no operand.
using EpilogueOperands = std::array<const float*, kMaxEpilogueSteps>;

// A rectangle of a product. `row` and `column` place it, and so find its epilogue's operands.
struct GemmOutput {
  float* c = nullptr;  // the rectangle's first element
  int64_t row_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row = 0;
  int64_t column = 0;
  const Epilogue* epilogue = nullptr;
  const EpilogueOperands* operands = nullptr;
};

// B as `multiply` reads it: cut into panels of GemmKernels::panel_columns columns, with the columns
// that are left in a tail. The rows of the tail must be readable up to a whole number of vectors.
struct GemmPanels {
  const float* first = nullptr;
  int64_t row_stride = 0;
  int64_t panel_stride = 0;
  const float* tail = nullptr;
  int64_t tail_row_stride = 0;
};

inline constexpr int kGemmTileRows = 6;
inline constexpr int kGemmMaxPackedDepth = 1024;

struct GemmBlock {
  int64_t depth = 0;  // not 0
  const float* a = nullptr;
  MatrixStrides a_strides;
  GemmPanels b;
  GemmOutput output;
  bool accumulate = false;  // whether to add what the output holds, ahead of the epilogue
  // Leave to skip the rows of B that meet a zero of A. For a single, contiguous row of A that is at
  // most kGemmMaxPackedDepth long, and a B that is packed and finite.
  bool skip_zeros = false;
  bool backward = false;  // whether to take the panels of B from last to first
  // Memory to bring into the cache meanwhile, such as the next block of B.
  const float* upcoming = nullptr;
  int64_t upcoming_size = 0;
};

struct GemmKernels {
  int lanes;
  int panel_columns;
  // Floats in a block of B: a quarter of the second-level cache that such CPUs have at least, since
  // the next block and A arrive beside it.
  int64_t block_size;
  double flops_per_nano;  // roughly

  // Sums each element in the order of depth, so its bits do not depend on where a block is cut.
  void (*multiply)(const GemmBlock& block);

  // The same for a handful of elements, with nothing to set up. B is read as it lies.
  void (*multiply_small)(const float* a, MatrixStrides a_strides, const float* b,
                         MatrixStrides b_strides, int64_t depth, const GemmOutput& output);

  // results[i] = the dot product of `vector` and row i of `matrix`.
  void (*dots)(const float* vector, const float* matrix, int64_t row_stride, int64_t rows,
               int64_t depth, float* results);

  // Applies the epilogue in place.
  void (*finish)(const GemmOutput& output);

  // Copies a matrix that has a stride of 1 into panels, one behind the other and then the tail.
  // That fills `rows * PaddedColumns(columns)` elements.
  void (*pack)(const float* from, MatrixStrides strides, int64_t rows, int64_t columns, float* to);

  // For packed elements, which are a whole number of vectors.
  bool (*all_finite)(const float* packed, int64_t size);

  int64_t PaddedColumns(int64_t columns) const { return (columns + lanes - 1) & -int64_t{lanes}; }

  // Describes what `pack` wrote.
  GemmPanels PackedPanels(const float* packed, int64_t rows, int64_t columns) const {
    const int64_t tail_columns = columns & (panel_columns - 1);
    return {packed, panel_columns, rows * panel_columns, packed + rows * (columns - tail_columns),
            PaddedColumns(tail_columns)};
  }
};

const GemmKernels& ActiveGemmKernels();

}  // namespace tracefn::internal

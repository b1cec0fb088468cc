// The driver of one float32 matrix product: it picks the kernel, blocks for the caches, packs and
// shares out the work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tracefn/ops/simd/gemm_kernels.h"
#include "tracefn/runtime/core/parallel.h"

namespace tracefn::internal {

struct SparseGemmKernels;

// C = epilogue(A B), where A is rows x depth and B is depth x columns. Only `depth` may be 0. Along
// one of its axes each operand has a stride of 1 or a single element.
struct GemmProblem {
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  MatrixStrides a;
  MatrixStrides b;
  int64_t c_row_stride = 0;
  Epilogue epilogue = {};
};

struct GemmOperands {
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  EpilogueOperands epilogue = {};
  bool b_is_finite = false;  // if that is known, a zero in A may spare reading a row of B
};

// How a constant B is packed. It does not depend on A.
struct PackedLayout {
  const GemmKernels* kernels = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  MatrixStrides source;

  int64_t size() const { return depth * kernels->PaddedColumns(columns); }
  void Pack(const float* b, float* packed) const;
  bool operator==(const PackedLayout&) const = default;
};

// Immutable. The result does not depend on the number of threads.
class Gemm {
 public:
  // `can_pack_b` offers to pack B ahead of all runs.
  Gemm(const GemmProblem& problem, bool can_pack_b, int threads);

  // Whether the offer is taken. Run's `b` must then have packed_layout().
  bool takes_packed_b() const { return method_ == Method::kPackedAhead; }
  PackedLayout packed_layout() const { return {kernels_, p_.depth, p_.columns, p_.b}; }

  // The same with the rows of C further apart, if they are `columns` long and have no gaps so far.
  std::optional<Gemm> WithSpacedRows(int64_t columns, int64_t row_stride) const;

  // A rough time on one core.
  static double Nanos(const GemmProblem& problem);
  // A multiple of kAlignment.
  size_t scratch_bytes() const;

  void Run(const GemmOperands& operands, std::byte* scratch, Parallel parallel) const {
    if (method_ != Method::kSmall) return RunTasks(operands, scratch, parallel);
    kernels_->multiply_small(operands.a, p_.a, operands.b, p_.b, p_.depth,
                             OutputOf(operands, {0, p_.rows}, {0, p_.columns}));
  }

 private:
  enum class Method : uint8_t {
    kSmall,          // a few scalars
    kDots,           // few rows, and a B whose columns are contiguous
    kInPlace,        // register tiles that read B where it lies
    kPackedByBlock,  // register tiles, with each block of B packed into scratch
    kPackedAhead,    // register tiles on a constant B
  };

  struct Range {
    int64_t begin;
    int64_t size;
    int64_t end() const { return begin + size; }
  };

  void TransposeProblem();
  Method ChooseMethod(bool can_pack_b) const;
  void ChooseBlocks();
  void ChooseTasks(int threads);

  void RunTasks(GemmOperands operands, std::byte* scratch, Parallel parallel) const;
  void CopyA(const float* a, float* copy, Parallel parallel) const;
  void RunDots(const GemmOperands& operands, Range columns) const;
  void RunTiles(const GemmOperands& operands, Range rows, Range columns, float* scratch) const;
  int64_t RunSparse(const GemmOperands& operands, Range rows, Range columns, float* scratch) const;
  GemmPanels PanelsOf(const float* b, Range depth, Range columns, float* scratch) const;
  const float* PackedBlock(const float* b, Range depth, int64_t column) const;

  GemmOutput OutputOf(const GemmOperands& operands, Range rows, Range columns) const {
    return {.c = operands.c + rows.begin * p_.c_row_stride + columns.begin,
            .row_stride = p_.c_row_stride,
            .rows = rows.size,
            .columns = columns.size,
            .row = rows.begin,
            .column = columns.begin,
            .epilogue = &p_.epilogue,
            .operands = &operands.epilogue};
  }

  const GemmKernels* kernels_;
  const SparseGemmKernels* sparse_ = nullptr;  // if an A with many zeros would gain by them
  GemmProblem p_;
  Method method_ = Method::kSmall;
  bool transposed_ = false;  // p_ is the transpose of the caller's problem: A and B trade places
  int threads_ = 1;
  int64_t block_depth_ = 0;
  int64_t block_columns_ = 0;
  int64_t task_rows_ = 0;
  int64_t task_columns_ = 0;
  int64_t row_tasks_ = 1;
  int64_t column_tasks_ = 1;
  // The parts of the scratch memory, in floats: A with contiguous rows, then each worker's B or
  // sums.
  int64_t a_copy_size_ = 0;
  int64_t b_copy_size_ = 0;
};

}  // namespace tracefn::internal

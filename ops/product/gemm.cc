#include "tracefn/ops/product/gemm.h"

#include <algorithm>
#include <utility>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/simd/gemm_sparse.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"

namespace tracefn::internal {
namespace {

// Sizes are in floats.
constexpr int64_t kLineSize = kAlignment / sizeof(float);
constexpr int64_t kFitsFirstCache = 8 << 10;
// Smaller weights stay in the second-level cache, where skipping rows gains less than it costs.
constexpr int64_t kLeastSizeToSkipZeros = 128 << 10;

// Deep blocks spare passes over C. Those that are packed in each run are wide instead, so that
// packing reads long runs of B.
constexpr int64_t kDepthPackedAhead = kGemmMaxPackedDepth;
constexpr int64_t kDepthPackedByBlock = 256;
// A large B that is read in place is swept a few rows at a time: prefetchers follow that many.
constexpr int64_t kDepthInPlace = 16;

constexpr int64_t kMostSmallTerms = 32;
constexpr int64_t kMostSmallResults = 12;
constexpr int64_t kMostRowsForDots = 4;
constexpr int64_t kLeastDepthForDots = 8;
constexpr int64_t kMostRowsInPlace = 2 * kGemmTileRows;
// With fewer, bringing a piece of B into the first-level cache costs what skipping zeros gains.
constexpr int64_t kLeastSparseRows = 12;
constexpr int64_t kLeastSparseDepth = 64;

// A long product has several tasks a thread, so that one that starts late does not hold it up.
constexpr double kNanosPerTask = 50'000;
constexpr int kMostTasksPerThread = 4;
// In a shorter product, passing A and C between cores can cost more than a second core gains.
constexpr double kMostNanosToCutByRows = 30'000;

constexpr Epilogue kNoEpilogue;

// The size of equal parts of at most `limit`.
int64_t EvenPart(int64_t size, int64_t limit) {
  return size <= limit ? size : DivideUp(size, DivideUp(size, limit));
}

double Terms(const GemmProblem& p) {
  return static_cast<double>(p.rows) * static_cast<double>(p.depth) *
         static_cast<double>(p.columns);
}

// An axis with a single element may be said to be contiguous.
MatrixStrides Normalized(MatrixStrides strides, int64_t rows, int64_t columns) {
  return {rows == 1 ? 1 : strides.row, columns == 1 ? 1 : strides.column};
}

// Alternates for each B, on each thread. A sweep that starts where the last one ended finds that
// end still in the cache. Two that share a bit only lose that gain.
bool SweepsBackward(const float* b) {
  constinit thread_local uint64_t directions = 0;
  const uint64_t bit = uint64_t{1} << (reinterpret_cast<uintptr_t>(b) * 0x9E3779B97F4A7C15 >> 58);
  directions ^= bit;
  return (directions & bit) != 0;
}

}  // namespace

// Blocks of rows lie one behind the other, each as the kernels pack it.
void PackedLayout::Pack(const float* b, float* packed) const {
  const int64_t block_depth = EvenPart(depth, kDepthPackedAhead);
  for (int64_t k = 0; k < depth; k += block_depth) {
    kernels->pack(b + k * source.row, source, std::min(block_depth, depth - k), columns,
                  packed + k * kernels->PaddedColumns(columns));
  }
}

Gemm::Gemm(const GemmProblem& problem, bool can_pack_b, int threads)
    : kernels_(&ActiveGemmKernels()), p_(problem) {
  if (p_.depth == 0) return;
  if (Terms(p_) <= kMostSmallTerms && p_.rows * p_.columns <= kMostSmallResults) return;
  p_.a = Normalized(p_.a, p_.rows, p_.depth);
  p_.b = Normalized(p_.b, p_.depth, p_.columns);
  // Vectors run along the rows of C, so a single column is computed as a single row.
  if (p_.columns == 1 && (p_.c_row_stride == 1 || p_.rows == 1)) TransposeProblem();
  method_ = ChooseMethod(can_pack_b && !transposed_);
  ChooseBlocks();
  ChooseTasks(threads);
}

std::optional<Gemm> Gemm::WithSpacedRows(int64_t columns, int64_t row_stride) const {
  if (transposed_ || p_.columns != columns || p_.c_row_stride != columns) return std::nullopt;
  Gemm spaced = *this;
  spaced.p_.c_row_stride = row_stride;
  return spaced;
}

double Gemm::Nanos(const GemmProblem& p) {
  constexpr double kCallNanos = 10;
  constexpr double kNanosPerElement = 0.04;  // to move it through the caches
  const auto elements =
      static_cast<double>(p.depth * (p.rows + p.columns)) + static_cast<double>(p.rows * p.columns);
  return kCallNanos + 2 * Terms(p) / ActiveGemmKernels().flops_per_nano +
         kNanosPerElement * elements;
}

size_t Gemm::scratch_bytes() const {
  return static_cast<size_t>(a_copy_size_ + threads_ * b_copy_size_) * sizeof(float);
}

void Gemm::TransposeProblem() {
  transposed_ = true;
  std::swap(p_.rows, p_.columns);
  p_.a = std::exchange(p_.b, p_.a.Transposed()).Transposed();
  for (EpilogueStep& step : p_.epilogue.steps) step.strides = step.strides.Transposed();
}

Gemm::Method Gemm::ChooseMethod(bool can_pack_b) const {
  if (can_pack_b) return Method::kPackedAhead;
  if (p_.rows <= kMostRowsForDots && p_.depth >= kLeastDepthForDots && p_.a.column == 1 &&
      p_.b.row == 1) {
    return Method::kDots;
  }
  const bool stays_in_cache = p_.depth * p_.b.row <= kFitsFirstCache;
  return p_.b.column == 1 && (p_.rows <= kMostRowsInPlace || stays_in_cache)
             ? Method::kInPlace
             : Method::kPackedByBlock;
}

void Gemm::ChooseBlocks() {
  const int64_t panel = kernels_->panel_columns;
  const int64_t block_size = kernels_->block_size;
  const auto columns_in = [&](int64_t size) {
    return std::max(panel, (size / block_depth_) & -panel);
  };
  switch (method_) {
    case Method::kSmall:
      return;
    case Method::kDots:
      block_depth_ = p_.depth;
      block_columns_ = p_.rows == 1 ? p_.columns : std::max<int64_t>(4, kFitsFirstCache / p_.depth);
      return;
    case Method::kInPlace: {
      const bool swept = p_.b.row > panel && p_.depth * p_.b.row > kFitsFirstCache;
      block_depth_ = EvenPart(p_.depth, swept ? kDepthInPlace : kDepthPackedByBlock);
      block_columns_ = swept ? columns_in(2 * kFitsFirstCache) : p_.columns;
      if (p_.columns != kernels_->PaddedColumns(p_.columns)) b_copy_size_ = block_depth_ * panel;
      break;
    }
    case Method::kPackedByBlock:
      block_depth_ = EvenPart(p_.depth, kDepthPackedByBlock);
      block_columns_ = columns_in(p_.rows <= kMostRowsInPlace ? kFitsFirstCache / 2 : block_size);
      b_copy_size_ = block_depth_ * std::min(block_columns_, kernels_->PaddedColumns(p_.columns));
      break;
    case Method::kPackedAhead:
      block_depth_ = EvenPart(p_.depth, kDepthPackedAhead);
      if (p_.rows <= kGemmTileRows) {
        block_columns_ = p_.columns;  // nothing of B is used twice
      } else if (p_.rows * (block_depth_ + panel) <= block_size) {
        block_columns_ = panel;  // A stays in the cache, and only the first panel arrives late
      } else {
        block_columns_ = columns_in(block_size);
      }
      if (p_.rows >= kLeastSparseRows && p_.depth >= kLeastSparseDepth && p_.a.column == 1) {
        sparse_ = ActiveSparseGemmKernels();
        if (sparse_ != nullptr && p_.columns < sparse_->strip_columns) sparse_ = nullptr;
        if (sparse_ != nullptr) {
          b_copy_size_ = std::min(p_.rows, kSparseGemmMaxRows) * sparse_->strip_columns;
        }
      }
      break;
  }
  b_copy_size_ = RoundUp(b_copy_size_, kLineSize);
  // A tile uses a few floats of each line of a transposed A, which is slow to do many times over.
  if (p_.a.column != 1 && p_.depth * p_.a.column > kFitsFirstCache && p_.columns > 2 * panel) {
    a_copy_size_ = RoundUp(p_.rows * kernels_->PaddedColumns(p_.depth), kLineSize);
  }
}

void Gemm::ChooseTasks(int threads) {
  task_rows_ = p_.rows;
  task_columns_ = p_.columns;
  if (threads == 1) return;
  const double nanos = Nanos(p_);
  threads_ = Parallel(threads).ThreadsFor(nanos);
  if (threads_ == 1) return;
  // Small weights stay in every core's cache, and each core's rows stay with it for the next layer.
  if (takes_packed_b() && nanos < kMostNanosToCutByRows && p_.rows >= threads_ * kLeastSparseRows &&
      p_.depth * p_.columns <= 2 * kernels_->block_size) {
    task_rows_ = DivideUp(p_.rows, int64_t{threads_});
    row_tasks_ = DivideUp(p_.rows, task_rows_);
    return;
  }
  const int64_t tasks = threads_ * static_cast<int64_t>(std::clamp<double>(
                                       nanos / threads_ / kNanosPerTask, 1, kMostTasksPerThread));

  // Cut so that threads share the smaller operand, and so that each packs a different part of B.
  const int64_t panels = DivideUp(p_.columns, kernels_->panel_columns);
  const int64_t tiles = DivideUp(p_.rows, kGemmTileRows);
  const int64_t column_parts =
      p_.rows > p_.columns ? DivideUp(tasks, tiles) : std::min(panels, tasks);
  task_columns_ = DivideUp(panels, column_parts) * kernels_->panel_columns;
  column_tasks_ = DivideUp(p_.columns, task_columns_);
  task_rows_ = DivideUp(tiles, DivideUp(tasks, column_tasks_)) * kGemmTileRows;
  row_tasks_ = DivideUp(p_.rows, task_rows_);
}

void Gemm::RunTasks(GemmOperands operands, std::byte* scratch, Parallel parallel) const {
  if (transposed_) std::swap(operands.a, operands.b);
  parallel = Parallel(std::min(threads_, parallel.threads()));
  auto* const floats = reinterpret_cast<float*>(scratch);
  if (a_copy_size_ > 0) {
    CopyA(operands.a, floats, parallel);
    operands.a = floats;
  }
  const auto run = [&](Range rows, Range columns, int worker) {
    if (method_ == Method::kDots) return RunDots(operands, columns);
    float* const own = floats + a_copy_size_ + worker * b_copy_size_;
    const int64_t done = sparse_ != nullptr ? RunSparse(operands, rows, columns, own) : 0;
    RunTiles(operands, rows, {columns.begin + done, columns.size - done}, own);
  };
  if (parallel.threads() == 1) return run({0, p_.rows}, {0, p_.columns}, 0);
  parallel.For(row_tasks_ * column_tasks_, [&](int64_t task, int worker) {
    const int64_t row = task % row_tasks_ * task_rows_;
    const int64_t column = task / row_tasks_ * task_columns_;
    run({row, std::min(task_rows_, p_.rows - row)},
        {column, std::min(task_columns_, p_.columns - column)}, worker);
  });
}

void Gemm::CopyA(const float* a, float* copy, Parallel parallel) const {
  const CopyAxis axes[] = {{p_.rows, p_.a.row, kernels_->PaddedColumns(p_.depth)},
                           {p_.depth, p_.a.column, 1}};
  StridedCopy(DType::kFloat32, axes).Run(a, copy, parallel);
}

void Gemm::RunDots(const GemmOperands& operands, Range columns) const {
  for (int64_t j = columns.begin; j < columns.end(); j += block_columns_) {
    const GemmOutput output =
        OutputOf(operands, {0, p_.rows}, {j, std::min(block_columns_, columns.end() - j)});
    for (int64_t i = 0; i < p_.rows; ++i) {
      kernels_->dots(operands.a + i * p_.a.row, operands.b + j * p_.b.column, p_.b.column,
                     output.columns, p_.depth, output.c + i * output.row_stride);
    }
    if (p_.epilogue.size > 0) kernels_->finish(output);
  }
}

void Gemm::RunTiles(const GemmOperands& operands, Range rows, Range columns, float* scratch) const {
  const auto depth_from = [&](int64_t k) { return Range{k, std::min(block_depth_, p_.depth - k)}; };
  const auto columns_from = [&](int64_t j) {
    return Range{j, std::min(block_columns_, columns.end() - j)};
  };
  const MatrixStrides a_strides =
      a_copy_size_ > 0 ? MatrixStrides{kernels_->PaddedColumns(p_.depth), 1} : p_.a;
  const bool skip_zeros = operands.b_is_finite && takes_packed_b() && p_.rows == 1 &&
                          a_strides.column == 1 && p_.depth * p_.columns >= kLeastSizeToSkipZeros;
  const bool backward = takes_packed_b() && p_.rows <= kGemmTileRows &&
                        p_.depth * p_.columns > kFitsFirstCache &&
                        SweepsBackward(operands.b + columns.begin);

  Range depth = depth_from(0);
  for (Range part = columns_from(columns.begin); part.size > 0;) {
    const bool completes = depth.end() == p_.depth;
    const Range next_depth = depth_from(completes ? 0 : depth.end());
    const Range next_part = completes ? columns_from(part.end()) : part;
    GemmBlock block = {.depth = depth.size,
                       .a = operands.a + a_strides.Offset(rows.begin, depth.begin),
                       .a_strides = a_strides,
                       .b = PanelsOf(operands.b, depth, part, scratch),
                       .output = OutputOf(operands, rows, part),
                       .accumulate = depth.begin > 0,
                       .skip_zeros = skip_zeros,
                       .backward = backward};
    if (!completes) block.output.epilogue = &kNoEpilogue;
    if (takes_packed_b() && next_part.size > 0 && rows.size > kGemmTileRows) {
      block.upcoming = PackedBlock(operands.b, next_depth, next_part.begin);
      block.upcoming_size = next_depth.size * kernels_->PaddedColumns(next_part.size);
    }
    kernels_->multiply(block);
    if (next_part.size > 0) CheckInterrupt();
    depth = next_depth;
    part = next_part;
  }
}

// Takes the whole strips among the columns if A has enough zeros, and returns how many that makes.
int64_t Gemm::RunSparse(const GemmOperands& operands, Range rows, Range columns,
                        float* scratch) const {
  columns.size -= columns.size % sparse_->strip_columns;
  if (!operands.b_is_finite || columns.size == 0 || rows.size < kLeastSparseRows ||
      !sparse_->pays(operands.a + rows.begin * p_.a.row, p_.a.row, rows.size, p_.depth)) {
    return 0;
  }
  const int64_t group_rows = EvenPart(rows.size, kSparseGemmMaxRows);
  for (int64_t i = rows.begin; i < rows.end(); i += group_rows) {
    for (int64_t k = 0; k < p_.depth; k += block_depth_) {
      const Range depth = {k, std::min(block_depth_, p_.depth - k)};
      GemmBlock block = {
          .depth = depth.size,
          .a = operands.a + p_.a.Offset(i, k),
          .a_strides = p_.a,
          .b = PanelsOf(operands.b, depth, columns, nullptr),
          .output = OutputOf(operands, {i, std::min(group_rows, rows.end() - i)}, columns),
          .accumulate = k > 0};
      if (depth.end() < p_.depth) block.output.epilogue = &kNoEpilogue;
      sparse_->multiply(block, scratch);
      CheckInterrupt();
    }
  }
  return columns.size;
}

const float* Gemm::PackedBlock(const float* b, Range depth, int64_t column) const {
  return b + depth.begin * kernels_->PaddedColumns(p_.columns) + column * depth.size;
}

GemmPanels Gemm::PanelsOf(const float* b, Range depth, Range columns, float* scratch) const {
  if (takes_packed_b()) {
    return kernels_->PackedPanels(PackedBlock(b, depth, columns.begin), depth.size, columns.size);
  }
  b += p_.b.Offset(depth.begin, columns.begin);
  if (method_ == Method::kPackedByBlock) {
    kernels_->pack(b, p_.b, depth.size, columns.size, scratch);
    return kernels_->PackedPanels(scratch, depth.size, columns.size);
  }
  const int64_t tail_columns = columns.size & (kernels_->panel_columns - 1);
  GemmPanels panels = {b, p_.b.row, kernels_->panel_columns, b + columns.size - tail_columns,
                       p_.b.row};
  if (const int64_t padded = kernels_->PaddedColumns(tail_columns); padded != tail_columns) {
    kernels_->pack(panels.tail, p_.b, depth.size, tail_columns, scratch);
    panels.tail = scratch;
    panels.tail_row_stride = padded;
  }
  return panels;
}

}  // namespace tracefn::internal

#include "tracefn/ops/product/gemm.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "tracefn/ops/product/generic_gemm.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// Floats that end where an inaccessible page begins, so that any access beyond them faults.
class GuardedFloats {
 public:
  explicit GuardedFloats(int64_t size) : size_(size) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t usable = (size * sizeof(float) + page - 1) / page * page;
    mapped_bytes_ = usable + page;
    mapping_ = static_cast<char*>(
        mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + usable, page, PROT_NONE);
    data_ = reinterpret_cast<float*>(mapping_ + usable) - size;
    std::fill_n(data_, size, NAN);
  }
  GuardedFloats(const GuardedFloats&) = delete;
  ~GuardedFloats() { munmap(mapping_, mapped_bytes_); }

  float* data() const { return data_; }

  // Small integers make every sum exact, whatever its order.
  void Fill(std::minstd_rand& random, bool integers) const {
    for (int64_t i = 0; i < size_; ++i) {
      const auto drawn = static_cast<float>(static_cast<int>(random() % 9) - 4);
      data_[i] = integers ? drawn : drawn / 7;
    }
  }

 private:
  int64_t size_;
  size_t mapped_bytes_;
  char* mapping_;
  float* data_;
};

struct Size {
  int64_t rows, depth, columns;
};

GemmProblem Dense(Size size, bool transpose_a = false, bool transpose_b = false) {
  return {size.rows,
          size.depth,
          size.columns,
          transpose_a ? MatrixStrides{1, size.rows} : MatrixStrides{size.depth, 1},
          transpose_b ? MatrixStrides{1, size.depth} : MatrixStrides{size.columns, 1},
          size.columns};
}

// Operands for a problem with dense A and B, whose epilogue steps share one operand.
class Trial {
 public:
  explicit Trial(const GemmProblem& p, bool integers = true)
      : p_(p), a_(p.rows * p.depth), b_(p.depth * p.columns), operand_(p.rows * p.columns) {
    std::minstd_rand random(p.rows * 1000 + p.columns);
    for (const GuardedFloats* floats : {&a_, &b_, &operand_}) floats->Fill(random, integers);
  }

  void ZeroMostOfA() const {
    std::minstd_rand random(7);
    std::replace_if(
        a_.data(), a_.data() + p_.rows * p_.depth, [&](float) { return random() % 5 < 3; }, 0.F);
  }

  std::vector<float> Compute(bool can_pack, int threads = 1, bool b_is_finite = true,
                             int runs = 1) const {
    const Gemm gemm(p_, can_pack, threads);
    const GuardedFloats packed(gemm.takes_packed_b() ? gemm.packed_layout().size() : 0);
    if (gemm.takes_packed_b()) gemm.packed_layout().Pack(b_.data(), packed.data());
    const GuardedFloats scratch(static_cast<int64_t>(gemm.scratch_bytes() / sizeof(float)));
    const GuardedFloats c(p_.rows * p_.c_row_stride);
    GemmOperands operands = {a_.data(), (gemm.takes_packed_b() ? packed : b_).data(), c.data()};
    for (int step = 0; step < p_.epilogue.size; ++step) operands.epilogue[step] = OperandOf(step);
    operands.b_is_finite = b_is_finite;
    for (int run = 0; run < runs; ++run) {
      std::fill_n(c.data(), p_.rows * p_.c_row_stride, NAN);
      gemm.Run(operands, reinterpret_cast<std::byte*>(scratch.data()), Parallel(threads));
    }

    std::vector<float> result;
    for (int64_t i = 0; i < p_.rows; ++i) {
      const float* row = c.data() + i * p_.c_row_stride;
      result.insert(result.end(), row, row + p_.columns);
      for (int64_t j = p_.columns; j < p_.c_row_stride; ++j) EXPECT_TRUE(std::isnan(row[j]));
    }
    return result;
  }

  std::vector<float> Reference() const {
    std::vector<float> result;
    for (int64_t i = 0; i < p_.rows; ++i) {
      for (int64_t j = 0; j < p_.columns; ++j) {
        const float* a = a_.data() + i * p_.a.row;
        const float* b = b_.data() + j * p_.b.column;
        float sum = 0;
        for (int64_t k = 0; k < p_.depth; ++k) sum += a[k * p_.a.column] * b[k * p_.b.row];
        for (int step = 0; step < p_.epilogue.size; ++step) sum = Apply(step, sum, i, j);
        result.push_back(sum);
      }
    }
    return result;
  }

 private:
  // Its last element is the last of the guarded ones.
  const float* OperandOf(int step) const {
    const int64_t last = p_.epilogue.steps[step].strides.Offset(p_.rows - 1, p_.columns - 1);
    return operand_.data() + p_.rows * p_.columns - 1 - last;
  }

  float Apply(int index, float x, int64_t i, int64_t j) const {
    const EpilogueStep& step = p_.epilogue.steps[index];
    const float operand = OperandOf(index)[step.strides.Offset(i, j)];
    if (step.op == EpilogueOp::kAdd) return x + operand;
    if (step.op == EpilogueOp::kMul) return x * operand;
    if (step.op == EpilogueOp::kRelu6) return std::clamp(x, 0.F, 6.F);
    return x > 0 ? x : x * step.alpha;  // kRelu has an alpha of 0
  }

  GemmProblem p_;
  GuardedFloats a_, b_, operand_;
};

void ExpectRight(const GemmProblem& p) {
  const Trial trial(p);
  const std::vector<float> expected = trial.Reference();
  ForEachSimdTarget([&] {
    for (const bool can_pack : {false, true}) {
      EXPECT_TRUE(trial.Compute(can_pack) == expected)
          << p.rows << " x " << p.depth << " x " << p.columns << ", column strides " << p.a.column
          << " and " << p.b.column << ", packed " << can_pack;
    }
  });
}

void ExpectRightInEachLayout(Size size) {
  for (int layout = 0; layout < 4; ++layout) ExpectRight(Dense(size, layout & 1, layout & 2));
}

TEST(Gemm, IsRightBelowAtAndAboveEachTileSize) {
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
    for (const int64_t columns : {1, 2, 7, 8, 10, 16, 17, 32, 47, 64, 65, 200}) {
      for (const int64_t depth : {0, 1, 9, 37}) ExpectRightInEachLayout({rows, depth, columns});
    }
  }
}

TEST(Gemm, IsRightAcrossCacheBlocks) {
  for (const Size size : {Size{1, 300, 1100},
                          {3, 1100, 70},
                          {9, 300, 130},
                          {14, 1030, 135},
                          {14, 260, 530},
                          {70, 1000, 135},
                          {1100, 40, 1},
                          {1, 9000, 1}}) {
    ExpectRightInEachLayout(size);
  }
}

TEST(Gemm, LeavesTheGapsBetweenOutputRowsAlone) {
  for (const Size size : {Size{2, 2, 2}, {9, 20, 1}, {3, 20, 1}, {2, 20, 30}, {15, 20, 70}}) {
    for (const bool transpose_b : {false, true}) {
      GemmProblem p = Dense(size, false, transpose_b);
      p.c_row_stride += 3;
      ExpectRight(p);
    }
  }
}

TEST(Gemm, AppliesEpiloguesOfAnyStepsInAnyOrder) {
  using enum EpilogueOp;
  std::minstd_rand random(1);
  const auto draw = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const std::vector<Size> sizes = {{1, 2, 1},   {2, 0, 3},    {1, 20, 150}, {23, 20, 1},
                                   {7, 5, 10},  {2, 30, 37},  {14, 9, 83},  {8, 1030, 20},
                                   {13, 3, 64}, {2, 100, 130}};
  for (int round = 0; round < 150; ++round) {
    GemmProblem p = Dense(draw(sizes), random() % 2, random() % 2);
    const int64_t along_row = p.columns > 1 ? 1 : 0;
    const std::vector<MatrixStrides> broadcasts = {
        {}, {0, along_row}, {1, 0}, {p.columns, along_row}};
    p.epilogue.size = 1 + round % kMaxEpilogueSteps;
    for (EpilogueStep& step : p.epilogue.steps) {
      step.op = draw(std::vector{kAdd, kAdd, kMul, kRelu, kRelu6, kLeakyRelu});
      step.alpha = step.op == kLeakyRelu ? 0.25F : 0;
      step.strides = draw(broadcasts);
    }
    ExpectRight(p);
  }
}

TEST(Gemm, SkippingZerosChangesNoBit) {
  for (const Size size :
       {Size{12, 64, 128}, {13, 65, 200}, {70, 150, 256}, {33, 1100, 131}, {1, 600, 300}}) {
    GemmProblem p = Dense(size);
    p.c_row_stride += 3;
    p.epilogue = {2, {{{EpilogueOp::kAdd, 0, {p.columns, 1}}, {EpilogueOp::kLeakyRelu, 0.5F}}}};
    const Trial exact(p);
    const Trial rounded(p, /*integers=*/false);
    exact.ZeroMostOfA();
    rounded.ZeroMostOfA();
    const std::vector<float> expected = exact.Reference();
    ForEachSimdTarget([&] {
      EXPECT_TRUE(exact.Compute(true) == expected) << size.rows;
      const std::vector<float> dense = rounded.Compute(true, 1, /*b_is_finite=*/false);
      for (const int threads : {1, 2})
        EXPECT_TRUE(rounded.Compute(true, threads) == dense) << size.rows;
    });
  }
}

TEST(Gemm, SweepsInBothDirectionsGiveTheSame) {
  for (const Size size : {Size{1, 70, 600}, {1, 300, 600}, {4, 70, 330}}) {
    const Trial trial(Dense(size));
    const std::vector<float> expected = trial.Reference();
    ForEachSimdTarget([&] {
      for (const int runs : {1, 2}) EXPECT_TRUE(trial.Compute(true, 1, true, runs) == expected);
    });
  }
}

TEST(GenericGemm, IsRightInFloat64BelowAtAndAboveEachTileSize) {
  for (const Size size : {Size{1, 1, 2}, {3, 9, 7}, {4, 0, 8}, {5, 20, 32}, {131, 3, 77}}) {
    for (const bool transpose_a : {false, true}) {
      const GemmProblem p = Dense(size, transpose_a);
      std::vector<double> a(p.rows * p.depth);
      std::vector<double> b(p.depth * p.columns);
      std::iota(a.begin(), a.end(), -5);
      std::iota(b.begin(), b.end(), -9);
      std::vector<double> expected(p.rows * p.columns);
      for (int64_t at = 0; at < std::ssize(expected); ++at) {
        for (int64_t k = 0; k < p.depth; ++k) {
          expected[at] += a[p.a.Offset(at / p.columns, k)] * b[p.b.Offset(k, at % p.columns)];
        }
      }
      ForEachSimdTarget([&] {
        const GenericGemm gemm(p, {DType::kFloat64, DType::kFloat64, DType::kFloat64}, 1);
        std::vector<std::byte> scratch(gemm.scratch_bytes());
        std::vector<double> c(expected.size(), NAN);
        gemm.Run(a.data(), b.data(), c.data(), scratch.data(), Parallel(1));
        EXPECT_EQ(c, expected);
      });
    }
  }
}

TEST(Gemm, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const Size size : {Size{1, 700, 901},
                          {3, 500, 700},
                          {901, 700, 1},
                          {50, 300, 333},
                          {31, 200, 250},
                          {401, 270, 140},
                          {2000, 300, 10}}) {
    for (int layout = 0; layout < 4; ++layout) {
      GemmProblem p = Dense(size, layout & 1, layout & 2);
      p.epilogue = {1, {{{EpilogueOp::kAdd, 0, {p.columns, p.columns > 1 ? 1 : 0}}}}};
      const Trial trial(p, /*integers=*/false);
      ForEachSimdTarget([&] {
        for (const bool can_pack : {false, true}) {
          const std::vector<float> alone = trial.Compute(can_pack);
          EXPECT_TRUE(trial.Compute(can_pack, 2) == alone) << size.rows;
          EXPECT_TRUE(trial.Compute(can_pack, 5) == alone) << size.rows;
        }
      });
    }
  }
}

}  // namespace
}  // namespace tracefn::internal

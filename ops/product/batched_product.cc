#include "tracefn/ops/product/batched_product.h"

#include <memory>
#include <utility>
#include <vector>

#include "tracefn/ops/product/packed_weights.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/bands.h"

namespace tracefn::internal {
namespace {

void AddMultiple(const ProductOffsets& strides, int64_t count, ProductOffsets& sum) {
  sum.a += count * strides.a;
  sum.b += count * strides.b;
  sum.c += count * strides.c;
  for (int i = 0; i < kMaxEpilogueSteps; ++i) sum.epilogue[i] += count * strides.epilogue[i];
}

// Whether `outer` takes up where `inner` ends, in every array.
bool Continues(const BatchAxis& outer, const BatchAxis& inner) {
  ProductOffsets end;
  AddMultiple(inner.strides, inner.size, end);
  return end == outer.strides;
}

// Makes more rows of the axis, if it meets the same B and the rows stay evenly spaced.
bool MergeIntoRows(const BatchAxis& axis, GemmProblem& matrix) {
  if (axis.strides.b != 0) return false;
  BatchAxis rows = {matrix.rows, {.a = matrix.a.row, .c = matrix.c_row_stride}};
  for (int i = 0; i < matrix.epilogue.size; ++i) {
    rows.strides.epilogue[i] = matrix.epilogue.steps[i].strides.row;
  }
  if (matrix.rows > 1) {
    if (!Continues(axis, rows)) return false;
  } else {
    if (axis.strides.a != 1 && matrix.a.column != 1 && matrix.depth > 1) return false;
    matrix.a.row = axis.strides.a;
    matrix.c_row_stride = axis.strides.c;
    for (int i = 0; i < matrix.epilogue.size; ++i) {
      matrix.epilogue.steps[i].strides.row = axis.strides.epilogue[i];
    }
  }
  matrix.rows *= axis.size;
  return true;
}

// Leaves as few and as large products as can be.
void MergeAxes(BatchedProduct& product) {
  BatchAxes merged;
  for (auto axis = product.batch.rbegin(); axis != product.batch.rend(); ++axis) {
    if (axis->size == 1 || MergeIntoRows(*axis, product.matrix)) continue;
    if (!merged.empty() && Continues(*axis, merged.front())) {
      merged.front().size *= axis->size;
    } else {
      merged.insert(merged.begin(), *axis);
    }
  }
  product.batch = std::move(merged);
}

// Runs the products of a batch: side by side if that keeps the threads busy, else in turn.
class Batch {
 public:
  Batch(BatchAxes axes, double nanos_each, int threads)
      : axes_(std::move(axes)), nanos_each_(nanos_each) {
    for (const BatchAxis& axis : axes_) count_ *= axis.size;
    const bool keeps_busy = count_ >= 4 * int64_t{threads} || count_ % threads == 0;
    const bool splits_well = Parallel(threads).ThreadsFor(nanos_each) == threads;
    if (keeps_busy || (count_ > 1 && !splits_well)) {
      workers_ = threads;
    } else {
      threads_each_ = threads;
    }
  }

  int threads_each() const { return threads_each_; }
  BatchAxes& axes() { return axes_; }

  KernelNeeds Needs(const GemmProblem& each, size_t scratch_each) const {
    const double terms =
        static_cast<double>(each.rows * each.columns) * static_cast<double>(each.depth);
    return {.nanos = nanos_each_ * static_cast<double>(count_),
            .scratch_bytes = scratch_each * workers_,
            .flops = 2 * terms * static_cast<double>(count_)};
  }

  // Calls multiply(offsets, scratch, parallel) for each product.
  template <typename Multiply>
  void Run(const RunArgs& args, size_t scratch_each, const Multiply& multiply) const {
    const Parallel outer(std::min(workers_, args.parallel.threads()));
    const Parallel inner(std::min(threads_each_, args.parallel.threads()));
    outer.ForRanges(count_, nanos_each_, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        multiply(OffsetsOf(i), args.scratch + worker * scratch_each, inner);
      }
    });
  }

 private:
  ProductOffsets OffsetsOf(int64_t index) const {
    ProductOffsets offsets;
    if (axes_.empty()) return offsets;
    for (size_t axis = axes_.size() - 1; axis > 0; --axis) {
      AddMultiple(axes_[axis].strides, index % axes_[axis].size, offsets);
      index /= axes_[axis].size;
    }
    AddMultiple(axes_.front().strides, index, offsets);
    return offsets;
  }

  BatchAxes axes_;
  double nanos_each_;
  int64_t count_ = 1;
  int workers_ = 1;
  int threads_each_ = 1;
};

// Packs each distinct matrix of B, and makes `axes` step through the packed ones.
std::shared_ptr<const PackedWeights> PackBatch(const Array& b, const PackedLayout& layout,
                                               BatchAxes& axes) {
  std::vector<int64_t> offsets = {0};
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->strides.b == 0) continue;
    const int64_t inner = std::ssize(offsets);
    for (int64_t i = inner; i < inner * axis->size; ++i) {
      offsets.push_back(offsets[i - inner] + axis->strides.b);
    }
    axis->strides.b = inner * layout.size();
  }
  return SharePackedWeights(b, layout, offsets);
}

// Finds a float32 product's arrays among a kernel's.
class FloatBinding {
 public:
  FloatBinding(const Epilogue& epilogue, std::shared_ptr<const PackedWeights> packed_b)
      : packed_b_(std::move(packed_b)) {
    for (int8_t i = 0; i < epilogue.size; ++i) {
      if (TakesOperand(epilogue.steps[i].op)) steps_[num_operands_++] = i;
    }
  }

  GemmOperands Bind(const RunArgs& args, const ProductOffsets& offsets = {}) const {
    GemmOperands operands = {args.in<float>(0) + offsets.a,
                             (packed_b_ ? packed_b_->elements : args.in<float>(1)) + offsets.b,
                             args.out<float>() + offsets.c};
    operands.b_is_finite = packed_b_ && packed_b_->all_finite;
    for (int i = 0; i < num_operands_; ++i) {
      operands.epilogue[steps_[i]] = args.in<float>(2 + i) + offsets.epilogue[steps_[i]];
    }
    return operands;
  }

 private:
  std::shared_ptr<const PackedWeights> packed_b_;
  std::array<int8_t, kMaxEpilogueSteps> steps_ = {};  // the step of each operand
  int num_operands_ = 0;
};

class SingleProduct final : public BandKernel {
 public:
  SingleProduct(KernelNeeds needs, const Gemm& gemm, FloatBinding binding)
      : BandKernel(needs), gemm_(gemm), binding_(std::move(binding)) {}

  absl::Status Run(const RunArgs& args) const override {
    gemm_.Run(binding_.Bind(args), args.scratch, args.parallel);
    return absl::OkStatus();
  }

  KernelPtr Writing(const Band& band) const override {
    const std::optional<Gemm> gemm = gemm_.WithSpacedRows(band.width, band.row_stride);
    return gemm ? std::make_unique<SingleProduct>(needs(), *gemm, binding_) : nullptr;
  }

 private:
  Gemm gemm_;
  FloatBinding binding_;
};

KernelPtr MakeFloatKernel(BatchedProduct& product, const Array& constant_b, int threads) {
  Batch batch(std::move(product.batch), Gemm::Nanos(product.matrix), threads);
  const Gemm gemm(product.matrix, constant_b && !constant_b.is_borrowed(), batch.threads_each());
  FloatBinding binding(
      product.matrix.epilogue,
      gemm.takes_packed_b() ? PackBatch(constant_b, gemm.packed_layout(), batch.axes()) : nullptr);
  const KernelNeeds needs = batch.Needs(product.matrix, gemm.scratch_bytes());
  if (batch.axes().empty()) return std::make_unique<SingleProduct>(needs, gemm, std::move(binding));
  return MakeKernel(
      needs, [gemm, binding = std::move(binding), batch = std::move(batch)](const RunArgs& args) {
        batch.Run(args, gemm.scratch_bytes(),
                  [&](const ProductOffsets& offsets, std::byte* scratch, Parallel parallel) {
                    gemm.Run(binding.Bind(args, offsets), scratch, parallel);
                  });
      });
}

KernelPtr MakeGenericKernel(BatchedProduct& product, int threads) {
  Batch batch(std::move(product.batch), GenericGemm::Nanos(product.matrix), threads);
  const GenericGemm gemm(product.matrix, product.types, batch.threads_each());
  const KernelNeeds needs = batch.Needs(product.matrix, gemm.scratch_bytes());
  return MakeKernel(
      needs, [gemm, types = product.types, batch = std::move(batch)](const RunArgs& args) {
        batch.Run(args, gemm.scratch_bytes(),
                  [&](const ProductOffsets& offsets, std::byte* scratch, Parallel parallel) {
                    gemm.Run(Advance(types.a, args.inputs[0], offsets.a),
                             Advance(types.b, args.inputs[1], offsets.b),
                             Advance(types.c, args.outputs[0], offsets.c), scratch, parallel);
                  });
      });
}

}  // namespace

KernelPtr MakeProductKernel(BatchedProduct product, const Array& constant_b, int threads) {
  if (!product.batch.empty()) MergeAxes(product);
  return product.types.c == DType::kFloat32 ? MakeFloatKernel(product, constant_b, threads)
                                            : MakeGenericKernel(product, threads);
}

}  // namespace tracefn::internal

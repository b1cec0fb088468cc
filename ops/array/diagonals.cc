// Ops that move a band of diagonals between matrices and a packed form, which has a row for each
// diagonal, the highest first. Diagonal 0 is the main one, and positive ones lie above it.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/element_mover.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

struct Band {
  static Band Of(const Dims& k) { return {k.front(), k.back()}; }

  int64_t count() const { return highest - lowest + 1; }
  // A single diagonal has no axis that counts them.
  int packed_axes() const { return count() == 1 ? 1 : 2; }

  int64_t Longest(int64_t rows, int64_t columns) const {
    if (!IsKnown(rows) || !IsKnown(columns)) return kUnknown;
    return std::min(rows + std::min<int64_t>(highest, 0), columns - std::max<int64_t>(lowest, 0));
  }

  int64_t lowest;
  int64_t highest;
};

// None while `k` is not known.
absl::StatusOr<std::optional<Band>> ReadBand(const InferContext& context, int input) {
  const std::string& align = context.attr<std::string>("align");
  if (align != "LEFT_RIGHT" && align != "RIGHT_LEFT" && align != "LEFT_LEFT" &&
      align != "RIGHT_RIGHT") {
    return InvalidArgument(
        "align must be LEFT_RIGHT, RIGHT_LEFT, LEFT_LEFT or RIGHT_RIGHT, but is '{}'", align);
  }
  const Shape& shape = context.shape(input);
  if (shape.rank() > 1 || shape.num_elements() == 0 || shape.num_elements() > 2) {
    return InvalidArgument("k must have one or two elements, but has shape {}", shape);
  }
  const std::optional<Dims> k = context.ints(input);
  if (!k) return std::optional<Band>();
  if (k->front() > k->back()) return InvalidArgument("k = {} must not descend", Shape(*k));
  return std::optional(Band::Of(*k));
}

// Of the band of `matrices`, whose rank is known.
absl::StatusOr<Shape> PackedShape(const Shape& matrices, Band band) {
  const int64_t rows = matrices[matrices.rank() - 2];
  const int64_t columns = matrices[matrices.rank() - 1];
  for (const int64_t k : {band.lowest, band.highest}) {
    const int64_t limit = k < 0 ? rows : columns;
    if (k != 0 && IsKnown(limit) && std::abs(k) >= limit) {
      return InvalidArgument("diagonal {} is out of bounds for shape {}", k, matrices);
    }
  }
  Dims dims(matrices.dims().begin(), matrices.dims().end() - 2);
  if (band.packed_axes() == 2) dims.push_back(band.count());
  dims.push_back(band.Longest(rows, columns));
  return Shape(std::move(dims));
}

absl::Status InferDiagPart(InferContext& context) {
  const Shape& matrices = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(matrices, 2, "input"));
  RETURN_IF_ERROR(CheckOneElement(context.shape(2), "padding_value"));
  ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(context, 1));
  if (!band || !matrices.has_rank()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Shape packed, PackedShape(matrices, *band));
  context.set_shape(std::move(packed));
  return absl::OkStatus();
}

absl::Status InferSetDiag(InferContext& context) {
  const Shape& matrices = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(matrices, 2, "input"));
  ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(context, 2));
  if (band && matrices.has_rank()) {
    ASSIGN_OR_RETURN(const Shape packed, PackedShape(matrices, *band));
    if (!Compatible(packed, context.shape(1))) {
      return InvalidArgument("diagonal must have shape {} for an input of shape {}, but has {}",
                             packed, matrices, context.shape(1));
    }
  }
  return InferSameShape(context);
}

absl::Status InferDiag(InferContext& context) {
  const Shape& packed = context.shape(0);
  RETURN_IF_ERROR(CheckOneElement(context.shape(4), "padding_value"));
  ASSIGN_OR_RETURN(int64_t rows, ReadScalar(context, 2, "num_rows"));
  ASSIGN_OR_RETURN(int64_t columns, ReadScalar(context, 3, "num_cols"));
  ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(context, 1));
  if (!band || !packed.has_rank()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckMinRank(packed, band->packed_axes(), "diagonal"));
  const int batch_axes = packed.rank() - band->packed_axes();
  if (band->packed_axes() == 2 && SurelyDifferent(packed[batch_axes], band->count())) {
    return InvalidArgument("k names {} diagonals, but diagonal has shape {}", band->count(),
                           packed);
  }
  const int64_t longest = packed.dims().back();
  const int64_t fewest_rows = AddDims(longest, -std::min<int64_t>(band->highest, 0));
  const int64_t fewest_columns = AddDims(longest, std::max<int64_t>(band->lowest, 0));
  if (rows == -1 && columns == -1) {
    rows = columns = fewest_rows == longest ? fewest_columns : fewest_rows;  // the larger one
  } else if (rows == -1) {
    rows = IsKnown(columns) ? fewest_rows : kUnknown;
  } else if (columns == -1) {
    columns = IsKnown(rows) ? fewest_columns : kUnknown;
  }
  if (SurelyDifferent(band->Longest(rows, columns), longest)) {
    return InvalidArgument("diagonals {} to {} of {} rows and {} columns do not have the length {}",
                           band->lowest, band->highest, rows, columns, longest);
  }
  Dims dims(packed.dims().begin(), packed.dims().begin() + batch_axes);
  dims.insert(dims.end(), {rows, columns});
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// Where each element of the band lies in both forms.
class BandLayout {
 public:
  BandLayout(const PrepareContext& context, int k_input, const Shape& matrices)
      : band_(Band::Of(context.ints(k_input))),
        batch_(matrices.Product(0, matrices.rank() - 2)),
        rows_(matrices[matrices.rank() - 2]),
        columns_(matrices[matrices.rank() - 1]),
        upper_starts_left_(context.attr<std::string>("align").starts_with("LEFT")),
        lower_starts_left_(context.attr<std::string>("align").ends_with("LEFT")) {}

  // Calls visit(position in the matrices, position in the packed form).
  template <typename Visit>
  void ForEach(Visit visit) const {
    const int64_t longest = band_.Longest(rows_, columns_);
    if (longest == 0) return;
    int64_t packed_row = 0;
    for (int64_t matrix = 0; matrix < batch_; ++matrix) {
      for (int64_t k = band_.highest; k >= band_.lowest; --k, packed_row += longest) {
        const int64_t length = Band{k, k}.Longest(rows_, columns_);
        const bool starts_left = k >= 0 ? upper_starts_left_ : lower_starts_left_;
        const int64_t packed = packed_row + (starts_left ? 0 : longest - length);
        const int64_t first = matrix * rows_ * columns_ + (k >= 0 ? k : -k * columns_);
        for (int64_t i = 0; i < length; ++i) visit(first + i * (columns_ + 1), packed + i);
      }
    }
  }

 private:
  Band band_;
  int64_t batch_;
  int64_t rows_;
  int64_t columns_;
  bool upper_starts_left_;
  bool lower_starts_left_;
};

absl::StatusOr<KernelPtr> PrepareDiagPart(PrepareContext& context) {
  const BandLayout layout(context, 1, context.shape(0));
  const ElementMover mover(context.dtype(0));
  const int64_t size = context.output_shape().num_elements();
  return MakeKernel({.nanos = kNanosPerRun * static_cast<double>(size)}, [=](const RunArgs& args) {
    mover.fill(args.inputs[2], size, args.outputs[0], 0);
    layout.ForEach([&](int64_t in_matrix, int64_t packed) {
      mover.copy(args.inputs[0], in_matrix, 1, args.outputs[0], packed);
    });
  });
}

absl::StatusOr<KernelPtr> PrepareDiag(PrepareContext& context) {
  const BandLayout layout(context, 1, context.output_shape());
  const ElementMover mover(context.dtype(0));
  const int64_t size = context.output_shape().num_elements();
  return MakeKernel({.nanos = NanosToCopyRun(context.dtype(0), size)}, [=](const RunArgs& args) {
    mover.fill(args.inputs[4], size, args.outputs[0], 0);
    layout.ForEach([&](int64_t in_matrix, int64_t packed) {
      mover.copy(args.inputs[0], packed, 1, args.outputs[0], in_matrix);
    });
  });
}

absl::StatusOr<KernelPtr> PrepareSetDiag(PrepareContext& context) {
  const BandLayout layout(context, 2, context.shape(0));
  const ElementMover mover(context.dtype(0));
  const int64_t size = context.output_shape().num_elements();
  return MakeKernel({.nanos = NanosToCopyRun(context.dtype(0), size)}, [=](const RunArgs& args) {
    mover.copy(args.inputs[0], 0, size, args.outputs[0], 0);
    layout.ForEach([&](int64_t in_matrix, int64_t packed) {
      mover.copy(args.inputs[1], packed, 1, args.outputs[0], in_matrix);
    });
  });
}

constexpr std::string_view kAttrs = "T: any, align: bytes = 'RIGHT_LEFT'";

}  // namespace

constinit const OpDef kMatrixDiagV3 = {.name = "MatrixDiagV3",
                                       .inputs =
                                           "diagonal: T, k: known int32, num_rows: known int32, "
                                           "num_cols: known int32, padding_value: T",
                                       .outputs = "output: T",
                                       .attrs = kAttrs,
                                       .infer = InferDiag,
                                       .prepare = PrepareDiag};

constinit const OpDef kMatrixDiagPartV3 = {.name = "MatrixDiagPartV3",
                                           .inputs = "input: T, k: known int32, padding_value: T",
                                           .outputs = "diagonal: T",
                                           .attrs = kAttrs,
                                           .infer = InferDiagPart,
                                           .prepare = PrepareDiagPart};

constinit const OpDef kMatrixSetDiagV3 = {.name = "MatrixSetDiagV3",
                                          .inputs = "input: T, diagonal: T, k: known int32",
                                          .outputs = "output: T",
                                          .attrs = kAttrs,
                                          .infer = InferSetDiag,
                                          .prepare = PrepareSetDiag};

}  // namespace tracefn::internal

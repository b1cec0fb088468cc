// ArgMax and ArgMin.
#include <array>
#include <cstring>

#include "tracefn/ops/reduce/arithmetic.h"
#include "tracefn/ops/reduce/axis_split.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/simd/reduce.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kPlaceTypes = kIndexTypes | DTypeSet{DType::kInt16, DType::kUInt16};

// The most places that one call of a loop finds.
constexpr int64_t kBatch = 256;

absl::Status InferArgExtreme(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "dimension"));
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return absl::OkStatus();
  const std::optional<Dims> given = context.ints(1);
  if (!given) {
    RETURN_IF_ERROR(CheckMinRank(input, 1, "input"));
    context.set_shape(Shape::OfRank(input.rank() - 1));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given->front(), input.rank(), "dimension"));
  if (input[axis] == 0)
    return InvalidArgument("Reduction axis {} is empty in shape {}", axis, input);
  const int64_t highest = Visit<kPlaceTypes>(context.output_dtype(), []<typename T>() -> int64_t {
    return std::numeric_limits<T>::max();
  });
  if (IsKnown(input[axis]) && input[axis] - 1 > highest) {
    return InvalidArgument("output_type {} cannot index axis {} of shape {}",
                           NameOf(context.output_dtype()), axis, input);
  }
  Dims dims = input.dims();
  dims.erase(dims.begin() + axis);
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

template <typename Op, typename T>
void PlainRows(const void* in, int64_t rows, int64_t length, int64_t* places) {
  const auto* row = static_cast<const T*>(in);
  for (int64_t r = 0; r < rows; ++r, row += length) {
    Widened<T> best = Op::template kStart<Widened<T>>;
    places[r] = 0;
    for (int64_t i = 0; i < length; ++i) {
      if (const Widened<T> x = row[i]; Op::Beats(x, best)) {
        best = x;
        places[r] = i;
      }
    }
  }
}

template <typename Op, typename T>
void PlainColumns(const void* in, int64_t rows, int64_t stride, int64_t width, int64_t* places) {
  std::array<Widened<T>, kBatch> bests;
  std::fill_n(bests.begin(), width, Op::template kStart<Widened<T>>);
  std::fill_n(places, width, 0);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < width; ++c) {
      if (const Widened<T> x = static_cast<const T*>(in)[r * stride + c]; Op::Beats(x, bests[c])) {
        bests[c] = x;
        places[c] = r;
      }
    }
  }
}

class ArgKernel final : public Kernel {
 public:
  ArgKernel(const PrepareContext& context, AxisSplit split, ArgLoops loops,
            double nanos_per_element)
      : Kernel({.nanos = nanos_per_element * split.size()}),
        split_(split),
        loops_(loops),
        nanos_per_element_(nanos_per_element),
        element_bytes_(SizeOf(context.dtype(0))),
        place_dtype_(context.output_dtype()) {}

  absl::Status Run(const RunArgs& args) const override {
    const double row_nanos = 2 + nanos_per_element_ * static_cast<double>(split_.length);
    if (split_.inner > 1) {
      SearchColumns(args);
    } else if (split_.outer < args.parallel.ThreadsFor(row_nanos)) {
      for (int64_t row = 0; row < split_.outer; ++row) SearchRowInPieces(args, row);
    } else {
      args.parallel.ForRanges(split_.outer, row_nanos, [&](int64_t begin, int64_t end, int) {
        SearchRows(args, begin, end);
      });
    }
    return absl::OkStatus();
  }

 private:
  using Places = std::array<int64_t, kBatch>;

  void SearchRows(const RunArgs& args, int64_t begin, int64_t end) const {
    Places places;
    for (int64_t row = begin; row < end; row += kBatch) {
      const int64_t count = std::min(kBatch, end - row);
      loops_.rows(Input(args, row * split_.length), count, split_.length, places.data());
      Write(places.data(), count, args, row);
    }
  }

  // The first of the best pieces holds the first of the best elements, however the row is cut.
  void SearchRowInPieces(const RunArgs& args, int64_t row) const {
    constexpr int64_t kMaxPieces = 64;
    const int64_t piece = PiecesOf(split_.length, kMaxPieces);
    const int64_t pieces = PiecesOf(split_.length, piece);
    std::array<int64_t, kMaxPieces> places;
    alignas(int64_t) std::byte winners[kMaxPieces * sizeof(int64_t)];
    const double nanos = nanos_per_element_ * static_cast<double>(piece);
    args.parallel.ForRanges(pieces, nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = row * split_.length + i * piece;
        loops_.rows(Input(args, first), 1, std::min(piece, split_.length - i * piece), &places[i]);
        std::memcpy(ElementAt(winners, i, element_bytes_), Input(args, first + places[i]),
                    element_bytes_);
      }
    });
    int64_t best = 0;
    loops_.rows(winners, 1, pieces, &best);
    const int64_t place = best * piece + places[best];
    Write(&place, 1, args, row);
  }

  void SearchColumns(const RunArgs& args) const {
    split_.ForStrips(args.parallel, kBatch, nanos_per_element_,
                     [&](int64_t matrix, int64_t column, int64_t width) {
                       Places places;
                       loops_.columns(Input(args, matrix * split_.length * split_.inner + column),
                                      split_.length, split_.inner, width, places.data());
                       Write(places.data(), width, args, matrix * split_.inner + column);
                     });
  }

  const void* Input(const RunArgs& args, int64_t index) const {
    return ElementAt(args.inputs[0], index, element_bytes_);
  }

  void Write(const int64_t* places, int64_t count, const RunArgs& args, int64_t first) const {
    Visit<kPlaceTypes>(place_dtype_, [&]<typename T>() {
      for (int64_t i = 0; i < count; ++i) args.out<T>()[first + i] = static_cast<T>(places[i]);
    });
  }

  AxisSplit split_;
  ArgLoops loops_;
  double nanos_per_element_;
  size_t element_bytes_;
  DType place_dtype_;
};

template <Extreme kExtreme>
absl::StatusOr<KernelPtr> PrepareArgExtreme(PrepareContext& context) {
  const Shape& input = context.shape(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.ints(1).front(), input.rank()));
  const AxisSplit split = AxisSplit::At(input, axis);
  if (context.dtype(0) == DType::kFloat32 && split.length <= std::numeric_limits<int32_t>::max()) {
    return KernelPtr(new ArgKernel(context, split, FloatArgLoops(kExtreme), 0.1));
  }
  using Op = Selecting<kExtreme == Extreme::kLargest>;
  const ArgLoops loops =
      Visit < kRealTypes | DTypeSet{DType::kBool} > (context.dtype(0), []<typename T>() {
                             return ArgLoops{PlainRows<Op, T>, PlainColumns<Op, T>};
                           });
  return KernelPtr(new ArgKernel(context, split, loops, 0.6));
}

template <Extreme kExtreme>
constexpr OpDef ArgOp(std::string_view name) {
  return {.name = name,
          .inputs = "input: T, dimension: known Tidx",
          .outputs = "output: output_type",
          .attrs = "T: real|bool, Tidx: index = int32, output_type: int16|uint16|index = int64",
          .infer = InferArgExtreme,
          .prepare = PrepareArgExtreme<kExtreme>};
}

}  // namespace

constinit const OpDef kArgMax = ArgOp<Extreme::kLargest>("ArgMax");
constinit const OpDef kArgMin = ArgOp<Extreme::kSmallest>("ArgMin");

}  // namespace tracefn::internal

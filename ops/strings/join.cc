// Ops that join strings.
#include <algorithm>

#include "tracefn/ops/strings/common.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr double kNanosPerPiece = 10;

// Scalars go with any shape, so an input of unknown rank tells nothing.
absl::Status InferJoin(InferContext& context) {
  Shape joined = Shape::UnknownRank();
  bool all_scalars = true;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Shape& shape = context.shape(i);
    if (shape.has_rank() && shape.rank() == 0) continue;
    all_scalars = false;
    if (!Compatible(joined, shape)) {
      return InvalidArgument("Input shapes do not match: {} vs. {}", joined, shape);
    }
    ASSIGN_OR_RETURN(joined, MergeShapes(joined, shape));
  }
  context.set_shape(all_scalars ? context.shape(0) : joined);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareJoin(PrepareContext& context) {
  Dims steps(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) steps[i] = context.shape(i).rank() > 0 ? 1 : 0;
  const int64_t count = context.output_shape().num_elements();
  const double nanos = kNanosPerPiece * context.num_inputs();
  const std::string& separator = context.attr<std::string>("separator");
  return MakeKernel({.nanos = nanos * static_cast<double>(count)}, [=](const RunArgs& args) {
    args.parallel.ForRanges(count, nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        std::string& joined = args.out<std::string>()[i];
        SetText(joined, args.in<std::string>(0)[i * steps[0]]);
        for (int input = 1; input < std::ssize(steps); ++input) {
          AppendText(joined, separator);
          AppendText(joined, args.in<std::string>(input)[i * steps[input]]);
        }
      }
    });
  });
}

// The axes to join, slowest first: ReduceJoin lists them the other way round.
absl::StatusOr<Dims> JoinedAxes(const Dims& listed, int rank) {
  Dims axes;
  for (const int64_t given : listed) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank, "reduction dimension"));
    if (std::ranges::count(axes, axis) > 0) {
      return InvalidArgument("Duplicate reduction dimension {}", axis);
    }
    axes.insert(axes.begin(), axis);
  }
  return axes;
}

absl::Status InferReduceJoin(InferContext& context) {
  const Shape& input = context.shape(0);
  const bool keep_dims = context.attr<bool>("keep_dims");
  if (!input.has_rank()) return absl::OkStatus();
  const std::optional<Dims> listed = context.ints(1);
  if (!listed) {
    if (keep_dims) context.set_shape(Shape::OfRank(input.rank()));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Dims axes, JoinedAxes(*listed, input.rank()));
  Dims dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool joined = std::ranges::count(axes, axis) > 0;
    if (!joined || keep_dims) dims.push_back(joined ? 1 : input[axis]);
  }
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// Some of the axes of a tensor, counted through in row-major order.
class AxisWalk {
 public:
  void Add(const Shape& shape, int axis) {
    axes_.push_back({shape[axis], shape.Product(axis + 1, shape.rank())});
    count_ *= shape[axis];
  }

  int64_t count() const { return count_; }
  int64_t OffsetOf(int64_t position) const {
    int64_t offset = 0;
    for (size_t i = axes_.size(); i-- > 1; position /= axes_[i].size) {
      offset += position % axes_[i].size * axes_[i].stride;
    }
    return axes_.empty() ? 0 : offset + position * axes_[0].stride;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  absl::InlinedVector<Axis, 4> axes_;
  int64_t count_ = 1;
};

absl::StatusOr<KernelPtr> PrepareReduceJoin(PrepareContext& context) {
  const Shape& shape = context.shape(0);
  ASSIGN_OR_RETURN(const Dims axes, JoinedAxes(context.ints(1), shape.rank()));
  AxisWalk kept;
  AxisWalk pieces;
  for (const int64_t axis : axes) pieces.Add(shape, static_cast<int>(axis));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.Add(shape, axis);
  }
  const double nanos = kNanosPerPiece * static_cast<double>(pieces.count());
  const std::string& separator = context.attr<std::string>("separator");
  return MakeKernel({.nanos = nanos * static_cast<double>(kept.count())}, [=](const RunArgs& args) {
    args.parallel.ForRanges(kept.count(), nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = kept.OffsetOf(i);
        std::string& joined = args.out<std::string>()[i];
        joined.clear();
        for (int64_t piece = 0; piece < pieces.count(); ++piece) {
          if (piece > 0) AppendText(joined, separator);
          AppendText(joined, args.in<std::string>(0)[first + pieces.OffsetOf(piece)]);
        }
      }
    });
  });
}

// Of an n-gram and of its padding. The work grows with the square of it.
constexpr int64_t kMaxNGramWidth = 1 << 10;

class NGramKernel final : public Kernel {
 public:
  explicit NGramKernel(const PrepareContext& context)
      : Kernel({.nanos = 40 * static_cast<double>(context.shape(0)[0]) *
                         static_cast<double>(context.attr<Ints>("ngram_widths").size())}),
        tokens_(context.shape(0)[0]),
        splits_(context.shape(1)[0]),
        splits_dtype_(context.dtype(1)),
        widths_(context.attr<Ints>("ngram_widths")),
        pad_width_(context.attr<int64_t>("pad_width")),
        preserves_short_(context.attr<bool>("preserve_short_sequences")),
        separator_(context.attr<std::string>("separator")),
        left_pad_(context.attr<std::string>("left_pad")),
        right_pad_(context.attr<std::string>("right_pad")) {}

  absl::Status Run(const RunArgs& args) const override {
    ASSIGN_OR_RETURN(const RowSplits rows,
                     ReadSplits(splits_dtype_, args.inputs[1], splits_, tokens_, "data_splits"));
    RowSplits splits(rows.size());
    for (size_t row = 1; row < rows.size(); ++row) {
      splits[row] = splits[row - 1];
      ForEachWidth(rows[row] - rows[row - 1], [&](int64_t, int64_t, int64_t count) {
        splits[row] = AddDims(splits[row], count);
      });
    }
    ASSIGN_OR_RETURN(std::string * ngram, AllocateAs<std::string>(args, 0, {splits.back()}));
    for (size_t row = 1; row < rows.size(); ++row) {
      const std::span tokens(args.in<std::string>(0) + rows[row - 1], rows[row] - rows[row - 1]);
      ForEachWidth(std::ssize(tokens), [&](int64_t width, int64_t padding, int64_t count) {
        for (int64_t i = 0; i < count; ++i) Join(tokens, i - padding, width, *ngram++);
      });
    }
    return WriteSplits(splits, splits_dtype_, args, 1);
  }

 private:
  // Calls visit(width, padding, count) for the n-grams of each width in a row of `length` tokens.
  void ForEachWidth(int64_t length, const auto& visit) const {
    if (tokens_ == 0) return;  // as in TensorFlow, not even padding then makes an n-gram
    if (widths_.size() > 16) CheckInterrupt();
    bool any = false;
    for (const int64_t width : widths_) {
      const int64_t padding = pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
      const int64_t count = std::max<int64_t>(length + 2 * padding - width + 1, 0);
      visit(width, padding, count);
      any = any || count > 0;
    }
    if (preserves_short_ && !any && length > 0) visit(length + 2 * pad_width_, pad_width_, 1);
  }

  void Join(std::span<const std::string> tokens, int64_t first, int64_t width,
            std::string& ngram) const {
    CheckInterrupt();
    ngram.clear();
    for (int64_t i = first; i < first + width; ++i) {
      if (i > first) AppendText(ngram, separator_);
      AppendText(ngram, i < 0 ? left_pad_ : i < std::ssize(tokens) ? tokens[i] : right_pad_);
    }
  }

  int64_t tokens_;
  int64_t splits_;
  DType splits_dtype_;
  Ints widths_;
  int64_t pad_width_;
  bool preserves_short_;
  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
};

absl::Status InferNGrams(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 1, "data"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 1, "data_splits"));
  const Ints& widths = context.attr<Ints>("ngram_widths");
  const int64_t pad_width = context.attr<int64_t>("pad_width");
  for (const int64_t width : widths) {
    if (width < 1) return InvalidArgument("ngram_widths must be positive, but has {}", width);
    if (width > kMaxElements || (pad_width < 0 && width > kMaxNGramWidth)) {
      return InvalidArgument("ngram_widths has {}, but the most is {}", width, kMaxNGramWidth);
    }
  }
  if (pad_width > kMaxNGramWidth) {
    return InvalidArgument("pad_width is {}, but the most is {}", pad_width, kMaxNGramWidth);
  }
  if (pad_width < 0 && widths.empty() && context.attr<bool>("preserve_short_sequences")) {
    return InvalidArgument(
        "pad_width must not be negative with preserve_short_sequences and no ngram_widths, but is "
        "{}",
        pad_width);
  }
  context.set_shape(0, {kUnknown});
  context.set_shape(1, {context.shape(1).num_elements()});
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareNGrams(PrepareContext& context) {
  return std::make_unique<NGramKernel>(context);
}

}  // namespace

constinit const OpDef kStringJoin = {.name = "StringJoin",
                                     .inputs = "inputs: N*string",
                                     .outputs = "output: string",
                                     .attrs = "N: int, separator: bytes = ''",
                                     .infer = InferJoin,
                                     .prepare = PrepareJoin};

constinit const OpDef kReduceJoin = {.name = "ReduceJoin",
                                     .inputs = "inputs: string, reduction_indices: known int32",
                                     .outputs = "output: string",
                                     .attrs = "keep_dims: bool = false, separator: bytes = ''",
                                     .infer = InferReduceJoin,
                                     .prepare = PrepareReduceJoin};

constinit const OpDef kStringNGrams = {
    .name = "StringNGrams",
    .inputs = "data: string, data_splits: Tsplits",
    .outputs = "ngrams: string, ngrams_splits: Tsplits",
    .attrs =
        "separator: bytes, ngram_widths: ints, left_pad: bytes, right_pad: bytes, "
        "pad_width: int, preserve_short_sequences: bool, Tsplits: index = int64",
    .traits = kSizesOutputs,
    .infer = InferNGrams,
    .prepare = PrepareNGrams};

}  // namespace tracefn::internal

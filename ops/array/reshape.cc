// Ops that give the same elements another shape. All are views.
#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/simplify.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// A number of elements: `product` times each of `others`, which are zeros, symbols and kUnknown.
struct Factors {
  explicit Factors(const Shape& shape) {
    for (const int64_t dim : shape.dims()) {
      if (dim > 0) {
        product = MultiplyDims(product, dim);
      } else {
        others.push_back(dim);
      }
    }
  }

  int64_t product = 1;
  Dims others;
};

// Zeros cancel as symbols do, since a symbol may turn out to be zero.
void CancelCommon(Factors& a, Factors& b) {
  for (size_t i = b.others.size(); i-- > 0;) {
    const auto match = std::ranges::find(a.others, b.others[i]);
    if (match == a.others.end() || *match == kUnknown) continue;
    a.others.erase(match);
    b.others.erase(b.others.begin() + static_cast<ptrdiff_t>(i));
  }
}

bool HaveSameFactors(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return false;
  Factors of_a(a);
  Factors of_b(b);
  CancelCommon(of_a, of_b);
  return of_a.product == of_b.product && of_a.others.empty() && of_b.others.empty();
}

// The size that -1 stands for, where `rest` is the requested shape with a 1 in its place.
absl::StatusOr<int64_t> MissingDim(const Shape& input, const Shape& rest) {
  if (!input.has_rank()) return kUnknown;
  Factors have(input);
  Factors want(rest);
  CancelCommon(have, want);
  if (!want.others.empty() && !(input.is_static() && rest.is_static())) return kUnknown;
  if (have.others.empty()) {
    // An empty tensor fits whether or not the division is exact.
    if (have.product % want.product == 0 || input.num_elements() == 0) {
      return have.product / want.product;
    }
    if (!input.is_static()) return kUnknown;
    return InvalidArgument(
        "Input to reshape is a tensor with {} values (shape {}), but the requested shape requires "
        "a "
        "multiple of {}",
        have.product, input, want.product);
  }
  if (std::ranges::count(have.others, 0) > 0) return 0;
  return have.others.size() == 1 && have.product == want.product ? have.others[0] : kUnknown;
}

absl::Status InferReshape(InferContext& context) {
  const Shape& input = context.shape(0);
  const Shape& sizes = context.shape(1);
  if (sizes.rank() > 1 || sizes.num_elements() > kMaxRank) {
    return InvalidArgument("shape must be a vector of at most {} sizes, but has shape {}", kMaxRank,
                           sizes);
  }
  const std::optional<Dims> requested = context.partial_ints(1);
  if (!requested) return absl::OkStatus();

  Shape shape{std::span(*requested)};
  int missing = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == -1 && missing >= 0) {
      return InvalidArgument("Only one input size may be -1, not both {} and {}, in shape {}",
                             missing, axis, Shape(*requested));
    }
    if (shape[axis] == -1) {
      missing = axis;
      shape[axis] = 1;
    } else if (SurelyNegative(shape[axis])) {
      return InvalidArgument("Size {} must be non-negative, not {}", axis, shape[axis]);
    }
  }
  if (Factors(shape).product > kMaxElements) {
    return InvalidArgument("the requested shape {} has too many elements", Shape(*requested));
  }
  if (missing >= 0) {
    ASSIGN_OR_RETURN(shape[missing], MissingDim(input, shape));
  }
  if (SurelyDifferent(input.num_elements(), shape.num_elements())) {
    return InvalidArgument(
        "Input to reshape is a tensor with {} values (shape {}), but the requested shape has {} "
        "(shape {})",
        input.num_elements(), input, shape.num_elements(), Shape(*requested));
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferExpandDims(InferContext& context) {
  const Shape& input = context.shape(0);
  ASSIGN_OR_RETURN(const int64_t given, ReadScalar(context, 1, "dim"));
  if (!input.has_rank()) return absl::OkStatus();
  if (!IsKnown(given)) {
    context.set_shape(Shape::OfRank(input.rank() + 1));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.rank() + 1, "dim"));
  Dims dims = input.dims();
  dims.insert(dims.begin() + axis, 1);
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

absl::Status InferSqueeze(InferContext& context) {
  const Shape& input = context.shape(0);
  const Ints& listed = context.attr<Ints>("squeeze_dims");
  if (!input.has_rank() || (listed.empty() && !input.is_static())) return absl::OkStatus();
  Dims axes;
  for (const int64_t given : listed) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.rank(), "squeeze_dims"));
    if (SurelyDifferent(input[axis], 1)) {
      return InvalidArgument(
          "Can not squeeze dim[{}], expected a dimension of 1, got {} in shape {}", axis,
          input[axis], input);
    }
    axes.push_back(axis);
  }
  Dims dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool goes = listed.empty() ? input[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (!goes) dims.push_back(input[axis]);
  }
  context.set_shape(std::move(dims));
  return absl::OkStatus();
}

// Reshape(Reshape(x, a), b) -> Reshape(x, b), and likewise over ExpandDims and Squeeze, where the
// inner one cannot fail.
bool MergeReshapes(Graph& graph, Node& node) {
  for (const OpDef* op : {&kReshape, &kExpandDims, &kSqueeze}) {
    const Node* inner = node.input(0).ProducerIf(*op);
    if (inner == nullptr || !HaveSameFactors(inner->input(0).shape(), inner->output().shape())) {
      continue;
    }
    return graph
        .Redefine(node, {.op = &kReshape,
                         .inputs = {inner->input(0), node.input(1)},
                         .origins = {node.origins().begin(), node.origins().end()}})
        .ok();
  }
  return false;
}

constexpr Rule kMergeReshapes = {.name = "merge-reshapes", .apply = MergeReshapes};
constexpr const Rule* kReshapeRules[] = {&kMergeReshapes, &kDropSameShape};
constexpr const Rule* kSqueezeRules[] = {&kDropSameShape};

absl::StatusOr<KernelPtr> PrepareView(PrepareContext& /*context*/) { return MakeViews({{}}); }

}  // namespace

constinit const OpDef kReshape = {.name = "Reshape",
                                  .inputs = "tensor: T, shape: known Tshape",
                                  .outputs = "output: T",
                                  .attrs = "T: any, Tshape: index = int32",
                                  .traits = kMovesElements,
                                  .infer = InferReshape,
                                  .prepare = PrepareView,
                                  .rules = kReshapeRules};

constinit const OpDef kExpandDims = {.name = "ExpandDims",
                                     .inputs = "input: T, dim: known Tdim",
                                     .outputs = "output: T",
                                     .attrs = "T: any, Tdim: index = int32",
                                     .traits = kMovesElements,
                                     .infer = InferExpandDims,
                                     .prepare = PrepareView};

constinit const OpDef kSqueeze = {.name = "Squeeze",
                                  .inputs = "input: T",
                                  .outputs = "output: T",
                                  .attrs = "T: any, squeeze_dims: ints = []",
                                  .traits = kMovesElements,
                                  .infer = InferSqueeze,
                                  .prepare = PrepareView,
                                  .rules = kSqueezeRules};

}  // namespace tracefn::internal

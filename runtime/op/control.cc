#include "tracefn/runtime/op/control.h"

#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {
namespace {

constexpr OpDef IfNamed(std::string_view name) {
  return {.name = name,
          .inputs = "cond: Tcond, input: Tin",
          .outputs = "output: Tout",
          .attrs =
              "Tcond: any, Tin: types, Tout: types, then_branch: func, else_branch: func, "
              "output_shapes: shapes = []"};
}

constexpr OpDef CaseNamed(std::string_view name) {
  return {.name = name,
          .inputs = "branch_index: int32, input: Tin",
          .outputs = "output: Tout",
          .attrs = "Tin: types, Tout: types, branches: funcs, output_shapes: shapes = []"};
}

constexpr OpDef WhileNamed(std::string_view name) {
  return {.name = name,
          .inputs = "input: T",
          .outputs = "output: T",
          .attrs =
              "T: types, cond: func, body: func, output_shapes: shapes = [], "
              "parallel_iterations: int = 10"};
}

absl::Status InferFail(InferContext& context) {
  return {static_cast<absl::StatusCode>(context.attr<int64_t>("code")),
          context.attr<std::string>("message")};
}

}  // namespace

constinit const OpDef kCase = CaseNamed("Case");
constinit const OpDef kIf = IfNamed("If");
constinit const OpDef kStatelessCase = CaseNamed("StatelessCase");
constinit const OpDef kStatelessIf = IfNamed("StatelessIf");
constinit const OpDef kStatelessWhile = WhileNamed("StatelessWhile");
constinit const OpDef kWhile = WhileNamed("While");

// kStateful keeps these from being folded or merged, whatever their bodies hold.
constinit const OpDef kBranch = {.name = "_Branch",
                                 .inputs = "selector: Tselector, input: Tin",
                                 .outputs = "output: Tout",
                                 .attrs = "Tselector: any, Tin: types, Tout: types, by_index: bool",
                                 .traits = kStateful};

constinit const OpDef kLoop = {.name = "_Loop",
                               .inputs = "input: Tin",
                               .outputs = "output: Tout",
                               .attrs = "Tin: types, Tout: types",
                               .traits = kStateful};

constinit const OpDef kFail = {.name = "_Fail",
                               .outputs = "output: Tout",
                               .attrs = "Tout: types, code: int, message: bytes",
                               .traits = kStateful,
                               .infer = InferFail};

Attrs FailAttrs(const absl::Status& error, std::vector<DType> outputs) {
  return {{"Tout", std::move(outputs)},
          {"code", static_cast<int64_t>(error.code())},
          {"message", std::string(MessageOf(error))}};
}

absl::StatusOr<bool> IsTrue(DType dtype, const Shape& shape, const void* elements) {
  if (shape.rank() > 0) return shape.num_elements() > 0;
  if (dtype == DType::kBool) return *static_cast<const bool*>(elements);
  if (dtype == DType::kString) return !static_cast<const std::string*>(elements)->empty();
  if (!kRealTypes.contains(dtype)) {
    return InvalidArgument("a condition cannot be of dtype {}", NameOf(dtype));
  }
  return Visit<kRealTypes>(dtype, [&]<typename T>() {
    return static_cast<Widened<T>>(*static_cast<const T*>(elements)) != 0;
  });
}

absl::StatusOr<int> ChooseBody(const Attrs& attrs, int bodies, DType dtype, const Shape& shape,
                               const void* selector) {
  if (!*attrs.Find<bool>("by_index")) {
    ASSIGN_OR_RETURN(const bool condition, IsTrue(dtype, shape, selector));
    return condition ? 0 : 1;
  }
  if (dtype != DType::kInt32 || shape.rank() != 0) {
    return InvalidArgument("branch_index must be an int32 scalar, but is {} of shape {}",
                           NameOf(dtype), shape);
  }
  const int32_t index = *static_cast<const int32_t*>(selector);
  return index >= 0 && index < bodies ? index : bodies - 1;
}

}  // namespace tracefn::internal

#include "tracefn/tracer/internal/callables.h"

#include "tracefn/tracer/internal/body.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/trace_function.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn::internal {

TraceKey KeyOf(const Nest& nest) {
  KeyTokens tokens;
  nest.AddTokens(tokens);
  return TraceKey(tokens.span());
}

std::vector<Tensor> TensorsIn(const Nest& nest) {
  KeyTokens tokens;
  nest.AddTokens(tokens);
  const Tensors tensors = TensorsOf(tokens.span());
  return {tensors.begin(), tensors.end()};
}

Nest CallEagerly(const NestFunction& function, std::span<const Nest> arguments) {
  struct Restore {
    SourceLocation site;
    ~Restore() { thread_state.call_site = site; }
  } const restore = {std::exchange(thread_state.call_site, {})};
  return function(arguments);
}

TracedFunction TraceCallable(const NestFunction& function, std::span<const Nest> examples,
                             std::span<const TensorInfo> parameters) {
  Nest returned;
  const auto run = [&](std::span<Tensor> tensors, KeyTokens& tokens) {
    std::vector<Nest> arguments;
    for (const Nest& example : examples) {
      arguments.push_back(example.With(tensors));
      tensors = tensors.subspan(TensorsIn(example).size());
    }
    returned = function(arguments);
    returned.AddTokens(tokens);
    return returned.value();
  };
  Traced body = TraceBody(parameters, run, CallerLine());
  return {std::move(body), std::move(returned)};
}

void CheckTurn(KeyParts before, KeyParts after, bool with_shapes) {
  if (!SameStructure(before, after)) {
    Fail(
        "the loop variables must keep their structure, and what is no tensor its value, but they "
        "enter the loop as {} and are {} after one iteration",
        KeyText(before), KeyText(after));
  }
  int position = -1;
  for (size_t i = 0; i < before.size(); ++i) {
    const KeyPart& a = before[i];
    const KeyPart& b = after[i];
    if (a.token.is_tensor()) ++position;
    const TensorArraySpec* array = AsTensorArraySpec(a);
    const TensorArraySpec* next = AsTensorArraySpec(b);
    if (DTypeIn(a) != DTypeIn(b)) {
      Fail<TypeError>(
          "loop variable {} enters the loop with dtype {}, but has dtype {} after one iteration",
          position, DTypeIn(a), DTypeIn(b));
    }
    if (!with_shapes) continue;
    if (a.token.is_tensor() && !Covers(a.shape, b.shape)) {
      Fail(
          "loop variable {} enters the loop with shape {}, but has shape {} after one iteration. "
          "To let it vary, leave the dimension open in .shape_invariants.",
          position, ToTensorShape(a.shape), ToTensorShape(b.shape));
    }
    if (array != nullptr &&
        ((array->size >= 0 && array->size != next->size) ||
         !Covers(ToShape(array->element_shape), ToShape(next->element_shape)))) {
      Fail("loop variable {} enters the loop as {}, but is {} after one iteration", position,
           *array, *next);
    }
  }
}

}  // namespace tracefn::internal

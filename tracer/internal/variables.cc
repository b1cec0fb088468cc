#include "tracefn/tracer/internal/variables.h"

#include "tracefn/ops/state/operand.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/origin.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/recorder.h"
#include "tracefn/tracer/structure.h"

namespace tracefn {
namespace internal {
namespace {

// A variable's part in a key is a variable without a value, which only describes.
const VariableCell& Described(const void* variable) {
  return VariableAccess::cell(*static_cast<const Variable*>(variable));
}

bool LookAlike(const void* a, const void* b) {
  const VariableCell& x = Described(a);
  const VariableCell& y = Described(b);
  return x.dtype() == y.dtype() && x.shape() == y.shape() && x.trainable() == y.trainable();
}

std::shared_ptr<const void> Describe(const void* variable) {
  const VariableCell& cell = Described(variable);
  return std::make_shared<Variable>(VariableAccess::Make(
      std::make_shared<VariableCell>(cell.name(), cell.dtype(), cell.shape(), cell.trainable())));
}

std::string DescriptionText(const void* variable) {
  const VariableCell& cell = Described(variable);
  return fmt::format("{} Variable, shape={}{}", cell.dtype(), ToTensorShape(cell.shape()),
                     cell.trainable() ? "" : ", trainable=False");
}

constexpr int kVariableParts = 3;
constexpr ObjectOps kDescriptionOps = {LookAlike, Describe, DescriptionText};
constexpr TokenType kDescriptionToken = {.kind = TokenKind::kObject, .object = &kDescriptionOps};

}  // namespace

VariableCell* CellOf(const Tensor& handle) {
  const Array& array = TensorAccess::array(handle);
  return ConstantVariable(array ? array : SymbolOf(handle).info.value);
}

VariableCell& VariableAccess::cell(const Variable& variable) {
  if (!variable.has_value()) {
    throw ValueError(AtLine("this Variable has no value", thread_state.call_site));
  }
  VariableCell* cell = CellOf(variable.handle_);
  if (cell == nullptr) {
    throw TypeError(
        AtLine("a Variable cannot be carried by a loop or chosen by a branch: capture "
               "it, or pass its read_value()",
               thread_state.call_site));
  }
  return *cell;
}

Variable VariableAccess::Make(std::shared_ptr<VariableCell> cell) {
  return Make(TensorAccess::Make(MakeHandle(DType::kResource, std::move(cell))));
}

Tensor ReadVariable(const Tensor& handle, SourceLocation location) {
  const CallSite site(location);
  if (thread_state.trace != nullptr) {
    return Apply(kReadVariableOp, {handle}, {{"dtype", CellOf(handle)->dtype()}});
  }
  const absl::StatusOr<Array> value = ConstantVariable(EagerArray(handle, location))->Read();
  if (!value.ok())
    ThrowIfError(AtNode(value.status(), {"", kReadVariableOp.name, site.location()}));
  // A view, so that a tape can tell two reads apart.
  Tensor read = TensorAccess::Make(value->View(value->shape()));
  if (const Recorder* recorder = thread_state.recorder) {
    recorder->note_op(kReadVariableOp, {{"dtype", value->dtype()}}, {handle}, {&read, 1},
                      site.location());
  }
  return read;
}

void CheckAssignable(const Variable& variable, const Operand& value) {
  if (value.literal() != nullptr || DTypeOf(value) == variable.dtype()) return;
  throw ValueError(
      AtLine(fmt::format("variable '{}' is {}, but was given a {} tensor: use tf::cast",
                         variable.name(), variable.dtype(), DTypeOf(value)),
             thread_state.call_site));
}

void FlattenVariable(const Variable& variable, KeyTokens& tokens) {
  if (!variable.has_value()) return tokens.Add(TensorToken(Tensor()));
  // An argument that is the same as an earlier one shares its symbol.
  const VariableCell* cell = &VariableAccess::cell(variable);
  uint64_t first_of_it = 0;
  for (const KeyToken& token : tokens.span()) {
    if (token.type != &kVariableToken) continue;
    if (token.pointer == cell) break;
    ++first_of_it;
  }
  tokens.Add({&kVariableToken, cell, kVariableParts});
  tokens.Add({&kDescriptionToken, &variable, 0});
  tokens.Add({&kTokenType<uint64_t>, nullptr, first_of_it});
  tokens.Add(TensorToken(VariableAccess::handle(variable)));
}

std::optional<VariableKey> VariableKeyAt(KeyParts parts, const KeyPart& tensor) {
  const ptrdiff_t start = &tensor - parts.data() - kVariableParts;
  if (start < 0 || parts[start].token.type != &kVariableToken) return std::nullopt;
  const auto& described = *static_cast<const Variable*>(parts[start + 1].token.pointer);
  return VariableKey{TensorAccess::array(VariableAccess::handle(described)),
                     parts[start + 2].token.bits};
}

}  // namespace internal

Operand::Operand(const Variable& variable, SourceLocation location)
    : tensor_(internal::VariableAccess::handle(variable)),
      read_(internal::ReadVariable),
      location_(location) {
  const internal::CallSite site(location);
  internal::VariableAccess::cell(variable);
}

}  // namespace tracefn

#include "tracefn/tracer/gradients/rules/table.h"

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn::internal::rules {
namespace {

// These give None by design, as in TensorFlow.
constexpr Entry kWithoutGradient[] = {"Ceil",
                                      "Floor",
                                      "FloorDiv",
                                      "Rint",
                                      "Round",
                                      "TruncateDiv",
                                      "OnesLike",
                                      "ZerosLike",
                                      "StopGradient",
                                      "Range",
                                      "RaggedRange",
                                      "LookupTableExportV2",
                                      "LookupTableFindV2"};

const Entry* Find(std::string_view op) {
  // Never destroyed, so that it serves static destructors too.
  static const auto* const table = [] {
    auto* by_name = new HashMap<std::string_view, const Entry*>;
    for (const Family family :
         {ArrayRules(), ElementwiseRules(), ImageRules(), NetworkRules(), ProductRules(),
          ReductionRules(), SignalRules(), Family(kWithoutGradient)}) {
      for (const Entry& entry : family) by_name->emplace(entry.op, &entry);
    }
    return by_name;
  }();
  const auto found = table->find(op);
  return found != table->end() ? found->second : nullptr;
}

Term GradientOf(const GradientContext& context, int output, bool conjugates) {
  const Term gradient = context.gradient(output);
  return gradient && conjugates ? Conj(gradient) : gradient;
}

}  // namespace

Step::Step(GradientContext& context, bool conjugates)
    : x(context.input()),
      y(context.output()),
      g(GradientOf(context, 0, conjugates)),
      context_(context),
      conjugates_(conjugates) {}

Term Step::in(int input) const { return context_.input(input); }
Term Step::out(int output) const { return context_.output(output); }
Term Step::grad(int output) const { return GradientOf(context_, output, conjugates_); }

Terms Step::grads() const {
  Terms all;
  for (int i = 0; i < outputs(); ++i) {
    all.push_back(context_.gradient(i).has_value() ? grad(i) : ZerosLike(out(i)));
  }
  return all;
}

int64_t Step::Int(std::string_view attr) const { return context_.attr<int64_t>(attr); }
bool Step::Flag(std::string_view attr) const { return context_.attr<bool>(attr); }
double Step::Float(std::string_view attr) const { return context_.attr<float>(attr); }
const Ints& Step::List(std::string_view attr) const { return context_.attr<Ints>(attr); }

const std::string& Step::Text(std::string_view attr) const {
  return context_.attr<std::string>(attr);
}

bool Step::Says(std::string_view attr, std::string_view text) const {
  const auto* value = context_.attrs.Find<std::string>(attr);
  return value != nullptr && *value == text;
}

Terms Step::AlikeOutputs(const OpDef& op, std::span<const Term> inputs, Settings settings) const {
  Attrs attrs = AttrsOf(settings);
  for (const AttrSpec& spec : op.signature().attrs) {
    const AttrValue* value = context_.attrs.Find(spec.name);
    if (value == nullptr || std::holds_alternative<DType>(*value) || attrs.Find(spec.name))
      continue;
    attrs.Set(spec.name, *value);
  }
  return OpOutputs(op, inputs, attrs);
}

Term Step::Alike(const OpDef& op, std::initializer_list<Term> inputs, Settings settings) const {
  return AlikeOutputs(op, std::span(inputs.begin(), inputs.end()), settings)[0];
}

void Step::Set(int input, const Term& gradient) {
  if (!gradient || !Wants(input)) return;
  context_.Set(input, ToTensor((conjugates_ ? Conj(gradient) : gradient).operand()));
}

void Step::Refuse(std::string_view what) const {
  Fail<LookupError>("gradient registry has no entry for: {}, with respect to {}", op().name, what);
}

void RunRule(GradientContext& context) {
  const Entry& entry = *Find(context.op.name);
  Step s(context, (entry.traits & kHolomorphic) != 0);
  if (const auto* whole = std::get_if<WholeRule>(&entry.rule)) return (*whole)(s);
  if (const auto* first = std::get_if<FirstInputRule>(&entry.rule)) {
    if (s.Wants(0)) s.Set(0, (*first)(s));
    return;
  }
  for (int i = 0; i < s.inputs(); ++i) {
    if (!s.Wants(i)) continue;
    Term gradient = std::get<EachInputRule>(entry.rule)(s, i);
    if ((entry.traits & kBroadcasts) != 0) {
      const Shape other = s.inputs() == 2 ? s.in(1 - i).shape() : Shape::UnknownRank();
      gradient = SumLike(gradient, s.in(i), other);
    }
    s.Set(i, gradient);
  }
}

}  // namespace tracefn::internal::rules

namespace tracefn::internal {

const GradientRule* FindGradientRule(std::string_view op) { return rules::Find(op); }

}  // namespace tracefn::internal

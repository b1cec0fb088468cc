// The rules of elementwise math and activations. They are chains of elementwise ops, which fuse.
// Where it can, a rule reads the output rather than the input, which the forward pass then need not
// keep apart from the product that made it.
#include <numbers>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

Term Erf(S s) { return s.g * (2 * std::numbers::inv_sqrtpi) * Op(kExp, -Square(s.x)); }
Term Asin(S s) { return s.g * Op(kRsqrt, 1 - Square(s.x)); }

// The output, or 1 where it is zero or not finite and the gradient is zero. TensorFlow's roots and
// reciprocals keep such a zero, and `where(x > 0, sqrt(x), 0)` relies on it.
Term TamedOutput(S s) {
  const Term is_regular = Equal(s.y / s.y, 1);  // NOLINT(misc-redundant-expression)
  return Where(Equal(s.g, 0), Where(is_regular, s.y, 1), s.y);
}

Term Reciprocal(S s) { return -s.g * Square(TamedOutput(s)); }

Term Rsqrt(S s) {
  const Term y = TamedOutput(s);
  return s.g * -0.5 * y * Square(y);
}

Term Selu(S s) {
  constexpr double kScale = 1.0507009873554804934193349852946;
  constexpr double kScaledAlpha = 1.7580993408473768599402175208123;
  return s.g * Where(s.y < 0, s.y + kScaledAlpha, kScale);
}

Term Same(S s, int /*input*/) { return s.g; }

Term Divide(S s, int input) {
  const Term quotient = s.g / s.in(1);
  return input == 0 ? quotient : -quotient * s.y;
}

Term DivideNoNan(S s, int input) {
  return input == 0 ? Op(kDivNoNan, {s.g, s.in(1)}) : s.g * Op(kDivNoNan, {-s.y, s.in(1)});
}

Term MultiplyNoNan(S s, int input) {
  return input == 0 ? Op(kMulNoNan, {s.g, s.in(1)}) : Op(kMulNoNan, {s.x, s.g});
}

template <const OpDef& kQuotient>
Term Remainder(S s, int input) {
  return input == 0 ? s.g : -s.g * Op(kQuotient, {s.x, s.in(1)});
}

// A tie goes wholly to the first operand.
template <const OpDef& kFirstWins>
Term Extreme(S s, int input) {
  const Term first = Op(kFirstWins, {s.x, s.in(1)});
  return input == 0 ? Where(first, s.g, 0) : Where(first, 0, s.g);
}

Term Pow(S s, int input) {
  const Term exponent = s.in(1);
  if (input == 0) return s.g * exponent * Op(kPow, {s.x, exponent - 1});
  // A base without a logarithm gives the exponent 0.
  const Term has_log = kComplexTypes.contains(s.x.dtype()) ? Op(kNotEqual, {s.x, 0}) : s.x > 0;
  return s.g * s.y * Op(kLog, Where(has_log, s.x, 1));
}

Term SquaredDifference(S s, int input) { return s.g * (input == 0 ? 2 : -2) * (s.x - s.in(1)); }

Term Atan2(S s, int input) {
  return (input == 0 ? s.in(1) : -s.x) * (s.g / (Square(s.x) + Square(s.in(1))));
}

Term SelectV2(S s, int input) { return input == 1 ? Where(s.x, s.g, 0) : Where(s.x, 0, s.g); }

Term Select(S s, int input) {
  const Term zeros = ZerosLike(s.g);
  return input == 1 ? Op(kSelect, {s.x, s.g, zeros}) : Op(kSelect, {s.x, zeros, s.g});
}

// An element that lies on a bound keeps its gradient.
Term Clip(S s, int input) {
  if (input == 1) return Where(s.x < s.in(1), s.g, 0);
  if (input == 2) return Where(s.x > s.in(2), s.g, 0);
  return Where(s.x < s.in(1), 0, Where(s.x > s.in(2), 0, s.g));
}

Term BiasAdd(S s, int input) {
  if (input == 0) return s.g;
  const Term axes = Iota(RankOf(s.g));
  if (s.Says("data_format", "NHWC")) return Sum(s.g, Between(axes, {}, -1));
  return Sum(s.g, Join({Ints{0}, Between(axes, 2, {})}));
}

constexpr unsigned kBoth = kHolomorphic | kBroadcasts;

constexpr Entry kRules[] = {
    {"Abs", [](S s) { return s.g * Op(kSign, s.x); }},
    {"Acos", [](S s) { return -Asin(s); }},
    {"Acosh", [](S s) { return s.g / Op(kSinh, s.y); }},
    {"Asin", Asin},
    {"Asinh", [](S s) { return s.g / Op(kCosh, s.y); }},
    {"Atan", [](S s) { return s.g / (1 + Square(s.x)); }},
    {"Atanh", [](S s) { return s.g / (1 - Square(s.x)); }},
    {"Cos", [](S s) { return -s.g * Op(kSin, s.x); }, kHolomorphic},
    {"Cosh", [](S s) { return s.g * Op(kSinh, s.x); }, kHolomorphic},
    {"Erf", Erf},
    {"Erfc", [](S s) { return -Erf(s); }},
    {"Exp", [](S s) { return s.g * s.y; }, kHolomorphic},
    {"Expm1", [](S s) { return s.g * Op(kExp, s.x); }},
    {"Inv", Reciprocal, kHolomorphic},
    {"Log", [](S s) { return s.g / s.x; }, kHolomorphic},
    {"Log1p", [](S s) { return s.g / (1 + s.x); }},
    {"Neg", [](S s) { return -s.g; }},
    {"Reciprocal", Reciprocal, kHolomorphic},
    {"Rsqrt", Rsqrt, kHolomorphic},
    {"Sigmoid", [](S s) { return s.g * s.y * (1 - s.y); }, kHolomorphic},
    {"Sign", [](S s) { return ZerosLike(s.x); }},
    {"Sin", [](S s) { return s.g * Op(kCos, s.x); }, kHolomorphic},
    {"Sinh", [](S s) { return s.g * Op(kCosh, s.x); }, kHolomorphic},
    {"Sqrt", [](S s) { return s.g * 0.5 / TamedOutput(s); }, kHolomorphic},
    {"Square", [](S s) { return s.g * (s.x * 2); }, kHolomorphic},
    {"Tan", [](S s) { return s.g * (1 + Square(s.y)); }, kHolomorphic},
    {"Tanh", [](S s) { return s.g * (1 - Square(s.y)); }, kHolomorphic},

    {"Elu", [](S s) { return Where(s.y < 0, s.g * (s.y + 1), s.g); }},
    {"LeakyRelu", [](S s) { return Where(s.x > 0, s.g, s.g * s.Float("alpha")); }},
    {"Relu", [](S s) { return Where(s.y > 0, s.g, 0); }},
    {"Relu6", [](S s) { return Where(s.y > 0, Where(s.y < 6, s.g, 0), 0); }},
    {"Selu", Selu},
    {"Softplus", [](S s) { return s.g * Op(kSigmoid, s.x); }},
    {"Softsign", [](S s) { return s.g / Square(1 + Op(kAbs, s.x)); }},

    {"Add", Same, kBroadcasts},
    {"AddV2", Same, kBroadcasts},
    {"Atan2", Atan2, kBroadcasts},
    {"Div", Divide, kBoth},
    {"DivNoNan", DivideNoNan, kBoth},
    {"FloorMod", Remainder<kFloorDiv>, kBroadcasts},
    {"Maximum", Extreme<kGreaterEqual>, kBroadcasts},
    {"Minimum", Extreme<kLessEqual>, kBroadcasts},
    {"Mod", Remainder<kTruncateDiv>, kBroadcasts},
    {"Mul", [](S s, int input) { return s.g * s.in(1 - input); }, kBoth},
    {"MulNoNan", MultiplyNoNan, kBoth},
    {"Pow", Pow, kBoth},
    {"RealDiv", Divide, kBoth},
    {"SquaredDifference", SquaredDifference, kBroadcasts},
    {"Sub", [](S s, int input) { return input == 0 ? s.g : -s.g; }, kBroadcasts},
    {"TruncateMod", Remainder<kTruncateDiv>, kBroadcasts},

    {"AddN", Same},
    {"BiasAdd", BiasAdd},
    {"Cast", [](S s) { return Cast(s.g, s.x.dtype()); }},
    {"ClipByValue", Clip, kBroadcasts},
    {"Select", Select},
    {"SelectV2", SelectV2, kBroadcasts},
};

}  // namespace

Family ElementwiseRules() { return kRules; }

}  // namespace tracefn::internal::rules

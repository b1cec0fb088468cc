// The rules of matrix products.
#include <algorithm>
#include <string>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

// A matrix as a product takes it.
struct Factor {
  Term matrix;
  bool flipped;

  Factor Flipped() const { return {matrix, !flipped}; }
};

// For the product a b: g b' and a' g, or their transposes for an input that was flipped.
Term ProductGradient(const Factor& a, const Factor& b, const Term& gradient, int input,
                     Term (*multiply)(const Factor&, const Factor&)) {
  const Factor g = {gradient, false};
  if (input == 0) return a.flipped ? multiply(b, g.Flipped()) : multiply(g, b.Flipped());
  return b.flipped ? multiply(g.Flipped(), a) : multiply(a.Flipped(), g);
}

Term Multiply(const Factor& a, const Factor& b) {
  return Op(kMatMul, {a.matrix, b.matrix},
            {{"transpose_a", a.flipped}, {"transpose_b", b.flipped}});
}

Term MultiplyBatches(const Factor& a, const Factor& b) {
  return Op(kBatchMatMulV2, {a.matrix, b.matrix}, {{"adj_x", a.flipped}, {"adj_y", b.flipped}});
}

Term MatMul(S s, int input) {
  return ProductGradient({s.x, s.Flag("transpose_a")}, {s.in(1), s.Flag("transpose_b")}, s.g, input,
                         Multiply);
}

Term AsOneMatrix(const Term& batch) {
  return Reshape(batch, Vector({Product(Between(DimsOf(batch), {}, -1)), DimOf(batch, -1)}));
}

Term BatchMatMul(S s, int input) {
  Factor a = {Cast(s.x, s.g.dtype()), s.Flag("adj_x")};
  const Factor b = {Cast(s.in(1), s.g.dtype()), s.Flag("adj_y")};
  Term g = s.g;
  const bool shares_weights = b.matrix.shape().rank() == 2;
  // One long product takes the place of many and of their sum.
  if (shares_weights && input == 1 && !a.flipped) {
    a.matrix = AsOneMatrix(a.matrix);
    g = AsOneMatrix(g);
  }
  Term gradient = ProductGradient(a, b, g, input, MultiplyBatches);
  Shape other = (input == 0 ? b : a).matrix.shape();
  // Only the batch axes broadcast.
  for (int axis = std::max(0, other.rank() - 2); axis < other.rank(); ++axis) other[axis] = 1;
  if (other.rank() != 2) gradient = SumLike(gradient, s.in(input), other);
  return Cast(gradient, s.in(input).dtype());
}

Term Adjoint(const Term& matrix) { return Conj(Op(kTranspose, {matrix, Ints{1, 0}})); }

Term SparseTimesDense(S s, int input) {
  const bool flips_a = s.Flag("adjoint_a");
  const bool flips_b = s.Flag("adjoint_b");
  if (input == 3) {
    const Term gradient =
        Op(kSparseTensorDenseMatMul, {s.x, s.in(1), s.in(2), s.g}, {{"adjoint_a", !flips_a}});
    return flips_b ? Adjoint(gradient) : gradient;
  }
  const Term b = flips_b ? Adjoint(s.in(3)) : s.in(3);
  const Term rows = Gather(s.x, flips_a ? 1 : 0, 1);
  const Term columns = Gather(s.x, flips_a ? 0 : 1, 1);
  const Term gradient = Sum(Gather(s.g, rows) * Conj(Gather(b, columns)), 1);
  return flips_a ? Conj(gradient) : gradient;
}

constexpr std::string_view kEllipsis = "...";

bool Has(std::string_view subscript, std::string_view part) {
  return subscript.find(part) != std::string_view::npos;
}

// The subscripts of an Einsum, seen from one input. `other` is empty if there is just one.
struct Subscripts {
  Subscripts(std::string_view equation, int input) {
    const size_t arrow = equation.find("->");
    const size_t comma = std::min(equation.find(','), arrow);
    own = equation.substr(0, comma);
    if (comma < arrow) other = equation.substr(comma + 1, arrow - comma - 1);
    if (input == 1) std::swap(own, other);
    output = equation.substr(arrow + 2);
  }

  // Gives letters to the `count` axes of an ellipsis that only the other input has, so that the
  // product sums over them.
  void NameEllipsis(int count) {
    std::string names;
    for (const char letter :
         std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
      if (std::ssize(names) < count && !Has(own + other, {&letter, 1})) names += letter;
    }
    if (std::ssize(names) < count) return;
    for (std::string* subscript : {&other, &output}) {
      const size_t at = subscript->find(kEllipsis);
      if (at != std::string::npos) subscript->replace(at, kEllipsis.size(), names);
    }
  }

  std::string own;
  std::string other;
  std::string output;
};

Term Contract(const Terms& inputs, const std::string& equation) {
  return Op(kEinsum, inputs, {{"equation", std::string_view(equation)}});
}

Term Einsum(S s, int input) {
  Subscripts subscripts(s.Text("equation"), input);
  const auto& [own, other, output] = subscripts;
  Terms factors = {s.g};
  if (s.inputs() == 2) {
    const Shape shape = factors.emplace_back(s.in(1 - input)).shape();
    if (shape.has_rank() && Has(other, kEllipsis) && !Has(own, kEllipsis)) {
      subscripts.NameEllipsis(shape.rank() - static_cast<int>(other.size() - kEllipsis.size()));
    }
  }
  const std::string from = (s.inputs() == 2 ? output + ',' + other : output) + "->";

  // Each letter once. The input was summed along those that nothing else has.
  std::string shared;
  std::string summed;
  for (const char letter : own) {
    if (letter == '.' || Has(shared + summed, {&letter, 1})) continue;
    (Has(other + output, {&letter, 1}) ? shared : summed) += letter;
  }
  const Term x = s.in(input);
  if (shared.size() + (Has(own, kEllipsis) ? kEllipsis.size() : 0) == own.size()) {
    if (!Has(other, kEllipsis)) return Contract(factors, from + own);
    if (own.starts_with(kEllipsis)) return SumLike(Contract(factors, from + own), x);
  }
  // With the ellipsis in front, broadcasting lines the axes up.
  const std::string plain = "..." + shared + summed;
  const Term diagonal = Contract({x}, own + "->" + plain);
  Term gradient = Contract(factors, from + "..." + shared);
  for (size_t i = 0; i < summed.size(); ++i) gradient = ExpandDims(gradient, -1);
  return Contract({SumLike(gradient + ZerosLike(diagonal), diagonal)}, plain + "->" + own);
}

constexpr Entry kRules[] = {
    {"BatchMatMul", BatchMatMul},     {"BatchMatMulV2", BatchMatMul},
    {"BatchMatMulV3", BatchMatMul},   {"Einsum", Einsum, kHolomorphic},
    {"MatMul", MatMul, kHolomorphic}, {"SparseTensorDenseMatMul", SparseTimesDense},
};

}  // namespace

Family ProductRules() { return kRules; }

}  // namespace tracefn::internal::rules

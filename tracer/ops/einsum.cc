// einsum and tensordot. The op takes one or two inputs and an explicit output; the rest is here.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <string>

#include "tracefn/ops/product/product_ops.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/linalg.h"

namespace tracefn {

using namespace internal;

namespace {

// In the order of an implicit output.
constexpr std::string_view kLabels = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// The ellipsis of `terms`, if they have one, and those of their labels that `keep` accepts.
std::string OutputOf(std::string_view terms, auto keep) {
  std::string output = terms.find("...") != terms.npos ? "..." : "";
  for (char label : kLabels) {
    if (terms.find(label) != terms.npos && keep(label)) output += label;
  }
  return output;
}

// The axes of a and of b that tensordot sums over, pair by pair.
std::pair<Ints, Ints> ContractedAxes(const IntList& axes, int rank_a, int rank_b) {
  const Ints given = RequireInts(axes, "axes");
  const Shape layout = StaticShapeOf(Packed(axes, "axes"));
  if (layout.rank() > 0) {
    if (layout.rank() > 2 || layout[0] != 2) {
      Fail("axes must be a number or a pair of lists, but has shape {}", layout);
    }
    const auto middle = given.begin() + std::ssize(given) / 2;
    return {Ints(given.begin(), middle), Ints(middle, given.end())};
  }
  if (given[0] < 0 || given[0] > std::min(rank_a, rank_b)) {
    Fail("cannot sum over {} axes of tensors of ranks {} and {}", given[0], rank_a, rank_b);
  }
  std::pair<Ints, Ints> pairs;
  for (int64_t i = 0; i < given[0]; ++i) {
    pairs.first.push_back(rank_a - given[0] + i);
    pairs.second.push_back(i);
  }
  return pairs;
}

}  // namespace

Tensor internal::Einsum(std::string_view equation, const Operands& inputs) {
  const NameScope scope("einsum", inputs.location());
  std::string text(equation);
  std::erase_if(text, absl::ascii_isspace);
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  const std::string output =
      arrow != text.npos
          ? text.substr(arrow + 2)
          : OutputOf(left, [&](char label) { return std::ranges::count(left, label) == 1; });
  const std::vector<std::string> terms = absl::StrSplit(left, ',');
  const std::span<const Operand> operands = inputs.items();
  if (terms.size() != operands.size()) {
    Fail("Got {} inputs for equation \"{}\", expecting {}", operands.size(), equation,
         terms.size());
  }
  if (terms.size() == 1) return Apply(kEinsum, {operands[0]}, {{"equation", left + "->" + output}});

  const DType dtype = SharedDType(operands);
  Tensor product = ToTensor(operands[0], dtype);
  std::string labels = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    const std::string pair = labels + ',' + terms[i];
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later];
    labels = i + 1 == terms.size()
                 ? output
                 : OutputOf(pair, [&](char label) { return needed.find(label) != needed.npos; });
    product =
        Apply(kEinsum, {product, operands[i]}, {{"equation", fmt::format("{}->{}", pair, labels)}});
  }
  return product;
}

Tensor linalg::tensordot(const Operand& a, const Operand& b, const IntList& axes) {
  const NameScope scope("Tensordot", a.location());
  const int rank_a = RequireRank(a, "tensordot");
  const int rank_b = RequireRank(b, "tensordot");
  if (rank_a + rank_b > std::ssize(kLabels)) {
    Fail("tensordot takes at most {} axes in all, but has {} and {}", kLabels.size(), rank_a,
         rank_b);
  }
  const std::string labels_a(kLabels.substr(0, rank_a));
  std::string labels_b(kLabels.substr(rank_a, rank_b));
  std::string output = labels_a + labels_b;
  const auto [axes_a, axes_b] = ContractedAxes(axes, rank_a, rank_b);
  for (size_t i = 0; i < axes_a.size(); ++i) {
    const char in_a = labels_a[RequireAxis(axes_a[i], rank_a)];
    char& in_b = labels_b[RequireAxis(axes_b[i], rank_b)];
    if (std::erase(output, in_a) + std::erase(output, in_b) != 2) {
      Fail("axes {} and {} name an axis twice", Shape(axes_a), Shape(axes_b));
    }
    in_b = in_a;
  }
  return Apply(kEinsum, {a, b},
               {{"equation", fmt::format("{},{}->{}", labels_a, labels_b, output)}}, scope.name());
}

}  // namespace tracefn

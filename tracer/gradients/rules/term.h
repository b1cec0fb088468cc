// The notation that gradient rules are written in.
//
// A rule computes with shapes as it does with any tensor. Whatever it computes from integers that
// are known while tracing is done at once, so one text serves static shapes, for which it records
// no shape arithmetic, and unknown ranks alike.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/tracer/operand.h"

namespace tracefn::internal::rules {

// A tensor, plain data that takes the dtype of the tensor beside it, or None. Unlike Operand's, its
// members are out of line, which keeps some two hundred rules small.
class Term {
 public:
  Term();
  Term(const Tensor& tensor);
  Term(int value);
  Term(int64_t value);
  Term(double value);
  Term(const Ints& vector);
  explicit Term(Array plain);
  Term(const Term& other);
  Term& operator=(const Term& other);
  ~Term();

  explicit operator bool() const;
  const Operand& operand() const { return operand_; }
  DType dtype() const;
  Shape shape() const;
  // The elements, if they are int32 or int64 and known now.
  std::optional<Dims> ints() const;

 private:
  Operand operand_;
};

using Terms = std::vector<Term>;

// An attribute, which refers to its value.
struct Setting {
  std::string_view name;
  std::variant<int64_t, bool, DType, std::string_view, const Ints*> value;
};
using Settings = std::initializer_list<Setting>;

Attrs AttrsOf(Settings settings);
Terms OpOutputs(const OpDef& op, std::span<const Term> inputs, const Attrs& attrs);
Terms OpOutputs(const OpDef& op, std::span<const Term> inputs, Settings settings = {});
// The first output.
Term Op(const OpDef& op, std::span<const Term> inputs, Settings settings = {});
Term Op(const OpDef& op, std::initializer_list<Term> inputs, Settings settings = {});
Term Op(const OpDef& op, const Term& input);

Term operator-(const Term& x);
Term operator+(const Term& x, const Term& y);
Term operator-(const Term& x, const Term& y);
Term operator*(const Term& x, const Term& y);
Term operator/(const Term& x, const Term& y);  // rounds integers down
Term operator%(const Term& x, const Term& y);
Term operator<(const Term& x, const Term& y);
Term operator>(const Term& x, const Term& y);
Term Equal(const Term& x, const Term& y);
Term Square(const Term& x);
Term Maximum(const Term& x, const Term& y);
Term Where(const Term& condition, const Term& x, const Term& y);
Term Cast(const Term& x, DType dtype);
// Real numbers stay as they are.
Term Conj(const Term& x);
Term Scalar(double value, DType dtype);

// Shapes, as int32 tensors. A negative axis or position counts from the end.
Term DimsOf(const Term& x);
Term DimOf(const Term& x, const Term& axis);
Term RankOf(const Term& x);
Term CountOf(const Term& x);
Term Product(const Term& vector);
Term Vector(std::initializer_list<Term> scalars);
Term Join(std::initializer_list<Term> vectors);
// A bound may be None.
Term Between(const Term& vector, const Term& begin, const Term& end);
Term Iota(const Term& count);  // 0, 1, 2...

Term Zeros(const Term& dims, DType dtype);
Term ZerosLike(const Term& x);
Term Reshape(const Term& x, const Term& dims);
Term ReshapeLike(const Term& x, const Term& model);
Term BroadcastLike(const Term& x, const Term& model);
Term ExpandDims(const Term& x, const Term& axis);
Term Sum(const Term& x, const Term& axes, bool keep_dims = false);
Term Gather(const Term& params, const Term& indices, int axis = 0);
// A negative id drops its row.
Term SumByIds(const Term& rows, const Term& ids, const Term& count);

// Undoes the broadcasting of `x` by summing. `other` is the shape that it met, if that is known.
Term SumLike(const Term& gradient, const Term& x, const Shape& other = Shape::UnknownRank());

}  // namespace tracefn::internal::rules

// From a literal to an array of some dtype.
#pragma once

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/literal.h"

namespace tracefn::internal {

struct LiteralAccess {
  static const Array& values(const Literal& literal) { return literal.values_; }
  static const std::vector<Literal>& items(const Literal& literal) { return literal.items_; }

  static Literal Make(Array values) {
    Literal literal(std::initializer_list<Literal>{});
    literal.values_ = std::move(values);
    return literal;
  }
};

// The dtype for numbers of both types: a float if either is one, else the wider. kInvalid stands
// for no number at all. ValueError for a mix of numbers, bools and strings.
DType CommonDType(DType a, DType b, SourceLocation location);

// The common dtype of its elements, or kInvalid for empty braces.
DType NaturalDType(const Literal& literal, SourceLocation location);

// ValueError if rows differ in length or depth.
Shape ShapeOf(const Literal& literal, SourceLocation location);

// With kInvalid, of its natural dtype, or float32 if it has none. TypeError for a float that is to
// be an integer and the like, and ValueError for a value out of range.
Array ToArray(const Literal& literal, DType dtype, SourceLocation location);

}  // namespace tracefn::internal

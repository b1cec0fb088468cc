// Checks of values that name the position and the numbers at fault, in a trace as well as eagerly.
// A failure is an InvalidArgumentError. All of it expects an open CallSite.
#pragma once

#include <string_view>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn::internal {

// Fails unless the scalar `holds`, with the `shown` tensors in place of each {} of the message.
void Check(const Tensor& holds, std::string_view message, const Operands& shown);

// The first false element of a vector, if there is one:
//
//   const FirstFailure bad(lengths >= 0);
//   bad.Report("lengths[{}] = {} is negative", {bad.position(), bad.In(lengths)});
class FirstFailure {
 public:
  explicit FirstFailure(const Tensor& holds);

  // Both are zero if there is no failure.
  Tensor position() const;
  Tensor In(const Tensor& items) const;

  void Report(std::string_view message, const Operands& shown) const;

 private:
  Tensor first_;  // a vector of one position, or of none
};

}  // namespace tracefn::internal

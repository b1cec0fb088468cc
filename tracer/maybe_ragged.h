// The result of a function that gives a dense or a ragged tensor, by the rank of its input.
#pragma once

#include <utility>

#include "tracefn/tracer/tensor.h"

namespace tracefn {

namespace internal {
struct RaggedAccess;
}

// Row i of a ragged one is values()[row_splits()[i] : row_splits()[i + 1]].
//
//   tf::Tensor words = tf::strings::split("to be");          // [b'to' b'be']
//   tf::MaybeRagged rows = tf::strings::split({"a b", "c"});
//   tf::Tensor all = rows.values();                          // [b'a' b'b' b'c']
//   tf::Tensor splits = rows.row_splits();                   // [0 2 3]
class MaybeRagged {
 public:
  MaybeRagged() = default;  // dense, and no tensor
  explicit MaybeRagged(Tensor dense) : flat_values_(std::move(dense)) {}

  bool is_ragged() const noexcept { return row_splits_.has_value(); }
  DType dtype() const { return flat_values_.dtype(); }

  // ValueError if it is ragged.
  operator Tensor() const;

  // The rows, joined end to end, and the int64 positions at which they part. ValueError if it is
  // dense.
  MaybeRagged values() const;
  Tensor row_splits() const;

  // The dense tensor that holds all its elements, whichever kind it is.
  Tensor flat_values() const { return flat_values_; }

 private:
  friend struct internal::RaggedAccess;

  Tensor flat_values_;
  Tensor row_splits_;
};

namespace internal {

struct RaggedAccess {
  // The splits must suit the values.
  static MaybeRagged Make(Tensor values, Tensor row_splits) {
    MaybeRagged ragged(std::move(values));
    ragged.row_splits_ = std::move(row_splits);
    return ragged;
  }
};

}  // namespace internal
}  // namespace tracefn

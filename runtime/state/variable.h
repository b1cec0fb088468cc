// The storage of a variable.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/state/quiet_lock.h"

namespace tracefn::internal {

// Raised when a variable changes that a compiled graph has taken for a constant.
using StaleFlag = std::atomic<bool>;

// Safe to use from many threads. One that has it to itself never waits or makes a system call.
class VariableCell final : public Object {
 public:
  // It has no value at first. `shape` may be partial, and every value must suit it.
  VariableCell(std::string name, DType dtype, Shape shape, bool trainable = true);

  const std::string& name() const { return name_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  bool trainable() const { return trainable_; }
  // Only while its model loads.
  void set_trainable(bool trainable) { trainable_ = trainable; }
  // Whether a value of that dtype and shape, which may be partial, could be assigned.
  absl::Status CheckValue(DType dtype, const Shape& shape) const;

  bool is_initialized() const;
  // The value now. Later changes do not reach it.
  absl::StatusOr<Array> Read() const;
  absl::Status Assign(const Array& value);
  // The same from a kernel's input. It allocates nothing if it can write over the old value.
  absl::Status Assign(DType dtype, const Shape& shape, const void* elements);
  // The same with a value that `load` fetches when it is first needed, if ever. Its errors then go
  // to the reader, and the next one tries again.
  absl::Status AssignLazily(DType dtype, const Shape& shape,
                            std::function<absl::StatusOr<Array>()> load);
  // Takes its value away.
  void Clear();
  // Lets `change` write the elements, under the variable's lock. If it fails it must write none.
  absl::Status Update(absl::FunctionRef<absl::Status(Array& value)> change);
  // Does now what the next use would have to: fetches a lazy value, and for a change, takes a copy
  // of one that is shared. A failure is left for that use to report.
  void GetReady(bool to_change);

  // A variable that holds the present value for ever, for a graph that does not write this one to
  // fold and pack. `stale` is raised when this one changes. Null if there is no value, or if it has
  // changed so often that compiling again would not pay.
  std::shared_ptr<VariableCell> Freeze(const std::shared_ptr<StaleFlag>& stale);
  bool is_frozen() const { return frozen_; }

 private:
  absl::Status EnsureValue() const;
  void NoteChange();

  const std::string name_;
  const DType dtype_;
  const Shape shape_;
  bool trainable_;
  bool frozen_ = false;

  mutable QuietLock mutex_;
  mutable Array value_;
  mutable std::function<absl::StatusOr<Array>()> load_;  // only while there is no value
  std::vector<std::weak_ptr<StaleFlag>> watchers_;
  int thaws_ = 0;
};

}  // namespace tracefn::internal

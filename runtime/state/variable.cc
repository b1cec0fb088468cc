#include "tracefn/runtime/state/variable.h"

#include <mutex>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"

namespace tracefn::internal {
namespace {

// New weights may be loaded once; a variable that changes again is taken to go on changing.
constexpr int kMaxThaws = 2;

}  // namespace

VariableCell::VariableCell(std::string name, DType dtype, Shape shape, bool trainable)
    : name_(std::move(name)), dtype_(dtype), shape_(std::move(shape)), trainable_(trainable) {}

bool VariableCell::is_initialized() const {
  const std::lock_guard lock(mutex_);
  return value_ || load_;
}

absl::StatusOr<Array> VariableCell::Read() const {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(EnsureValue());
  return value_;
}

absl::Status VariableCell::Assign(const Array& value) {
  RETURN_IF_ERROR(CheckValue(value.dtype(), value.shape()));
  const std::lock_guard lock(mutex_);
  value_ = value.Owned();
  load_ = nullptr;
  NoteChange();
  return absl::OkStatus();
}

absl::Status VariableCell::Assign(DType dtype, const Shape& shape, const void* elements) {
  RETURN_IF_ERROR(CheckValue(dtype, shape));
  const std::lock_guard lock(mutex_);
  // Copying strings may fail midway.
  if (value_ && value_.is_unique() && value_.shape() == shape && dtype != DType::kString) {
    CopyElements(dtype, elements, value_.size(), value_.mutable_data());
  } else {
    ASSIGN_OR_RETURN(Array copy, Allocate(dtype, shape));
    CopyElements(dtype, elements, copy.size(), copy.mutable_data());
    value_ = std::move(copy);
  }
  load_ = nullptr;
  NoteChange();
  return absl::OkStatus();
}

absl::Status VariableCell::AssignLazily(DType dtype, const Shape& shape,
                                        std::function<absl::StatusOr<Array>()> load) {
  RETURN_IF_ERROR(CheckValue(dtype, shape));
  const std::lock_guard lock(mutex_);
  value_ = {};
  load_ = std::move(load);
  NoteChange();
  return absl::OkStatus();
}

void VariableCell::Clear() {
  const std::lock_guard lock(mutex_);
  value_ = {};
  load_ = nullptr;
  NoteChange();
}

absl::Status VariableCell::Update(absl::FunctionRef<absl::Status(Array&)> change) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(EnsureValue());
  if (!value_.is_unique()) value_ = value_.Clone();
  const Uninterrupted whole;
  try {
    RETURN_IF_ERROR(change(value_));
  } catch (...) {
    NoteChange();  // some strings may be new
    throw;
  }
  NoteChange();
  return absl::OkStatus();
}

void VariableCell::GetReady(bool to_change) {
  const std::lock_guard lock(mutex_);
  if (EnsureValue().ok() && to_change && !value_.is_unique()) value_ = value_.Clone();
}

std::shared_ptr<VariableCell> VariableCell::Freeze(const std::shared_ptr<StaleFlag>& stale) {
  const std::lock_guard lock(mutex_);
  if (thaws_ >= kMaxThaws || !EnsureValue().ok()) return nullptr;
  std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  watchers_.push_back(stale);
  auto frozen = std::make_shared<VariableCell>(name_, dtype_, value_.shape());
  frozen->value_ = value_;
  frozen->frozen_ = true;
  return frozen;
}

absl::Status VariableCell::CheckValue(DType dtype, const Shape& shape) const {
  if (dtype != dtype_) {
    return InvalidArgument("variable '{}' is {}, and cannot be assigned a {} value", name_,
                           NameOf(dtype_), NameOf(dtype));
  }
  if (Compatible(shape, shape_)) return absl::OkStatus();
  return InvalidArgument(
      "Cannot assign to variable '{}'. The variable shape {}, and the assigned value shape {} are "
      "incompatible.",
      name_, shape_, shape);
}

absl::Status VariableCell::EnsureValue() const {
  if (value_) return absl::OkStatus();
  if (!load_) return FailedPrecondition("variable '{}' is uninitialized", name_);
  ASSIGN_OR_RETURN(value_, load_());
  load_ = nullptr;
  return absl::OkStatus();
}

void VariableCell::NoteChange() {
  if (watchers_.empty()) return;
  bool has_cost_a_plan = false;
  for (const auto& watcher : std::exchange(watchers_, {})) {
    if (const auto stale = watcher.lock()) {
      stale->store(true);
      has_cost_a_plan = true;
    }
  }
  thaws_ += has_cost_a_plan;
}

}  // namespace tracefn::internal

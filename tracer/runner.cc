#include "tracefn/tracer/runner.h"

#include <cstdint>
#include <cstring>
#include <new>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/error_status.h"
#include "tracefn/tracer/internal/names.h"
#include "tracefn/tracer/internal/out_of_memory.h"

namespace tracefn {
namespace {

using internal::Array;
using internal::Shape;
using Rehearsal = internal::Workspace::Rehearsal;

struct Memory {
  const void* start = nullptr;
  size_t bytes = 0;

  bool Overlaps(const Memory& other) const {
    const auto a = reinterpret_cast<uintptr_t>(start);
    const auto b = reinterpret_cast<uintptr_t>(other.start);
    return bytes > 0 && other.bytes > 0 && a < b + other.bytes && b < a + bytes;
  }
};

}  // namespace

class Runner::State {
 public:
  explicit State(ConcreteFunction function)
      : function_(std::move(function)),
        concrete_(internal::ConcreteAccess::Get(function_)),
        program_(concrete_.program()),
        inputs_(concrete_.inputs().size()),
        outputs_(concrete_.outputs().size()) {}

  const internal::Concrete& concrete() const { return concrete_; }

  void BindInput(size_t input, const Tensor& tensor) {
    const Array& array = internal::EagerArray(tensor);
    concrete_.CheckInput(input, tensor, {});
    if (!inputs_[input] || inputs_[input].shape() != array.shape()) shapes_changed_ = true;
    inputs_[input] = array;
    bindings_changed_ = true;
  }

  void BindOutput(size_t output, DType dtype, void* elements, size_t size) {
    const internal::TensorInfo& info = concrete_.outputs()[output];
    if (dtype != info.dtype) {
      throw TypeError(fmt::format("output '{}' is {}, but its memory is {}", OutputName(output),
                                  info.dtype, dtype));
    }
    if (info.shape.is_static() && std::cmp_not_equal(size, info.shape.num_elements())) {
      throw ValueError(WrongSize(output, info.shape, size));
    }
    outputs_[output] = {.is_bound = true, .elements = elements, .size = size};
    bindings_changed_ = true;
    succeeded_ = false;
  }

  absl::Status Prepare() {
    succeeded_ = false;
    bindings_changed_ = true;
    if (NeedsWorkspace()) {
      RETURN_IF_ERROR(MakeWorkspace(Rehearsal::kEverything));
    } else {
      RETURN_IF_ERROR(workspace_->Rehearse(Rehearsal::kEverything));
    }
    RETURN_IF_ERROR(ApplyBindings());
    for (Output& output : outputs_) {
      if (!output.own || internal::kObjectTypes.contains(output.own.dtype())) continue;
      std::memset(output.own.mutable_data(), 0, output.own.bytes());
    }
    return absl::OkStatus();
  }

  absl::Status Run() {
    succeeded_ = false;
    if (!bindings_changed_ && workspace_->IsStale()) [[unlikely]]
      bindings_changed_ = true;
    if (bindings_changed_) [[unlikely]]
      RETURN_IF_ERROR(ApplyBindings());
    RETURN_IF_ERROR(workspace_->Run());
    if (has_sized_outputs_) [[unlikely]]
      RETURN_IF_ERROR(CopySizedOutputs());
    succeeded_ = true;
    return absl::OkStatus();
  }

  // It may borrow.
  Array Result(size_t output) const {
    if (!succeeded_)
      throw FailedPreconditionError("there are no outputs until run() has succeeded");
    const auto index = static_cast<int>(output);
    if (IsSized(output)) return workspace_->SizedResult(index);
    const Output& place = outputs_[output];
    return Array::Borrow(workspace_->result_dtype(index), workspace_->result_shape(index),
                         place.is_bound ? place.elements : place.own.data());
  }

 private:
  struct Output {
    bool is_bound = false;
    void* elements = nullptr;
    size_t size = 0;
    Array own = {};  // unless it is bound
  };

  const std::string& OutputName(size_t output) const { return concrete_.output_names()[output]; }

  // Whether its shape depends on the data.
  bool IsSized(size_t output) const {
    return !workspace_->result_shape(static_cast<int>(output)).is_static();
  }

  std::string WrongSize(size_t output, const Shape& shape, size_t size) const {
    return fmt::format("output '{}' of shape {} has {} elements, but its memory has {}",
                       OutputName(output), internal::ToTensorShape(shape), shape.num_elements(),
                       size);
  }

  absl::Status CheckOutputRoom(size_t output, const Shape& shape) const {
    if (std::cmp_less_equal(shape.num_elements(), outputs_[output].size)) return absl::OkStatus();
    return internal::InvalidArgument("{}", WrongSize(output, shape, outputs_[output].size));
  }

  bool NeedsWorkspace() const { return shapes_changed_ || !workspace_ || workspace_->IsStale(); }

  absl::Status ApplyBindings() {
    // Otherwise a later run would pay for a branch that the first did not take.
    if (NeedsWorkspace()) RETURN_IF_ERROR(MakeWorkspace(Rehearsal::kBodies));
    RETURN_IF_ERROR(CheckOverlaps());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      workspace_->BindInput(static_cast<int>(i), inputs_[i].data());
    }
    has_sized_outputs_ = false;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (IsSized(i)) {
        has_sized_outputs_ = true;
      } else {
        RETURN_IF_ERROR(PlaceOutput(i));
      }
    }
    bindings_changed_ = false;
    return absl::OkStatus();
  }

  absl::Status MakeWorkspace(Rehearsal rehearsal) {
    std::vector<Shape> shapes;
    std::vector<std::string> unbound;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i]) {
        shapes.push_back(inputs_[i].shape());
      } else {
        unbound.push_back(concrete_.input_names()[i]);
      }
    }
    if (!unbound.empty()) {
      const bool is_one = unbound.size() == 1;
      return internal::FailedPrecondition("{} {} {} not bound", is_one ? "input" : "inputs",
                                          internal::ListNames(unbound), is_one ? "is" : "are");
    }
    workspace_.reset();  // first, so that two arenas are never held at once
    ASSIGN_OR_RETURN(workspace_, program_.NewWorkspace(shapes));
    shapes_changed_ = false;
    return workspace_->Rehearse(rehearsal);
  }

  absl::Status PlaceOutput(size_t output) {
    const auto index = static_cast<int>(output);
    const Shape& shape = workspace_->result_shape(index);
    Output& place = outputs_[output];
    if (place.is_bound) {
      RETURN_IF_ERROR(CheckOutputRoom(output, shape));
    } else if (!place.own || place.own.size() != shape.num_elements()) {
      ASSIGN_OR_RETURN(place.own, internal::Allocate(workspace_->result_dtype(index), shape));
    }
    workspace_->BindResult(index, place.is_bound ? place.elements : place.own.mutable_data());
    return absl::OkStatus();
  }

  Memory OutputMemory(size_t output) const {
    return {outputs_[output].elements,
            outputs_[output].size * internal::SizeOf(concrete_.outputs()[output].dtype)};
  }

  absl::Status CheckOverlaps() const {
    for (size_t output = 0; output < outputs_.size(); ++output) {
      if (!outputs_[output].is_bound) continue;
      const Memory memory = OutputMemory(output);
      for (size_t input = 0; input < inputs_.size(); ++input) {
        if (!memory.Overlaps({inputs_[input].data(), inputs_[input].bytes()})) continue;
        return internal::InvalidArgument("the memory of output '{}' overlaps that of input '{}'",
                                         OutputName(output), concrete_.input_names()[input]);
      }
      for (size_t other = 0; other < output; ++other) {
        if (!memory.Overlaps(OutputMemory(other))) continue;
        return internal::InvalidArgument("the memory of output '{}' overlaps that of output '{}'",
                                         OutputName(output), OutputName(other));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CopySizedOutputs() const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!outputs_[i].is_bound || !IsSized(i)) continue;
      const Array& result = workspace_->PeekSizedResult(static_cast<int>(i));
      RETURN_IF_ERROR(CheckOutputRoom(i, result.shape()));
      internal::CopyElements(result.dtype(), result.data(), result.size(), outputs_[i].elements);
    }
    return absl::OkStatus();
  }

  const ConcreteFunction function_;
  const internal::Concrete& concrete_;
  const internal::Program& program_;
  std::vector<Array> inputs_;
  std::vector<Output> outputs_;
  std::unique_ptr<internal::Workspace> workspace_;
  bool shapes_changed_ = true;
  bool bindings_changed_ = true;
  bool has_sized_outputs_ = false;
  bool succeeded_ = false;
};

Runner::Runner(ConcreteFunction function) try
    : state_(std::make_unique<State>(std::move(function))) {
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

void Runner::bind_input(std::string_view name, const Tensor& tensor) {
  state_->BindInput(internal::PositionOf(name, state_->concrete().input_names(), "input"), tensor);
}

void Runner::bind_input(const Tensor& tensor) {
  internal::CheckSole(state_->concrete().input_names(), "input");
  state_->BindInput(0, tensor);
}

size_t Runner::OutputNamed(std::string_view name) const {
  return internal::PositionOf(name, state_->concrete().output_names(), "output");
}

size_t Runner::SoleOutput() const {
  internal::CheckSole(state_->concrete().output_names(), "output");
  return 0;
}

void Runner::BindOutput(size_t output, DType dtype, void* elements, size_t size) {
  state_->BindOutput(output, dtype, elements, size);
}

void Runner::prepare() try {
  internal::ThrowIfError(state_->Prepare());
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Status Runner::run() noexcept {
  try {
    try {
      const absl::Status status = state_->Run();
      return status.ok() ? Status() : internal::ToStatus(status);
    } catch (const std::bad_alloc& error) {
      return internal::ToStatus(internal::OutOfMemory(error));
    } catch (const Error& error) {
      return internal::ToStatus(internal::StatusOf(error));
    } catch (const std::exception& error) {  // from the stream that tf::print writes to
      return {ErrorCode::kUnknown, error.what()};
    }
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kResourceExhausted, "out of memory"};  // short enough to need none
  } catch (...) {
    return {ErrorCode::kUnknown, "an exception"};
  }
}

Tensor Runner::output(std::string_view name) const {
  return internal::TensorAccess::Make(state_->Result(OutputNamed(name)).Owned());
}

Tensor Runner::output() const {
  return internal::TensorAccess::Make(state_->Result(SoleOutput()).Owned());
}

TensorShape Runner::output_shape(std::string_view name) const {
  return internal::ToTensorShape(state_->Result(OutputNamed(name)).shape());
}

TensorShape Runner::output_shape() const {
  return internal::ToTensorShape(state_->Result(SoleOutput()).shape());
}

}  // namespace tracefn

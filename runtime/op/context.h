// What an op's `infer` and `prepare` see.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/runtime/op/tensor_info.h"

namespace tracefn::internal {

class Environment;

// An op with its attributes and inputs. CheckCall has passed.
struct Call {
  const OpDef& op;
  const Attrs& attrs;
  std::span<const TensorInfo> inputs;
};

class OpContext {
 public:
  OpContext(const Call& call, std::span<const TensorInfo> outputs)
      : call_(call), outputs_(outputs) {}

  const OpDef& op() const { return call_.op; }

  int num_inputs() const { return static_cast<int>(call_.inputs.size()); }
  DType dtype(int input) const { return call_.inputs[input].dtype; }
  const Shape& shape(int input) const { return call_.inputs[input].shape; }

  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  DType output_dtype(int output = 0) const { return outputs_[output].dtype; }

  // A declared attribute or its default, as the AttrValue alternative of its kind. For those that
  // the inputs imply, ask dtype() and num_inputs() instead.
  template <typename T>
  const T& attr(std::string_view name) const {
    static const T empty_list{};
    const T* value = std::get_if<T>(FindAttr(name));
    return value != nullptr ? *value : empty_list;
  }

  // The elements of a `known` input. In `infer` there may be none yet. A plan also has those of any
  // other constant, such as the handle of a variable; an eager call does not.
  const Array& value(int input) const { return call_.inputs[input].value; }

 protected:
  const TensorInfo& info(int input) const { return call_.inputs[input]; }
  const TensorInfo& output_info(int output) const { return outputs_[output]; }

 private:
  const AttrValue* FindAttr(std::string_view name) const;

  Call call_;
  std::span<const TensorInfo> outputs_;
};

class InferContext : public OpContext {
 public:
  InferContext(const Call& call, std::span<TensorInfo> outputs)
      : OpContext(call, outputs), outputs_(outputs) {}

  // The elements of an int32 or int64 input, of which any may be a symbol or kUnknown. None if not
  // even their number is known.
  std::optional<Dims> partial_ints(int input) const;
  // The same if all are numbers, else none.
  std::optional<Dims> ints(int input) const;

  // An output starts with an unknown rank. The caller validates what is set.
  void set_shape(Shape shape) { set_shape(0, std::move(shape)); }
  void set_shape(int output, Shape shape) { outputs_[output].shape = std::move(shape); }

  // For ops such as Shape: states the elements of an int32 or int64 output, after its shape. They
  // may be symbols or kUnknown. If all are numbers, the output is a constant.
  void set_ints(int output, std::span<const int64_t> elements);

 private:
  std::span<TensorInfo> outputs_;
};

// What a stateful node keeps from call to call, whichever plan runs it.
class NodeState {
 public:
  explicit NodeState(std::shared_ptr<Environment> environment = nullptr)
      : environment_(std::move(environment)) {}

  // That of the node's model. Null in an eager call.
  const std::shared_ptr<Environment>& environment() const { return environment_; }

  // Makes a T from `args` the first time. T must itself be safe to use from several threads.
  template <typename T, typename... Args>
  std::shared_ptr<T> GetOrMake(Args&&... args) {
    const std::lock_guard lock(mutex_);
    if (!state_) state_ = std::make_shared<T>(std::forward<Args>(args)...);
    return std::static_pointer_cast<T>(state_);
  }

 private:
  const std::shared_ptr<Environment> environment_;
  std::mutex mutex_;
  std::shared_ptr<void> state_;
};

struct PrepareOptions {
  int threads = 1;
  // Whether the kernel will run many times and may sum in another order than an eager call does.
  bool specialize = false;
  NodeState* state = nullptr;  // for a stateful op
};

// All input shapes are static, and so are the outputs', unless the op sizes them itself.
class PrepareContext : public OpContext {
 public:
  PrepareContext(const Call& call, std::span<const TensorInfo> outputs, PrepareOptions options)
      : OpContext(call, outputs), options_(options) {}

  const Shape& output_shape(int output = 0) const { return output_info(output).shape; }

  // The elements of a `known` int32 or int64 input.
  Dims ints(int input) const;

  // The input's elements if they are the same in every run and packing them will pay, else no
  // array. Never one in an eager call or an exact plan.
  Array constant(int input) const { return options_.specialize ? value(input) : Array(); }

  // The most threads that a run will have. It may have fewer, and its result must not depend on
  // that.
  int threads() const { return options_.threads; }

  NodeState& state() const { return *options_.state; }

 private:
  PrepareOptions options_;
};

// Runs the op's `infer` and validates the result. `outputs` come with their dtypes.
absl::Status Infer(const Call& call, std::span<TensorInfo> outputs);

// Runs the op's `prepare`, on the outputs that Infer gave for static inputs. Null if there is
// nothing to compute.
absl::StatusOr<KernelPtr> Prepare(const Call& call, std::span<const TensorInfo> outputs,
                                  PrepareOptions options);

// For the error of a fused op: names the node that is `member` of its origins, not the first one.
absl::Status Blame(int member, absl::Status status);
int BlamedMember(const absl::Status& status);

}  // namespace tracefn::internal

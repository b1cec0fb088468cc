#include "tracefn/tracer/register_op.h"

#include <algorithm>
#include <memory>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tracer/gradients/user_rule.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/error_status.h"
#include "tracefn/tracer/internal/registered_ops.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/internal/thread_state.h"

namespace tracefn {
namespace internal {
namespace {

// Runs the user's code eagerly, although a trace may be what asks, and lets no exception out.
absl::Status CallUser(absl::FunctionRef<absl::Status()> body) {
  const ThreadState outer = std::exchange(thread_state, {});
  absl::Status status;
  try {
    status = body();
  } catch (const Error& error) {
    status = StatusOf(error);
  } catch (const std::exception& error) {
    status = absl::UnknownError(error.what());
  } catch (...) {
    status = absl::UnknownError("the op threw an exception that is not a std::exception");
  }
  thread_state = outer;
  return status;
}

class UserOp final : public UserRule {
 public:
  UserOp(std::string_view name, InferFunction infer, ComputeFunction compute, OpOptions options)
      : name_(name),
        infer_(std::move(infer)),
        compute_(std::move(compute)),
        options_(std::move(options)),
        definition_{.name = name_,
                    .traits = kSizesOutputs | (options_.stateful ? kEffect | kStateful : 0U)} {
    signature_.open = this;
    signature_.attrs = {
        {.name = "_input_types", .kind_name = "types", .allowed = kAllTypes, .default_value = {}}};
    signature_.inputs = {{.name = "inputs", .type_attr = 0, .is_list = true}};
    for (const std::string& output : options_.outputs) signature_.outputs.push_back({output});
    if (options_.outputs.empty()) signature_.outputs.push_back({"output"});
    definition_.parsed = &signature_;
  }

  const OpDef& definition() const { return definition_; }
  const OpGradientFunction& gradient() const override { return options_.gradient; }

  absl::Status AddOutputTypes(Attrs& attrs, std::span<const TensorInfo> inputs) const override {
    ASSIGN_OR_RETURN(const TensorInfos outputs, Outputs(attrs, inputs));
    const size_t names = options_.outputs.size();
    if (names == 0 ? outputs.size() > 1 : names > 1 && outputs.size() != names) {
      return InvalidArgument("infer gave {} outputs, but the option `outputs` names {}",
                             outputs.size(), names);
    }
    std::vector<DType> dtypes;
    for (const TensorInfo& output : outputs) dtypes.push_back(output.dtype);
    attrs.Set(kOutputTypes, std::move(dtypes));
    return absl::OkStatus();
  }

  absl::Status Infer(const Call& call, std::span<TensorInfo> outputs) const override {
    ASSIGN_OR_RETURN(const TensorInfos inferred, Outputs(call.attrs, call.inputs));
    if (!std::ranges::equal(inferred, outputs, {}, &TensorInfo::dtype, &TensorInfo::dtype)) {
      return InvalidArgument("infer gave other outputs or dtypes than it did for other shapes");
    }
    std::ranges::copy(inferred, outputs.begin());
    return absl::OkStatus();
  }

  KernelPtr Prepare(const Call& call, std::span<const TensorInfo> outputs) const override {
    return MakeKernel(
        {}, [this, attrs = call.attrs, inputs = std::vector(call.inputs.begin(), call.inputs.end()),
             outputs = std::vector(outputs.begin(), outputs.end())](const RunArgs& args) {
          return CallUser([&] { return Run(attrs, inputs, outputs, args); });
        });
  }

 private:
  absl::StatusOr<TensorInfos> Outputs(const Attrs& attrs,
                                      std::span<const TensorInfo> inputs) const {
    TensorInfos outputs;
    RETURN_IF_ERROR(CallUser([&] {
      std::vector<TensorSpec> specs;
      for (const TensorInfo& input : inputs) {
        RETURN_IF_ERROR(CheckDType(input.dtype));
        specs.emplace_back(ToTensorShape(input.shape), input.dtype);
      }
      for (const TensorSpec& spec : infer_(specs, OpAttributes(attrs))) {
        RETURN_IF_ERROR(CheckDType(spec.dtype()));
        outputs.push_back({spec.dtype(), ToShape(spec.shape())});
      }
      return absl::OkStatus();
    }));
    return outputs;
  }

  static absl::Status CheckDType(DType dtype) {
    if (kAllTypes.contains(dtype)) return absl::OkStatus();
    return Unimplemented("a registered op cannot take or give a {} tensor", NameOf(dtype));
  }

  absl::Status Run(const Attrs& attrs, std::span<const TensorInfo> inputs,
                   std::span<const TensorInfo> outputs, const RunArgs& args) const {
    // Copies, since the user may keep them while the plan reuses its memory.
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors.push_back(TensorAccess::Make(
          Array::Borrow(inputs[i].dtype, inputs[i].shape, args.inputs[i]).Clone()));
    }
    const std::vector<Tensor> results = compute_(tensors, OpAttributes(attrs));
    if (results.size() != outputs.size()) {
      return InvalidArgument("compute gave {} outputs, but infer {}", results.size(),
                             outputs.size());
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const Array& result = EagerArray(results[i]);
      if (result.dtype() != outputs[i].dtype || !Compatible(result.shape(), outputs[i].shape)) {
        return InvalidArgument("compute gave {} {} for output {}, but infer {} {}",
                               NameOf(result.dtype()), result.shape(), i, NameOf(outputs[i].dtype),
                               outputs[i].shape);
      }
      ASSIGN_OR_RETURN(void* const output, args.Allocate(i, result.shape()));
      CopyElements(result.dtype(), result.data(), result.size(), output);
    }
    return absl::OkStatus();
  }

  const std::string name_;
  const InferFunction infer_;
  const ComputeFunction compute_;
  const OpOptions options_;
  Signature signature_;
  const OpDef definition_;
};

// From an attribute's own type to the one that users see. Each returns whether the kind suits.
template <typename T>
bool Read(const AttrValue& value, T& result) {
  const T* held = std::get_if<T>(&value);
  if (held != nullptr) result = *held;
  return held != nullptr;
}

bool Read(const AttrValue& value, TensorShape& result) {
  const Shape* shape = std::get_if<Shape>(&value);
  if (shape != nullptr) result = ToTensorShape(*shape);
  return shape != nullptr;
}

bool Read(const AttrValue& value, std::vector<TensorShape>& result) {
  const auto* shapes = std::get_if<std::vector<Shape>>(&value);
  if (shapes != nullptr) std::ranges::transform(*shapes, std::back_inserter(result), ToTensorShape);
  return shapes != nullptr;
}

bool Read(const AttrValue& value, Tensor& result) {
  const Array* array = std::get_if<Array>(&value);
  if (array != nullptr) result = TensorAccess::Make(*array);
  return array != nullptr;
}

}  // namespace
}  // namespace internal

bool OpAttributes::contains(std::string_view name) const { return attrs_.Find(name) != nullptr; }

template <internal::AttributeType T>
T OpAttributes::get(std::string_view name) const {
  const internal::AttrValue* value = attrs_.Find(name);
  if (value == nullptr) throw KeyError(fmt::format("the node has no attribute '{}'", name));
  T result = {};
  if (internal::Read(*value, result)) return result;
  if constexpr (requires { result.capacity(); } && !std::is_same_v<T, std::string>) {
    // An empty list has no element type.
    if (const auto* ints = std::get_if<internal::Ints>(value); ints && ints->empty()) return result;
  }
  throw TypeError(fmt::format("attribute '{}' is of another kind than is asked for", name));
}

template bool OpAttributes::get(std::string_view) const;
template Tensor OpAttributes::get(std::string_view) const;
template int64_t OpAttributes::get(std::string_view) const;
template float OpAttributes::get(std::string_view) const;
template std::string OpAttributes::get(std::string_view) const;
template DType OpAttributes::get(std::string_view) const;
template TensorShape OpAttributes::get(std::string_view) const;
template std::vector<int64_t> OpAttributes::get(std::string_view) const;
template std::vector<float> OpAttributes::get(std::string_view) const;
template std::vector<std::string> OpAttributes::get(std::string_view) const;
template std::vector<DType> OpAttributes::get(std::string_view) const;
template std::vector<TensorShape> OpAttributes::get(std::string_view) const;

void register_op(std::string_view name, InferFunction infer, ComputeFunction compute,
                 const OpOptions& options) {
  if (name.empty() || !infer || !compute) {
    throw ValueError("register_op needs a name, an infer function and a compute function");
  }
  auto op = std::make_unique<internal::UserOp>(name, std::move(infer), std::move(compute), options);
  internal::ThrowIfError(internal::AddRegisteredOp(op->definition()));
  std::ignore = op.release();  // graphs point to it for as long as they live
}

}  // namespace tracefn

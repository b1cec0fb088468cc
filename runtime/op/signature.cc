#include "tracefn/runtime/op/signature.h"

#include <algorithm>

#include "tracefn/runtime/op/open_op.h"

namespace tracefn::internal {
namespace {

// Of Split and its kin. Far above real graphs, and low enough that a lying file costs little.
constexpr int64_t kMaxOutputs = 1 << 20;

int CountLists(const Signature& signature) {
  return static_cast<int>(std::ranges::count(signature.inputs, true, &ArgSpec::is_list));
}

bool IsTypeList(const ArgSpec& arg) { return arg.is_list && arg.count_attr < 0; }

bool HasKind(const AttrValue& value, const AttrSpec& spec) {
  if (value.index() == spec.kind) return true;
  const Ints* list = std::get_if<Ints>(&value);
  return list != nullptr && list->empty() && spec.kind_name.ends_with('s') &&
         spec.kind_name != "bytes";
}

std::span<const DType> TypesIn(const AttrValue* value) {
  const auto* types = std::get_if<std::vector<DType>>(value);
  return types != nullptr ? std::span(*types) : std::span<const DType>();
}

int LengthAttr(const ArgSpec& list) { return IsTypeList(list) ? list.type_attr : list.count_attr; }

// How many of a call's inputs each argument takes. The last list, and any other whose attribute is
// not stated, have equal shares of the inputs that remain.
class InputLengths {
 public:
  InputLengths(const Signature& signature, const Attrs& attrs, int inputs)
      : signature_(signature), attrs_(attrs) {
    for (const ArgSpec& arg : signature.inputs) {
      if (arg.is_list) last_attr_ = LengthAttr(arg);
    }
    int64_t remaining = inputs;
    int sharing = 0;
    for (const ArgSpec& arg : signature.inputs) {
      const std::optional<int> length = Fixed(arg);
      remaining -= length.value_or(0);
      sharing += length ? 0 : 1;
    }
    if (sharing > 0 && remaining > 0) share_ = static_cast<int>(remaining / sharing);
    add_up_ = remaining == int64_t{share_} * sharing;
  }

  int Of(const ArgSpec& arg) const { return Fixed(arg).value_or(share_); }
  bool add_up() const { return add_up_; }

 private:
  std::optional<int> Fixed(const ArgSpec& arg) const {
    if (!arg.is_list) return 1;
    if (LengthAttr(arg) == last_attr_) return std::nullopt;
    const AttrValue* value = attrs_.Find(signature_.attrs[LengthAttr(arg)].name);
    if (value == nullptr) return std::nullopt;
    const int64_t* count = std::get_if<int64_t>(value);
    return static_cast<int>(count != nullptr ? std::clamp<int64_t>(*count, 0, kMaxOutputs)
                                             : std::ssize(TypesIn(value)));
  }

  const Signature& signature_;
  const Attrs& attrs_;
  int last_attr_ = -1;
  int share_ = 0;
  bool add_up_;
};

// TensorFlow's C++ names, which its eager errors use.
std::string_view EagerName(DType dtype) {
  if (dtype == DType::kFloat32) return "float";
  if (dtype == DType::kFloat64) return "double";
  return dtype == DType::kFloat16 ? "half" : NameOf(dtype);
}

std::string ListNames(DTypeSet set) {
  std::string names;
  for (int i = 0; i < 32; ++i) {
    if (!set.contains(static_cast<DType>(i))) continue;
    if (!names.empty()) names += ", ";
    names += NameOf(static_cast<DType>(i));
  }
  return names;
}

// Gives each attribute of one call its value: the one stated, or implied, or the default.
class CallChecker {
 public:
  CallChecker(const OpDef& op, const Attrs& attrs, std::span<const DType> inputs, Wording wording)
      : op_(op),
        signature_(op.signature()),
        inputs_(inputs),
        wording_(wording),
        lengths_(signature_, attrs, static_cast<int>(inputs.size())),
        bindings_(signature_.attrs.size()) {}

  absl::StatusOr<DTypes> Check(const Attrs& attrs) {
    RETURN_IF_ERROR(CheckInputCount());
    if (attrs.size() > 0) RETURN_IF_ERROR(BindStated(attrs));
    size_t first = 0;
    for (const ArgSpec& arg : signature_.inputs) {
      const size_t count = lengths_.Of(arg);
      RETURN_IF_ERROR(BindInput(arg, first, count));
      first += count;
    }
    RETURN_IF_ERROR(BindDefaults());
    return OutputTypes();
  }

 private:
  struct Binding {
    const AttrValue* value = nullptr;
    const ArgSpec* implied_by = nullptr;
    int first_input = 0;
    DType dtype = DType::kInvalid;  // of a type attribute
  };

  absl::Status CheckInputCount() const {
    const int lists = CountLists(signature_);
    const int singles = static_cast<int>(signature_.inputs.size()) - lists;
    const bool may_be_empty = std::ranges::any_of(signature_.inputs, IsTypeList);
    const int fewest = singles + (may_be_empty ? 0 : lists);
    if (std::ssize(inputs_) >= fewest && lengths_.add_up()) return absl::OkStatus();
    if (std::ssize(inputs_) >= fewest && lists > 1) {
      return InvalidArgument("{} has {} inputs, which do not suit the lengths of its lists ({})",
                             op_.name, inputs_.size(), op_.inputs);
    }
    return InvalidArgument("{} takes {}{} inputs ({}), but has {}", op_.name,
                           lists > 0 ? "at least " : "", fewest, op_.inputs, inputs_.size());
  }

  absl::Status BindStated(const Attrs& attrs) {
    for (size_t i = 0; i < bindings_.size(); ++i) {
      const AttrSpec& spec = signature_.attrs[i];
      const AttrValue* value = attrs.Find(spec.name);
      if (value == nullptr) continue;
      if (!HasKind(*value, spec)) {
        return InvalidArgument("attribute '{}' must be of the kind {}", spec.name, spec.kind_name);
      }
      bindings_[i].value = value;
      if (const DType* dtype = std::get_if<DType>(value)) RETURN_IF_ERROR(BindType(i, *dtype));
    }
    return absl::OkStatus();
  }

  absl::Status CheckAllowed(const AttrSpec& spec, DType dtype) const {
    if (spec.allowed.contains(dtype)) return absl::OkStatus();
    return InvalidArgument(
        "Value for attr '{}' of {} is not in the list of allowed values for {}: {}", spec.name,
        NameOf(dtype), op_.name, ListNames(spec.allowed));
  }

  absl::Status BindType(size_t attr, DType dtype) {
    bindings_[attr].dtype = dtype;
    return CheckAllowed(signature_.attrs[attr], dtype);
  }

  absl::Status CheckStatedLength(const ArgSpec& arg, size_t count) const {
    const int attr = LengthAttr(arg);
    const AttrValue* value = bindings_[attr].value;
    if (value == nullptr) return absl::OkStatus();
    const int64_t stated = IsTypeList(arg) ? std::ssize(TypesIn(value)) : std::get<int64_t>(*value);
    if (stated == static_cast<int64_t>(count)) return absl::OkStatus();
    return InvalidArgument("attribute '{}' declares {} inputs for '{}', but there are {}",
                           signature_.attrs[attr].name, stated, arg.name, count);
  }

  absl::Status BindInput(const ArgSpec& arg, size_t first, size_t count) {
    if (arg.is_list) RETURN_IF_ERROR(CheckStatedLength(arg, count));
    if (arg.count_attr >= 0) bindings_[arg.count_attr].implied_by = &arg;
    Binding fixed = {.dtype = arg.fixed_dtype};
    Binding& binding = arg.type_attr >= 0 ? bindings_[arg.type_attr] : fixed;
    for (size_t i = first; i < first + count; ++i) {
      if (IsTypeList(arg)) {
        binding.dtype = binding.value != nullptr ? TypesIn(binding.value)[i - first] : inputs_[i];
      } else if (binding.dtype == DType::kInvalid) {
        RETURN_IF_ERROR(BindType(arg.type_attr, inputs_[i]));
      }
      if (inputs_[i] != binding.dtype) return Mismatch(arg, i, binding);
      if (binding.implied_by == nullptr && arg.type_attr >= 0) binding.implied_by = &arg;
    }
    if (IsTypeList(arg)) {
      binding.implied_by = &arg;
      binding.first_input = static_cast<int>(first);
    }
    return absl::OkStatus();
  }

  absl::Status Mismatch(const ArgSpec& arg, size_t input, const Binding& expected) const {
    if (wording_ == Wording::kEager) {
      return InvalidArgument(
          "cannot compute {} as input #{}(zero-based) was expected to be a {} tensor but is a {} "
          "tensor",
          op_.name, input, EagerName(expected.dtype), EagerName(inputs_[input]));
    }
    const std::string wanted = expected.implied_by != nullptr
                                   ? fmt::format("type {} of argument '{}'", NameOf(expected.dtype),
                                                 expected.implied_by->name)
                                   : fmt::format("expected type of {}", NameOf(expected.dtype));
    return InvalidArgument("Input '{}' of '{}' Op has type {} that does not match {}.", arg.name,
                           op_.name, NameOf(inputs_[input]), wanted);
  }

  absl::Status BindDefaults() {
    for (size_t i = 0; i < bindings_.size(); ++i) {
      Binding& binding = bindings_[i];
      if (binding.value != nullptr || binding.implied_by != nullptr) continue;
      const AttrSpec& spec = signature_.attrs[i];
      if (!spec.default_value) {
        return InvalidArgument("{} lacks its attribute '{}'", op_.name, spec.name);
      }
      binding.value = &*spec.default_value;
      if (const DType* dtype = std::get_if<DType>(binding.value)) binding.dtype = *dtype;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<DTypes> OutputTypes() const {
    DTypes outputs;
    for (const ArgSpec& arg : signature_.outputs) {
      if (IsTypeList(arg)) {
        const Binding& list = bindings_[arg.type_attr];
        for (DType dtype : list.value != nullptr
                               ? TypesIn(list.value)
                               : inputs_.subspan(list.first_input, lengths_.Of(*list.implied_by))) {
          RETURN_IF_ERROR(CheckAllowed(signature_.attrs[arg.type_attr], dtype));
          outputs.push_back(dtype);
        }
        continue;
      }
      const DType dtype = arg.type_attr >= 0 ? bindings_[arg.type_attr].dtype : arg.fixed_dtype;
      if (!arg.is_list) {
        outputs.push_back(dtype);
        continue;
      }
      const Binding& length = bindings_[arg.count_attr];
      const int64_t count = length.value != nullptr ? std::get<int64_t>(*length.value)
                                                    : lengths_.Of(*length.implied_by);
      if (count < 0 || count > kMaxOutputs) {
        return InvalidArgument("attribute '{}' = {} is not in [0, {}]",
                               signature_.attrs[arg.count_attr].name, count, kMaxOutputs);
      }
      outputs.resize(outputs.size() + count, dtype);
    }
    return outputs;
  }

  const OpDef& op_;
  const Signature& signature_;
  const std::span<const DType> inputs_;
  const Wording wording_;
  const InputLengths lengths_;
  absl::InlinedVector<Binding, 10> bindings_;
};

bool HasOpenList(const Signature& signature) {
  return signature.open != nullptr && signature.outputs.size() == 1;
}

// How many outputs `arg` stands for. A list whose length is not stated takes all that remain.
int64_t CountOutputs(const OpDef& op, const Attrs& attrs, const ArgSpec& arg) {
  if (!arg.is_list) return HasOpenList(op.signature()) ? kMaxOutputs : 1;
  const AttrValue* value = FindAttr(op, attrs, op.signature().attrs[LengthAttr(arg)].name);
  if (value == nullptr) return kMaxOutputs;
  const int64_t* count = std::get_if<int64_t>(value);
  return count != nullptr ? std::clamp<int64_t>(*count, 0, kMaxOutputs)
                          : std::ssize(TypesIn(value));
}

}  // namespace

const ArgSpec& Signature::InputAt(int index, int count, const Attrs& attrs) const {
  const InputLengths lengths(*this, attrs, count);
  for (const ArgSpec& arg : inputs) {
    index -= lengths.Of(arg);
    if (index < 0) return arg;
  }
  return inputs.back();
}

bool Signature::Takes(int count, const Attrs& attrs) const {
  return InputLengths(*this, attrs, count).add_up();
}

absl::StatusOr<DTypes> CheckCall(const OpDef& op, const Attrs& attrs, std::span<const DType> inputs,
                                 Wording wording) {
  if (op.signature().open != nullptr) [[unlikely]] {
    const std::span<const DType> outputs = TypesIn(attrs.Find(OpenOp::kOutputTypes));
    return DTypes(outputs.begin(), outputs.end());
  }
  return CallChecker(op, attrs, inputs, wording).Check(attrs);
}

Attrs CompleteAttrs(const OpDef& op, Attrs attrs, std::span<const DType> inputs) {
  const Signature& signature = op.signature();
  // Writing a length out leaves it as it was.
  const InputLengths lengths(signature, attrs, static_cast<int>(inputs.size()));
  for (const ArgSpec& arg : signature.inputs) {
    const auto dtypes = inputs.first(lengths.Of(arg));
    inputs = inputs.subspan(dtypes.size());
    if (arg.count_attr >= 0)
      attrs.Set(signature.attrs[arg.count_attr].name, int64_t{std::ssize(dtypes)});
    if (IsTypeList(arg)) {
      attrs.Set(signature.attrs[arg.type_attr].name, std::vector(dtypes.begin(), dtypes.end()));
    } else if (arg.type_attr >= 0 && !dtypes.empty()) {
      attrs.Set(signature.attrs[arg.type_attr].name, dtypes[0]);
    }
  }
  for (const AttrSpec& spec : signature.attrs) {
    if (spec.default_value && attrs.Find(spec.name) == nullptr) {
      attrs.Set(spec.name, *spec.default_value);
    }
  }
  return attrs;
}

const AttrValue* FindAttr(const OpDef& op, const Attrs& attrs, std::string_view name) {
  if (const AttrValue* value = attrs.Find(name)) return value;
  for (const AttrSpec& spec : op.signature().attrs) {
    if (spec.default_value && spec.name == name) return &*spec.default_value;
  }
  return nullptr;
}

OutputName NameOutput(const OpDef& op, const Attrs& attrs, int index) {
  for (const ArgSpec& arg : op.signature().outputs) {
    const int64_t count = CountOutputs(op, attrs, arg);
    if (index < count) return {arg.name, index};
    index -= static_cast<int>(count);
  }
  return {};
}

std::optional<int> FindOutput(const OpDef& op, const Attrs& attrs, OutputName name) {
  int64_t first = 0;
  for (const ArgSpec& arg : op.signature().outputs) {
    const int64_t count = CountOutputs(op, attrs, arg);
    if ((arg.name == name.argument || HasOpenList(op.signature())) && name.position >= 0 &&
        name.position < count) {
      return static_cast<int>(first + name.position);
    }
    first += count;
  }
  return std::nullopt;
}

}  // namespace tracefn::internal

// An op's arguments and attributes, and the checks that follow from them alone.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

struct AttrSpec {
  std::string_view name;
  std::string_view kind_name;
  size_t kind = 0;   // the index of its alternative in AttrValue
  DTypeSet allowed;  // for a type, or a list of types
  std::optional<AttrValue> default_value;
};

struct ArgSpec {
  std::string_view name;
  DType fixed_dtype = DType::kInvalid;
  int type_attr = -1;   // an index into Signature::attrs, unless the dtype is fixed
  int count_attr = -1;  // likewise, for `N*T`
  bool is_list = false;
  bool known = false;
};

class OpenOp;

struct Signature {
  std::vector<ArgSpec> inputs;
  std::vector<ArgSpec> outputs;
  std::vector<AttrSpec> attrs;
  // For a user's op. If it has one output argument, that is a list, and answers to any name.
  const OpenOp* open = nullptr;

  // Whether `count` inputs can be shared out among the arguments. Lists are equally long, unless
  // their attributes say otherwise.
  bool Takes(int count, const Attrs& attrs) const;
  // The argument that input `index` of such a count belongs to.
  const ArgSpec& InputAt(int index, int count, const Attrs& attrs) const;
};

absl::StatusOr<Signature> ParseSignature(const OpDef& op);

using DTypes = absl::InlinedVector<DType, 8>;

// TensorFlow words a dtype mismatch in two ways.
enum class Wording { kEager, kGraph };

// Checks the number and dtypes of the inputs and the kinds of the attributes, and returns the
// dtypes of the outputs. Attributes that have a default or that the inputs imply (T, N) may be
// absent. Attributes that the op does not declare are ignored.
absl::StatusOr<DTypes> CheckCall(const OpDef& op, const Attrs& attrs, std::span<const DType> inputs,
                                 Wording wording);

// `attrs` with the absent ones written out, as a GraphDef has them. CheckCall must have passed.
Attrs CompleteAttrs(const OpDef& op, Attrs attrs, std::span<const DType> inputs);

// The attribute, or else its default, or else null.
const AttrValue* FindAttr(const OpDef& op, const Attrs& attrs, std::string_view name);

// Inside a function an output is named by its argument and its place in it, as in "top:indices:0".
struct OutputName {
  std::string_view argument;
  int position = 0;
};
OutputName NameOutput(const OpDef& op, const Attrs& attrs, int index);
std::optional<int> FindOutput(const OpDef& op, const Attrs& attrs, OutputName name);

}  // namespace tracefn::internal

// operator[] of tensors and variables, which spells its indices as one strided slice.
#include "tracefn/tracer/ops/internal/subscript.h"

#include <limits>
#include <utility>
#include <variant>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/internal/variables.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"

namespace tracefn {

using namespace internal;

namespace {

// Each index has a bit in the op's masks, which TensorFlow reads as int32.
constexpr size_t kMaxIndices = 31;

class Subscript {
 public:
  explicit Subscript(std::span<const Index> indices) {
    if (indices.size() > kMaxIndices) {
      Fail<IndexError>("a subscript takes at most {} indices, but has {}", kMaxIndices,
                       indices.size());
    }
    for (const Index& index : indices) {
      std::visit([&](const auto& value) { Add(value); }, index.value());
    }
  }

  // `op` takes the whole, the three vectors, and then the value if there is one.
  Tensor ApplyTo(const OpDef& op, const Tensor& whole, DType dtype,
                 const Operand* value = nullptr) {
    const NameScope scope("strided_slice", {});
    const Operand begin = Stacked(begin_, "stack");
    const Operand end = Stacked(end_, "stack_1");
    const Operand strides = Stacked(strides_, "stack_2");
    absl::InlinedVector<Input, 5> inputs = {
        whole, {begin, "stack"}, {end, "stack_1"}, {strides, "stack_2"}};
    if (value != nullptr) inputs.emplace_back(*value);
    return Apply(op, inputs,
                 {{"T", dtype},
                  {"begin_mask", begin_mask_},
                  {"ellipsis_mask", ellipsis_mask_},
                  {"end_mask", end_mask_},
                  {"new_axis_mask", new_axis_mask_},
                  {"shrink_axis_mask", shrink_axis_mask_}},
                 scope.name());
  }

 private:
  void Add(int64_t index) {
    shrink_axis_mask_ |= bit();
    // The op ignores the end of an axis that it drops.
    Push(index, index < std::numeric_limits<int64_t>::max() ? index + 1 : index, 1);
  }

  void Add(const Tensor& index) {
    shrink_axis_mask_ |= bit();
    const Operand checked = CheckedIndex(index);
    Push(checked, checked, 1);
  }

  void Add(const Slice& slice) {
    if (std::holds_alternative<std::monostate>(slice.start.value)) begin_mask_ |= bit();
    if (std::holds_alternative<std::monostate>(slice.stop.value)) end_mask_ |= bit();
    Push(BoundOr(slice.start, 0), BoundOr(slice.stop, 0), BoundOr(slice.step, 1));
  }

  void Add(IndexMarker marker) {
    if (marker == all) return Add(Slice{});
    (marker == newaxis ? new_axis_mask_ : ellipsis_mask_) |= bit();
    Push(0, 0, 1);
  }

  int64_t bit() const { return int64_t{1} << begin_.size(); }

  void Push(Operand begin, Operand end, Operand stride) {
    begin_.push_back(std::move(begin));
    end_.push_back(std::move(end));
    strides_.push_back(std::move(stride));
  }

  static Operand BoundOr(const Slice::Bound& bound, int64_t absent) {
    if (const auto* tensor = std::get_if<Tensor>(&bound.value)) return CheckedIndex(*tensor);
    const auto* number = std::get_if<int64_t>(&bound.value);
    return number != nullptr ? *number : absent;
  }

  // Tensors go in as int64, beside which any number and any other tensor fits.
  static Operand Stacked(std::vector<Operand>& items, std::string_view name) {
    for (Operand& item : items) {
      if (item.literal() == nullptr) item = cast(item, int64);
    }
    return Packed(items, name);
  }

  std::vector<Operand> begin_;
  std::vector<Operand> end_;
  std::vector<Operand> strides_;
  int64_t begin_mask_ = 0;
  int64_t end_mask_ = 0;
  int64_t ellipsis_mask_ = 0;
  int64_t new_axis_mask_ = 0;
  int64_t shrink_axis_mask_ = 0;
};

SourceLocation LocationOf(std::initializer_list<Index> indices) {
  return indices.size() != 0 ? indices.begin()->location() : SourceLocation();
}

}  // namespace

const Tensor& internal::CheckedIndex(const Tensor& index) {
  if (!kIndexTypes.contains(DTypeOf(index)) || StaticShape(index).rank() != 0) {
    Fail<TypeError>(
        "Only integers, slices, tf::ellipsis, tf::newaxis and scalar int32 or int64 tensors are "
        "valid indices, got a {} tensor of shape {}: use tf::gather",
        index.dtype(), index.shape());
  }
  return index;
}

Tensor internal::Subscripted(const Tensor& tensor, std::span<const Index> indices) {
  return Subscript(indices).ApplyTo(kStridedSlice, tensor, DTypeOf(tensor));
}

Tensor Tensor::operator[](const Index& index) const {
  const CallSite site(index.location());
  const auto* mask = std::get_if<Tensor>(&index.value());
  if (mask != nullptr && DTypeOf(*mask) == bool_) return boolean_mask(*this, *mask);
  return operator[](std::initializer_list<Index>{index});
}

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  const CallSite site(LocationOf(indices));
  return Subscripted(*this, indices);
}

VariableSlice Variable::operator[](const Index& index) const {
  return {read_value(index.location())[index], *this, {index}};
}

VariableSlice Variable::operator[](std::initializer_list<Index> indices) const {
  return {read_value(LocationOf(indices))[indices], *this, indices};
}

Variable VariableSlice::assign(const Operand& value) const {
  const CallSite site(value.location());
  CheckAssignable(variable_, value);
  Subscript(indices_).ApplyTo(kResourceStridedSliceAssign, VariableAccess::handle(variable_),
                              variable_.dtype(), &value);
  return variable_;
}

}  // namespace tracefn

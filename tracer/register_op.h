// Supplies an op that the library lacks.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tracefn/tracer/tensor.h"

namespace tracefn {

namespace internal {
class Attrs;

template <typename T, typename... Kinds>
concept OneOrListOf = ((std::is_same_v<T, Kinds> || std::is_same_v<T, std::vector<Kinds>>) || ...);
template <typename T>
concept AttributeType = OneOrListOf<T, int64_t, float, std::string, DType, TensorShape> ||
                        std::is_same_v<T, bool> || std::is_same_v<T, Tensor>;
}  // namespace internal

// The attributes of one node, valid while the callback runs. A SavedModel leaves out those that
// have their default values, so give a fallback for each that has one.
class OpAttributes {
 public:
  explicit OpAttributes(const internal::Attrs& attrs) : attrs_(attrs) {}
  OpAttributes(const OpAttributes&) = delete;

  bool contains(std::string_view name) const;

  // T is bool, Tensor, or one of these or a vector of them: int64_t, float, std::string, DType,
  // TensorShape. KeyError if the attribute is absent, and TypeError if it is of another kind.
  template <internal::AttributeType T>
  T get(std::string_view name) const;
  template <internal::AttributeType T>
  T get(std::string_view name, std::type_identity_t<T> fallback) const {
    return contains(name) ? get<T>(name) : std::move(fallback);
  }

 private:
  const internal::Attrs& attrs_;
};

// Gives the dtype and the shape of each output. Any part of an input's shape may be unknown, its
// rank too, and an output's may be left so. The dtypes must not depend on the shapes.
using InferFunction =
    std::function<std::vector<TensorSpec>(const std::vector<TensorSpec>&, const OpAttributes&)>;
// Gives outputs that suit those specs. The tensors are eager, and any op may be used on them.
using ComputeFunction =
    std::function<std::vector<Tensor>(const std::vector<Tensor>&, const OpAttributes&)>;

// One use of an op, as its gradient sees it. The tensors may be symbolic.
struct OpGradientArgs {
  const std::vector<Tensor>& inputs;
  const std::vector<Tensor>& outputs;
  // By output. It is zeros for one that the target does not need, and None for one not of floats.
  const std::vector<Tensor>& output_gradients;
  const OpAttributes& attributes;
};
// Gives a gradient, or None, for each input. It is written with ops, and runs when a tape needs it.
using OpGradientFunction = std::function<std::vector<Tensor>(const OpGradientArgs&)>;

struct OpOptions {
  // TensorFlow's names for the outputs, by which a graph's functions refer to them. An op with
  // several needs them: one for each, or a single one for a list.
  std::vector<std::string> outputs = {};
  // Whether it has an effect, or two calls may differ. If not, a node is dropped when nothing needs
  // it, merged with its like, and computed ahead of time if its inputs are constants.
  bool stateful = false;
  // Without one, a gradient that reaches the op is a LookupError.
  OpGradientFunction gradient = {};
};

// From now on, and for the life of the process, raw_op and the functions of loaded models use this
// op. It takes the place of a built-in op of that name. AlreadyExistsError for a name that was
// registered before, or that gives graphs their form, such as Const or While.
//
// Safe to call from several threads, and the two functions must be too. An exception from either
// becomes an error that names the node.
void register_op(std::string_view name, InferFunction infer, ComputeFunction compute,
                 const OpOptions& options = {});

}  // namespace tracefn

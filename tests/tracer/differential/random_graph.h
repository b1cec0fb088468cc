// A seeded list of statements, which runs eagerly or under a trace. Each statement is tried on
// sample inputs when it is added, so whoever chooses the next one knows every shape.
#pragma once

#include <cmath>
#include <random>

#include "tracefn/tests/support/arrays.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {

using Tensors = std::vector<Tensor>;
using Dims = std::vector<int64_t>;

// What an op does to differences in the last bits.
enum class Effect {
  kKeeps,      // it makes none, and those of its operands stay small
  kMagnifies,  // it makes none, but a small one may become large: Floor, Less, RealDiv
  kRounds,     // it makes some, and may magnify others: Log, Tan
  kSmooths,    // it makes some, and with moderate operands all stay small: MatMul, Tanh
};

struct Value {
  size_t id = 0;
  Tensor sample = {};
  // Unless it is 0, the last bits may differ between two ways to compute it, in proportion to this.
  double scale = 0;

  DType dtype() const { return sample.dtype(); }
  Dims dims() const { return sample.shape().as_list(); }
  int rank() const { return static_cast<int>(dims().size()); }
  int64_t size() const { return internal::TensorAccess::array(sample).size(); }
};

class RandomGraph {
 public:
  using Op = std::function<Tensor(const Tensors& operands)>;
  // A branch or a loop's body, from one tensor to another.
  using Body = std::function<Tensor(const Tensor&)>;

  // A `stable` graph has no statement that could magnify a rounding error, and none that fails.
  RandomGraph(uint32_t seed, bool stable) : random_(seed), stable_(stable) {}
  RandomGraph(const RandomGraph&) = delete;

  int Below(int64_t limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(int count) { return Below(count) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  int depth() const { return depth_; }
  bool has_failed() const { return has_failed_; }
  const std::string& text() const { return text_; }
  const Tensors& samples() const { return samples_; }
  // Those that the present block can use.
  const std::vector<Value>& visible() const { return visible_; }

  // Within [-bound, bound], but for a few special values in some of them.
  Tensor RandomTensor(DType dtype, const Dims& dims, double bound = 2, bool may_be_special = true) {
    const bool is_float = internal::kFloatingTypes.contains(dtype);
    if (!is_float) bound = 9;
    internal::Array array = internal::RandomArray(dtype, internal::Dims(dims.begin(), dims.end()),
                                                  random_(), dtype == uint8 ? 0 : -bound, bound);
    if (may_be_special && dtype != bool_ && array.size() > 0 && OneIn(3)) {
      const internal::Array specials = SpecialValues(dtype);
      for (int count = 1 + Below(4); count > 0; --count) {
        internal::CopyElements(dtype, specials.View({}, Below(specials.size())).data(), 1,
                               internal::Advance(dtype, array.mutable_data(), Below(array.size())));
      }
    }
    return internal::TensorAccess::Make(std::move(array));
  }

  Value Input(const Tensor& sample) {
    samples_.push_back(sample);
    inputs_.push_back(sample);
    return Leaf("input", sample, [this, i = samples_.size() - 1] { return inputs_[i]; });
  }
  Value Constant(const Tensor& value) {
    if (OneIn(5)) return Leaf("variable", value, [v = Variable(value)] { return v.read_value(); });
    return Leaf("constant", value, [value] { return value; });
  }

  // The first operand if the statement does not suit. Now and then one that fails ends the graph.
  Value Add(const std::string& name, Effect effect, const std::vector<Value>& operands,
            const Op& op) {
    if (has_failed_ || (stable_ && !IsStable(effect, operands))) return operands[0];
    Tensors samples;
    std::vector<size_t> ids;
    Value result;
    for (const Value& operand : operands) {
      samples.push_back(operand.sample);
      ids.push_back(operand.id);
      result.scale = std::max(result.scale, operand.scale);
    }
    try {
      result.sample = op(samples);
      if (result.size() > kMaxElements) return operands[0];
    } catch (const Error&) {
      if (stable_ || depth_ > 0 || !OneIn(12)) return operands[0];
      has_failed_ = true;
      result.sample = samples[0];
    }
    const bool rounds = effect == Effect::kRounds || effect == Effect::kSmooths;
    if (stable_ && (result.scale > 0 || (rounds && IsFloat(result)))) {
      result.scale = std::max({result.scale, Largest(result).finite, 1.0});
    }
    for (const size_t id : ids) is_result_[id] = is_result_[id] && depth_ > 0;
    Append(result, fmt::format("{} {}", name, testing::PrintToString(ids)), [this, ids, op] {
      Tensors arguments;
      for (const size_t id : ids) arguments.push_back(registers_[id]);
      return op(arguments);
    });
    is_result_.back() = depth_ == 0;
    return result;
  }

  // Records what `build` adds to a parameter like `x`. `x` becomes the value that it gives.
  Body AddBody(Value& x, const std::function<Value(const Value&)>& build) {
    Block outer = std::exchange(block_, {});
    const size_t visible = visible_.size();
    ++depth_;
    Append(x, "parameter", nullptr);
    const size_t parameter = x.id;
    x = build(x);
    --depth_;
    visible_.resize(visible);
    return [this, parameter, result = x.id,
            block = std::exchange(block_, std::move(outer))](const Tensor& argument) {
      registers_[parameter] = argument;
      RunBlock(block);
      return registers_[result];
    };
  }

  // In a body, takes back what was added since `count` values were visible. Only eager code would
  // run it.
  void TakeBack(size_t count) {
    for (; visible_.size() > count; visible_.pop_back()) block_.pop_back();
  }

  void Keep(const Value& value) { is_result_[value.id] = true; }

  // Whatever no statement reads is a result, so no error can be pruned.
  std::vector<Value> results() const {
    std::vector<Value> results = visible_;
    std::erase_if(results, [&](const Value& value) { return !is_result_[value.id]; });
    return results;
  }

  Tensors Run(const Tensors& inputs) {
    inputs_ = inputs;
    RunBlock(block_);
    Tensors tensors;
    for (const Value& result : results()) tensors.push_back(registers_[result.id]);
    return tensors;
  }

 private:
  using Block = std::vector<std::pair<size_t, std::function<Tensor()>>>;
  static constexpr int64_t kMaxElements = 200'000;

  static internal::Array SpecialValues(DType dtype) {
    if (dtype == uint8) return internal::Parse("uint8 [0 1 128 255]");
    if (dtype == int8) return internal::Parse("int8 [0 -1 -128 127]");
    if (dtype == int32) return internal::Parse("int32 [0 -1 -2147483648 2147483647]");
    if (dtype == int64) {
      return internal::Parse("int64 [0 -1 -9223372036854775808 9223372036854775807]");
    }
    static const Tensor floats =
        internal::TensorAccess::Make(internal::Parse("float64 [nan inf -inf 0 -0.0 1 3e38 1e-40]"));
    return internal::TensorAccess::array(cast(floats, dtype));
  }

  static bool IsFloat(const Value& x) { return internal::kFloatingTypes.contains(x.dtype()); }

  struct Magnitude {
    double finite = 0;
    bool has_others = false;
  };
  static Magnitude Largest(const Value& x) {
    if (!IsFloat(x) || x.size() == 0) return {};
    const Tensor wide = x.dtype() == float64 ? x.sample : cast(x.sample, float32);
    const Tensor is_finite = math::is_finite(wide);
    return {cast(reduce_max(where(is_finite, abs(wide), 0)), float64).item<double>(),
            !reduce_all(is_finite).item<bool>()};
  }

  static bool IsStable(Effect effect, const std::vector<Value>& operands) {
    const bool is_rounded = std::ranges::any_of(operands, &Value::scale);
    if (!is_rounded && (effect == Effect::kKeeps || effect == Effect::kMagnifies)) return true;
    if (operands[0].dtype() == float16) return false;  // one ULP is past the tolerance
    if (effect == Effect::kMagnifies || effect == Effect::kRounds) return !is_rounded;
    // An infinity magnifies the error of what it multiplies.
    return std::ranges::all_of(operands, [&](const Value& operand) {
      const Magnitude largest = Largest(operand);
      return largest.finite < 16 && !(largest.has_others && is_rounded && operands.size() > 1);
    });
  }

  Value Leaf(const std::string& name, const Tensor& sample, std::function<Tensor()> get) {
    Value value = {.sample = sample};
    Append(value, name, std::move(get));
    return value;
  }

  void Append(Value& value, const std::string& text, std::function<Tensor()> statement) {
    value.id = registers_.size();
    registers_.push_back(value.sample);
    is_result_.push_back(false);
    visible_.push_back(value);
    if (statement) block_.emplace_back(value.id, std::move(statement));
    text_ += fmt::format("{:{}}{} = {}: {} {}\n", "", 2 * depth_ + 1, value.id, text, value.dtype(),
                         value.sample.shape());
  }

  void RunBlock(const Block& block) {
    for (const auto& [id, statement] : block) registers_[id] = statement();
  }

  std::mt19937 random_;
  const bool stable_;
  int depth_ = 0;
  bool has_failed_ = false;
  std::string text_;
  Tensors samples_;
  std::vector<Value> visible_;
  std::vector<bool> is_result_;  // by id
  Block block_;
  Tensors registers_;  // by id
  Tensors inputs_;
};

}  // namespace tracefn::test

// The statements of random graphs: single ops, and the layers that the compiler recognizes.
#pragma once

#include <numeric>

#include "tracefn/tests/tracer/differential/random_graph.h"

namespace tracefn::test {

// Each random choice is a statement of its own, since compilers order arguments differently.
class Moves {
 public:
  explicit Moves(RandomGraph& graph) : g_(graph) {}

  void Build() {
    const DType dtype = g_.OneIn(3) ? AnyDType() : float32;
    Value x = g_.Input(g_.RandomTensor(dtype, FirstDims()));
    for (int moves = 2 + g_.Below(9); moves > 0 && !g_.has_failed(); --moves) {
      if (g_.OneIn(10)) g_.Keep(x);
      if (g_.OneIn(10)) x = g_.visible()[g_.Below(std::ssize(g_.visible()))];
      x = AnyMove(x);
    }
    g_.Keep(x);
  }

 private:
  using enum Effect;
  using In = const Tensors&;
  using Move = Value (Moves::*)(const Value&);
  using Named = std::pair<const char*, Effect>;

  DType AnyDType() {
    return g_.Pick({float32, float64, float16, int32, int64, int8, uint8, bool_});
  }
  int64_t AnySide() { return g_.OneIn(16) ? 0 : g_.Pick({1, 1, 2, 3, 4, 5, 8, 17}); }
  int AnyAxis(const Value& x) { return x.rank() > 0 ? g_.Below(2 * x.rank()) - x.rank() : 0; }
  static int64_t Width(const Value& x) { return x.rank() > 0 ? x.dims().back() : 1; }

  Dims FirstDims() {
    // These are cut among threads.
    if (g_.OneIn(16)) return g_.Pick<Dims>({{301, 130}, {2, 33, 35, 16}, {3, 180, 70}, {70001}});
    Dims dims(g_.Pick({0, 1, 2, 2, 3, 3, 4, 4, 4}));
    for (int64_t& side : dims) side = AnySide();
    return dims;
  }

  Value AnyMove(const Value& x) {
    const Move move = g_.Pick<Move>(
        {&Moves::Unary,     &Moves::Unary,  &Moves::Binary, &Moves::Binary,    &Moves::Binary,
         &Moves::Cast,      &Moves::Select, &Moves::Reduce, &Moves::AlongAxis, &Moves::Reshape,
         &Moves::Transpose, &Moves::Cut,    &Moves::Join,   &Moves::Gather,    &Moves::Dense,
         &Moves::Product,   &Moves::Window, &Moves::Window, &Moves::Layer,     &Moves::Branch,
         &Moves::Loop});
    return (this->*move)(x);
  }

  Value Leaf(DType dtype, const Dims& dims, double bound = 2) {
    const Tensor tensor = g_.RandomTensor(dtype, dims, bound);
    return g_.OneIn(3) ? g_.Input(tensor) : g_.Constant(tensor);
  }
  Value Weights(DType dtype, const Dims& dims, int64_t terms) {
    const Tensor tensor = g_.RandomTensor(dtype, dims, 1 / std::sqrt(terms + 1.0), false);
    return g_.OneIn(6) ? g_.Input(tensor) : g_.Constant(tensor);
  }

  // It nearly always broadcasts with `x`.
  Value Partner(const Value& x) {
    Dims dims = x.dims();
    std::vector<Value> alike = g_.visible();
    std::erase_if(alike,
                  [&](const Value& y) { return y.dtype() != x.dtype() || y.dims() != dims; });
    if (!alike.empty() && g_.OneIn(3)) return alike[g_.Below(std::ssize(alike))];
    if (g_.OneIn(6)) return g_.Constant(cast(constant(g_.Pick({0, 1, -1, 2})), x.dtype()));
    dims.erase(dims.begin(), dims.begin() + g_.Below(x.rank() + 1));
    for (int64_t& side : dims) {
      if (g_.OneIn(4)) side = side == 1 || g_.OneIn(8) ? g_.Below(4) : 1;
    }
    if (x.rank() < 4 && std::ssize(dims) == x.rank() && g_.OneIn(4)) dims.insert(dims.begin(), 2);
    const Value leaf = Leaf(x.dtype(), dims);
    return g_.depth() == 0 && g_.OneIn(4) ? Unary(leaf) : leaf;
  }

  Value Raw(const Named& op, const std::vector<Value>& operands) {
    return g_.Add(op.first, op.second, operands, [op](In in) { return raw_op(op.first, in)[0]; });
  }

  Value Unary(const Value& x) {
    if (x.dtype() == bool_) return Raw({"LogicalNot", kKeeps}, {x});
    return Raw(
        g_.Pick<Named>({{"Neg", kKeeps},         {"Abs", kKeeps},       {"Relu", kKeeps},
                        {"Relu6", kKeeps},       {"Square", kKeeps},    {"LeakyRelu", kKeeps},
                        {"Identity", kKeeps},    {"ZerosLike", kKeeps}, {"Sign", kMagnifies},
                        {"Floor", kMagnifies},   {"Round", kMagnifies}, {"Sqrt", kMagnifies},
                        {"Reciprocal", kRounds}, {"Rsqrt", kRounds},    {"Exp", kRounds},
                        {"Log", kRounds},        {"Log1p", kRounds},    {"Sin", kRounds},
                        {"Tanh", kSmooths},      {"Sigmoid", kSmooths}, {"Erf", kSmooths},
                        {"Softplus", kSmooths},  {"Elu", kSmooths}}),
        {x});
  }

  Value Binary(const Value& x) {
    const Named op = x.dtype() == bool_
                         ? g_.Pick<Named>({{"LogicalAnd", kKeeps}, {"LogicalOr", kKeeps}})
                         : g_.Pick<Named>({{"AddV2", kKeeps},
                                           {"AddV2", kKeeps},
                                           {"Sub", kKeeps},
                                           {"Mul", kKeeps},
                                           {"Mul", kKeeps},
                                           {"Maximum", kKeeps},
                                           {"Minimum", kKeeps},
                                           {"SquaredDifference", kKeeps},
                                           {"RealDiv", kMagnifies},
                                           {"DivNoNan", kMagnifies},
                                           {"FloorDiv", kMagnifies},
                                           {"FloorMod", kMagnifies},
                                           {"Pow", kRounds}});
    const Value y = Partner(x);
    const Value result = g_.OneIn(3) ? Raw(op, {y, x}) : Raw(op, {x, y});
    return result.id == y.id ? x : result;
  }

  Value CastTo(const Value& x, DType dtype) {
    return g_.Add("Cast", kMagnifies, {x}, [=](In in) { return cast(in[0], dtype); });
  }
  Value Cast(const Value& x) { return CastTo(x, g_.OneIn(2) ? float32 : AnyDType()); }

  Value Select(const Value& x) {
    const char* test = g_.Pick({"Less", "GreaterEqual", "Equal", "NotEqual"});
    return g_.Add(fmt::format("where {}", test), kMagnifies, {x, Partner(x), Partner(x)},
                  [=](In in) { return where(raw_op(test, {in[0], in[1]})[0], in[0], in[2]); });
  }

  Value Reduce(const Value& x) {
    const Named op =
        x.dtype() == bool_
            ? g_.Pick<Named>({{"All", kKeeps}, {"Any", kKeeps}})
            : g_.Pick<Named>(
                  {{"Sum", kSmooths}, {"Mean", kSmooths}, {"Max", kKeeps}, {"Min", kKeeps}});
    std::vector<int32_t> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (g_.OneIn(2)) axes.push_back(axis);
    }
    const bool keeps = g_.OneIn(2);
    return g_.Add(op.first, op.second, {x}, [=](In in) {
      return raw_op(op.first, {in[0], constant(axes, int32)}, {{"keep_dims", keeps}})[0];
    });
  }

  Value AlongAxis(const Value& x) {
    const int axis = AnyAxis(x);
    switch (g_.Below(6)) {
      case 0:
        return g_.Add("argmax", kMagnifies, {x}, [=](In in) { return argmax(in[0], {axis}); });
      case 1:
        return g_.Add("cumsum", kSmooths, {x}, [=](In in) { return cumsum(in[0], {axis}); });
      case 2:
        return g_.Add("top_k", kKeeps, {x}, [](In in) { return math::top_k(in[0], 2).values; });
      case 3:
        return g_.Add("reverse", kKeeps, {x}, [=](In in) { return reverse(in[0], {axis}); });
      default:
        return Raw({g_.Pick({"Softmax", "LogSoftmax"}), kSmooths}, {x});
    }
  }

  Value Reshape(const Value& x) {
    const int axis = AnyAxis(x);
    switch (g_.Below(5)) {
      case 0:
        return g_.Add("expand_dims", kKeeps, {x}, [=](In in) { return expand_dims(in[0], axis); });
      case 1:
        return g_.Add("squeeze", kKeeps, {x}, [=](In in) { return squeeze(in[0], {{axis}}); });
      case 2:
        return g_.Add("to rows", kKeeps, {x},
                      [width = Width(x)](In in) { return reshape(in[0], {-1, width}); });
      case 3:
        return g_.Add("flatten", kKeeps, {x},
                      [](In in) { return reshape(in[0], {shape(in[0])[0], -1}); });
      default:
        return g_.Add("flatten and restore", kKeeps, {x},
                      [](In in) { return reshape(-reshape(in[0], {-1}), shape(in[0])); });
    }
  }

  Value Transpose(const Value& x) {
    std::vector<int32_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < x.rank(); ++i) std::swap(order[i], order[g_.Below(i + 1)]);
    return g_.Add("transpose " + testing::PrintToString(order), kKeeps, {x},
                  [=](In in) { return transpose(in[0], constant(order, int32)); });
  }

  Value Cut(const Value& x) {
    const int start = g_.Pick({0, 0, 1, -2});
    const int step = g_.Pick({1, 1, 2, -1});
    const Slice slice = {.start = start, .step = step};
    const std::string name = fmt::format("{}::{}", start, step);
    switch (g_.Below(4)) {
      case 0:
        return g_.Add(name, kKeeps, {x}, [=](In in) { return in[0][slice]; });
      case 1:
        return g_.Add("..., " + name, kKeeps, {x}, [=](In in) { return in[0][{ellipsis, slice}]; });
      case 2:
        return g_.Add("row", kKeeps, {x}, [=](In in) { return in[0][start]; });
      default:
        return g_.Add("gate", kKeeps, {x}, [axis = AnyAxis(x)](In in) {
          const Tensors halves = split(in[0], 2, {.axis = axis});
          return halves[0] * halves[1];
        });
    }
  }

  Value Join(const Value& x) {
    const int axis = AnyAxis(x);
    switch (g_.Below(5)) {
      case 0:
        return g_.Add("stack", kKeeps, {x, Unary(x)}, [=](In in) { return stack(in, {axis}); });
      case 1: {
        std::vector<int32_t> counts(2 * x.dims().size());
        for (int32_t& count : counts) count = g_.Pick({0, 0, 1});
        return g_.Add("pad", kKeeps, {x}, [=, mode = g_.Pick({"CONSTANT", "REFLECT"})](In in) {
          return pad(in[0], reshape(constant(counts, int32), {-1, 2}), {.mode = mode});
        });
      }
      case 2: {
        std::vector<int32_t> counts(x.rank());
        for (int32_t& count : counts) count = g_.Pick({1, 1, 2});
        return g_.Add("tile", kKeeps, {x},
                      [=](In in) { return tile(in[0], constant(counts, int32)); });
      }
      default: {
        const Value other = g_.OneIn(2) ? Dense(x) : Unary(x);
        const int along = other.dims() == x.dims() ? axis : -1;
        return g_.Add("concat", kKeeps, {x, other}, [=](In in) { return concat(in, along); });
      }
    }
  }

  Value Gather(const Value& x) {
    if (x.rank() == 0) return x;
    if (g_.OneIn(3)) {  // its shape depends on the data
      return g_.Add("mask", kMagnifies, {x}, [](In in) {
        const Tensor flat = reshape(in[0], {-1});
        return boolean_mask(flat, cast(flat, float32) > 0.5);
      });
    }
    const int axis = g_.Below(x.rank());
    const int64_t limit = std::max<int64_t>(x.dims()[axis], 1) + g_.OneIn(4);
    const Tensor ids = g_.RandomTensor(int32, {AnySide(), 3}) % limit;
    const bool sums = g_.OneIn(2);
    return g_.Add("gather", sums ? kSmooths : kKeeps, {x, g_.Input(ids)}, [=](In in) {
      const Tensor rows = gather(in[0], in[1], {.axis = axis});
      return sums ? reduce_sum(rows, {.axis = axis + 1}) : rows;
    });
  }

  // What products and convolutions take into their kernels.
  Value Epilogue(Value x) {
    for (int count = g_.Below(4); count > 0; --count) {
      const int kind = g_.Below(4);
      if (kind == 0) x = Raw({g_.Pick({"Relu", "Relu6", "Tanh", "Sigmoid"}), kSmooths}, {x});
      if (kind == 1) x = Raw({"AddV2", kKeeps}, {x, Partner(x)});
      if (kind < 2) continue;
      const char* op = g_.Pick({"BiasAdd", "AddV2", "Mul", "Sub"});
      x = Raw({op, kKeeps}, {x, Leaf(x.dtype(), {Width(x)})});
    }
    return x;
  }

  Value Dense(const Value& x) {
    if (x.rank() < 2) return x;
    const int64_t units = g_.OneIn(3) ? Width(x) : g_.OneIn(6) ? 70 : AnySide();
    if (Width(x) * units > 30'000) return x;
    const bool transposed = g_.OneIn(4);
    const Value w =
        Weights(x.dtype(), transposed ? Dims{units, Width(x)} : Dims{Width(x), units}, Width(x));
    return Epilogue(g_.Add("dense", kSmooths, {x, w}, [=](In in) {
      return matmul(in[0], in[1], {.transpose_b = transposed});
    }));
  }

  Value Product(const Value& x) {
    if (x.rank() < 2 || Width(x) > 200 || x.size() / std::max<int64_t>(Width(x), 1) > 3000)
      return x;
    if (g_.OneIn(2)) {
      const Value w = Weights(x.dtype(), {Width(x), 2, 3}, Width(x));
      return Epilogue(g_.Add("einsum", kSmooths, {x, w},
                             [](In in) { return einsum("...a,abc->...bc", in[0], in[1]); }));
    }
    return g_.Add("gram", kSmooths, {x, Unary(x)},
                  [](In in) { return matmul(linalg::matrix_transpose(in[0]), in[1]); });
  }

  Value Window(const Value& x) {
    if (x.rank() != 4 || Width(x) > 70) return Binary(x);
    const int side = g_.Pick({1, 2, 3, 3});
    const int stride = g_.Pick({1, 1, 1, 2});
    const char* padding = g_.Pick({"SAME", "SAME", "VALID"});
    const std::string how = fmt::format(" {} by {} {}", side, stride, padding);
    const int kind = g_.Below(6);
    if (kind == 0) {
      return g_.Add("max_pool" + how, kKeeps, {x},
                    [=](In in) { return nn::max_pool2d(in[0], side, stride, padding); });
    }
    if (kind == 1) {
      return g_.Add("avg_pool" + how, kSmooths, {x},
                    [=](In in) { return nn::avg_pool2d(in[0], side, stride, padding); });
    }
    const int64_t units = kind == 2 ? g_.Pick({1, 1, 2}) : g_.Pick({1, 3, 16, 24});
    const Value w = Weights(x.dtype(), {side, side, Width(x), units}, Width(x) * side * side);
    const Value y =
        Epilogue(g_.Add((kind == 2 ? "depthwise" : "conv") + how, kSmooths, {x, w}, [=](In in) {
          return kind == 2 ? nn::depthwise_conv2d(in[0], in[1], {1, stride, stride, 1}, padding)
                           : nn::conv2d(in[0], in[1], stride, padding);
        }));
    return g_.OneIn(3) ? Window(y) : y;
  }

  Value Layer(const Value& x) {
    switch (g_.Below(4)) {
      case 0:
        return g_.Add("gelu", kSmooths, {x}, [approximate = g_.OneIn(2)](In in) {
          return nn::gelu(in[0], {.approximate = approximate});
        });
      case 1:
        return g_.Add("silu", kSmooths, {x}, [](In in) { return nn::silu(in[0]); });
      case 2:
        return g_.Add("layer norm", kSmooths,
                      {x, Weights(x.dtype(), {Width(x)}, 0), Weights(x.dtype(), {Width(x)}, 0)},
                      [](In in) {
                        const auto [mean, variance] = nn::moments(in[0], {-1}, {.keepdims = true});
                        return nn::batch_normalization(in[0], mean, variance, in[1], in[2], 0.25);
                      });
      default:
        if (x.rank() < 2 || x.dims()[x.rank() - 2] > 200) return x;
        return g_.Add(
            "attention", kSmooths, {x, Weights(x.dtype(), x.dims(), Width(x))}, [](In in) {
              return matmul(nn::softmax(matmul(in[0], in[1], {.transpose_b = true}) * 0.5), in[0]);
            });
    }
  }

  // `any_shape`: whether it may change the shape. It keeps the dtype.
  RandomGraph::Body Body(Value& x, bool any_shape) {
    return g_.AddBody(x, [&](Value now) {
      for (int moves = g_.Below(4); moves > 0; --moves) {
        const Move move = g_.Pick<Move>({any_shape ? &Moves::Cut : &Moves::Unary, &Moves::Unary,
                                         &Moves::Binary, &Moves::Select, &Moves::Branch});
        const size_t before = g_.visible().size();
        const Value next = (this->*move)(now);
        if (next.id != now.id && (any_shape || next.dims() == now.dims())) {
          now = next;
        } else {
          g_.TakeBack(before);
        }
      }
      return now;
    });
  }

  Value Branch(const Value& x) {
    if (g_.depth() > 1) return x;
    const bool any_shape = g_.OneIn(4);
    Value first = x;
    Value second = x;
    const RandomGraph::Body one = Body(first, any_shape);
    const RandomGraph::Body other = Body(second, any_shape);
    const Value choice = Leaf(int32, {});
    const int kind = g_.Below(3);
    Value operand = x;
    operand.scale = std::max(first.scale, second.scale);
    return g_.Add("branch", kKeeps, {operand, choice}, [=](In in) {
      const auto take_one = [&] { return one(in[0]); };
      const auto take_other = [&] { return other(in[0]); };
      if (kind == 0) return switch_case(in[1], take_one, [&] { return in[0]; }, take_other);
      return cond((kind == 1 ? in[1] : size(in[0]) - 9) > 0, take_one, take_other);
    });
  }

  // A later turn sees other values than the sample, so here no body may round.
  Value Loop(const Value& x) {
    Value last = x;
    const RandomGraph::Body turn = Body(last, false);
    const Value turns = Leaf(int32, {});
    const int kind = x.dtype() != bool_ && x.rank() > 0 && x.dims()[0] < 20 ? g_.Below(4) : 0;
    Value operand = x;
    operand.scale = last.scale;
    return g_.Add(fmt::format("loop {}", kind), kMagnifies, {operand, turns}, [=](In in) {
      const auto same_shape = [&](const Tensor& now) { return reshape(turn(now), shape(now)); };
      if (kind == 1)
        return scan([&](const Tensor& sum, const Tensor& row) { return sum - row; }, turn(in[0]));
      if (kind == 2) {
        return map_fn([&](const Tensor&) { return same_shape(in[0]); }, range(1 + in[1] % 2));
      }
      return while_loop([&](const Tensor& i, const Tensor&) { return i < in[1] % 4; },
                        [&](const Tensor& i, const Tensor& now) {
                          return std::pair(i + 1, same_shape(now));
                        },
                        std::pair(constant(0), in[0]))
          .second;
    });
  }

  RandomGraph& g_;
};

}  // namespace tracefn::test

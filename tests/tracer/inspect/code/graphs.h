// The functions whose code write_code.cc writes and code_test.cc compiles.
#pragma once

#include <limits>

#include "tracefn/tracefn.h"

namespace tracefn::test {

template <typename F, typename... Specs>
ConcreteFunction Traced(const char* name, F body, const Specs&... specs) {
  return function(body, {.name = name}).get_concrete_function(specs...);
}

inline ConcreteFunction Branches() {
  const auto body = [](Tensor x, Tensor index) {
    const Tensor y = cond(reduce_sum(x) > 0, [&] { return x * 2; }, [&] { return -x; });
    return switch_case(
        index, [&] { return std::tuple(y, constant(1)); },
        [&] { return std::tuple(exp(y), index); }, [&] { return std::tuple(1 / y, index - 7); });
  };
  return Traced("branches", body, TensorSpec({none}), TensorSpec({}, int32));
}

inline ConcreteFunction Loops() {
  const auto body = [](Tensor n, Tensor rows) {
    const auto step = [&](Tensor i, Tensor list) {
      const Tensor item = cond(i % 2 == 0, [&] { return i * n; }, [&] { return i; });
      return std::tuple(i + 1, concat({list, stack({item})}, 0));
    };
    const auto grown =
        while_loop([&](Tensor i, Tensor) { return i < n; }, step, std::tuple(0, constant({7})),
                   {.shape_invariants = {TensorShape{}, TensorShape{none}}});
    return std::tuple(std::get<1>(grown), map_fn([](Tensor row) { return cumsum(row); }, rows));
  };
  return Traced("loops", body, TensorSpec({}, int32), TensorSpec({none, 2}));
}

inline ConcreteFunction Strings() {
  const auto body = [](Tensor words) {
    const Tensor odd =
        constant(std::string("\"a b\\\n\xff"
                             "1é?\?/\0*/",
                             15));
    const Tensor loud = strings::upper(strings::strip(words));
    return std::map<std::string, Tensor>{
        {"jo\"ined",
         strings::join({loud, odd, as_string(strings::length(words))}, {.separator = ", "})},
        {"parts", strings::substr(strings::regex_replace(words, "[aeiou]", "_"), 0, 3) + "!"},
        {"hash", strings::to_hash_bucket_fast(words, 1000)},
        {"all", strings::reduce_join(concat({words, {"p", "q"}}, 0))}};
  };
  return Traced("texts", body, TensorSpec({none}, string));
}

// Most of the ops that have a spelling of their own, and awkward constants.
inline ConcreteFunction Arithmetic() {
  const auto body = [](Tensor x, Tensor k) {
    using Limits = std::numeric_limits<float>;
    const Tensor image = reshape(x, {1, 2, 2, 1});
    const Tensor filter = reshape(x, {2, 2, 1, 1});
    std::vector<Tensor> all = {
        x - 1.5,
        x / x,
        k % 3,
        x <= 0,
        x >= 0,
        x == 1,
        x != 1,
        equal(x, 1),
        not_equal(x, 1),
        (x < 0) | (x > 1),
        (x < 0) & logical_not(x > 1),
        (k & 6) ^ (k | 1),
        math::floordiv(k, 2),
        truediv(k, 2),
        math::divide_no_nan(x, 0),
        pow(x, 2),
        maximum(x, 0),
        minimum(0, x),
        math::squared_difference(x, 1),
        add_n({x, x, x}),
        math::is_nan(x),
        math::is_inf(x),
        math::is_finite(x),
        nn::softmax(x),
        nn::log_softmax(x),
        nn::leaky_relu(x, {.alpha = 0.1}),
        nn::bias_add(x, {1, 2}),
        cast(x, bool_),
        matmul(x, x, {.transpose_b = true}),
        matmul(image, image, {.adjoint_a = true}),
        nn::conv2d(image, filter, 1, "SAME", {.dilations = 2}),
        nn::conv2d(image, filter, 1, {{0, 0}, {1, 0}, {0, 1}, {0, 0}}),
        nn::depthwise_conv2d(image, filter, {1, 1, 1, 1}, "VALID"),
        nn::max_pool2d(image, 2, 1, "SAME"),
        nn::avg_pool2d(image, 2, 2, "VALID"),
        reduce_mean(x, {.axis = {1}, .keepdims = true}),
        reduce_max(x),
        reduce_min(x, {.axis = 0}),
        reduce_prod(x, {.axis = {}}),
        reduce_all(x > 0),
        reduce_any(x > 0),
        argmax(x, {.axis = 1, .output_type = int32}),
        argmin(x),
        cumsum(x, {.axis = 1, .reverse = true}),
        shape(where(x > 0), {.out_type = int64}),
        size(where(x > 0)),
        tile(x, {1, 2}),
        broadcast_to(k, {2, 2}),
        expand_dims(x, -1),
        squeeze(image, {.axis = {0}}),
        transpose(x),
        reverse(x, {0}),
        stack({x, x}, {.axis = 1}),
        unstack(x)[1],
        unstack(image)[0],
        split(x, 2, {.axis = 1})[1],
        pad(x, {{1, 0}, {0, 2}}),
        slice(x, {0, 1}, {2, 1}),
        x[{Slice{.start = 1}, newaxis, 0}],
        gather(x, {1, 0}, {.axis = 1}),
        gather_nd(x, {{1, 0}}),
        where(x > 0, x, 0),
        fill(k * k, 3),
        range(0, k[0], 2),
        stop_gradient(x),
        zeros_like(where(x > 0)),
        math::top_k(x, 1).indices,
        einsum("ij,jk->ki", x, x),
        ensure_shape(x, {none, 2}),
        one_hot(k, 3),
        constant(INT32_MIN),
        constant({INT64_MIN, INT64_MAX}),
        constant(UINT64_MAX),
        constant(int64_t{5}) + cast(k, int64),
        constant({-0.0F, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), 1e30F}),
        constant({0.1, -std::numeric_limits<double>::infinity()}),
        constant({0.1, 2}, float16),
        constant(std::complex<float>(1, -2)),
        constant(-3, int8),
        constant({true, false}),
        constant({2.5F}),
        constant(1.5F, {30, 30}),
        constant(0, {2, 0}),
        constant("", {0})};
    using Unary = Tensor (*)(const Operand&);
    for (const Unary unary : std::initializer_list<Unary>{
             math::abs,   math::acos,     math::asin,     math::atan,  math::cos,        math::cosh,
             math::floor, math::round,    math::sigmoid,  math::sign,  math::sin,        math::sinh,
             math::sqrt,  math::square,   math::tan,      math::tanh,  math::ceil,       math::erf,
             math::erfc,  math::expm1,    math::log,      math::log1p, math::reciprocal, math::rint,
             math::rsqrt, math::softplus, math::softsign, nn::elu,     nn::relu,         nn::relu6,
             nn::selu}) {
      all.push_back(unary(x));
    }
    return all;
  };
  return Traced("arithmetic", body, TensorSpec({2, 2}), TensorSpec({2}, int32));
}

inline ConcreteFunction Stateful(const Variable& total, const Tensor& table) {
  const auto body = [=](Tensor x, Variable rows) {
    const Tensor before = total;
    while_loop([&] { return total < 10; }, [&] { total.assign_add(x); });
    cond(x > 3, [&] { rows.scatter_add({0}, stack({x})); }, [&] { rows.assign(-rows); });
    raw_op("ResourceApplyGradientDescent", {total, 0.5, x});
    return before + total + reduce_sum(table * x) + gather(rows, 0);
  };
  return function(body, {.name = "stateful", .args = {"x", "rows"}})
      .get_concrete_function(TensorSpec({}), Variable(constant({0.0F, 0.0F})));
}

}  // namespace tracefn::test

// Generated code gives what its graph does, eagerly and traced.
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tests/tracer/inspect/code/graphs.h"
#include "written_code.inc"

namespace tracefn::test {
namespace {

template <typename... T>
std::vector<Tensor> Flat(const std::tuple<T...>& tensors) {
  return std::apply([](const auto&... items) { return std::vector<Tensor>{items...}; }, tensors);
}

std::vector<Tensor> Flat(const std::map<std::string, Tensor>& tensors) {
  std::vector<Tensor> flat;
  flat.reserve(tensors.size());
  for (const auto& [key, tensor] : tensors) flat.push_back(tensor);
  return flat;
}

void ExpectIdentical(const std::vector<Tensor>& actual, const Outputs& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    using internal::TensorAccess;
    EXPECT_TRUE(Identical(TensorAccess::array(actual[i]), TensorAccess::array(expected[i])))
        << "output " << i << " is " << actual[i] << ", not " << expected[i];
  }
}

template <typename Code, typename... Inputs>
void ExpectSame(const ConcreteFunction& original, Code code, const Inputs&... inputs) {
  const Outputs expected = original(inputs...);
  ExpectIdentical(Flat(code(inputs...)), expected);
  const auto flat = [&](Inputs... symbols) { return Flat(code(symbols...)); };
  ExpectIdentical(function(flat, {.exact = true})(inputs...), expected);
}

TEST(Code, Branches) {
  const ConcreteFunction original = Branches();
  for (const float first : {-5.0F, 5.0F}) {
    for (const int index : {0, 1, 2, -1}) {
      ExpectSame(original, branches, constant({first, 1.0F}), constant(index));
    }
  }
  EXPECT_THAT(autograph::to_code(original), HasSubstr(R"( = tf::cond(greater,
      [&] {
        tf::Tensor cond_mul = args_0 * 2.0f;  // float32 [?]
        return cond_mul;
      },
)"));
}

TEST(Code, Loops) {
  const ConcreteFunction original = Loops();
  for (const int turns : {0, 5}) ExpectSame(original, loops, constant(turns), Ones({turns, 2}));
  EXPECT_THAT(autograph::to_code(original), HasSubstr("tf::while_loop("));
}

TEST(Code, Strings) { ExpectSame(Strings(), texts, constant({" one ", "", "three"})); }

TEST(Code, Arithmetic) {
  const ConcreteFunction original = Arithmetic();
  ExpectSame(original, arithmetic, constant({{0.25F, -1.0F}, {1.0F, 3.0F}}), constant({3, -2}));
  // Only the explicit padding, TopKV2, Einsum, EnsureShape and OneHot need it.
  const std::string code = autograph::to_code(original);
  int raw_ops = 0;
  for (size_t at = 0; (at = code.find("raw_op", at + 1)) != code.npos;) ++raw_ops;
  EXPECT_EQ(raw_ops, 5);
}

TEST(Code, VariablesAndLargeConstantsAreWeights) {
  const Tensor table = range(300.0F);
  for (const bool is_traced : {false, true}) {
    const Variable total(0.0F);
    const Variable rows(constant({1.0F, 2.0F}));
    const ConcreteFunction original = Stateful(total, table);
    const StatefulWeights weights = {.mul_x = table, .total = Variable(0.0F)};
    const Variable other_rows(constant({1.0F, 2.0F}));
    const auto code = [&](Tensor x) { return stateful(weights, x, other_rows); };
    for (const Tensor& x : {constant(4.0F), constant(1.0F)}) {
      ExpectIdentical({is_traced ? function(code, {.exact = true})(x) : code(x)},
                      original(x, rows));
      EXPECT_EQ(Floats(other_rows), Floats(rows));
    }
  }
}

TEST(Code, AModelGivesItsOwnWeights) {
  const char* path = "fixtures/saved_model_v1/module";
  const Tensor x = constant({{1.0F, -0.5F}});
  ExpectIdentical(Flat(serving_default(serving_default_weights(load(path)), x)),
                  load(path).signature()(x));
}

TEST(Code, NamesStayTextAndAnUnsupportedOpIsCalledByName) {
  register_op(
      "Odd\"<i>\\", [](const auto& inputs, const auto&) { return inputs; },
      [](const std::vector<Tensor>& inputs, const OpAttributes& attributes) {
        EXPECT_EQ(attributes.get<std::string>("<u>"), std::string("</script>\"\xff\0\\", 13));
        return inputs;
      });
  EXPECT_EQ(graph(constant(0.0F)).item<float>(), 1);
}

}  // namespace
}  // namespace tracefn::test

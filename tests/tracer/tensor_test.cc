#include <array>
#include <cmath>
#include <list>
#include <numeric>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

TEST(Constant, ACppTypeIsItsDType) {
  EXPECT_EQ(constant(1.0F).dtype(), float32);
  EXPECT_EQ(constant(1.0).dtype(), float64);
  EXPECT_EQ(constant(1).dtype(), int32);
  EXPECT_EQ(constant(5'000'000'000).dtype(), int64);
  EXPECT_EQ(constant(uint8_t{1}).dtype(), uint8);
  EXPECT_EQ(constant(true).dtype(), bool_);
  EXPECT_EQ(constant("a").dtype(), string);
  EXPECT_EQ(constant(Half(1)).dtype(), float16);
  EXPECT_EQ(constant(std::complex<float>(1, 2)).dtype(), complex64);
}

TEST(Constant, AListTakesTheTypeThatHoldsAllItsItems) {
  EXPECT_THAT(Floats(constant({1, 2.5F})), ElementsAre(1, 2.5));
  EXPECT_THAT(constant({1, 5'000'000'000}).to_vector<int64_t>(), ElementsAre(1, 5'000'000'000));
  EXPECT_THAT(constant({-1, 4'000'000'000U}).to_vector<int64_t>(), ElementsAre(-1, 4'000'000'000));
  EXPECT_EQ(to_string(constant({})), "tf.Tensor([], shape=(0,), dtype=float32)");
  EXPECT_EQ(constant(std::vector<int>()).dtype(), int32);
}

TEST(Constant, TakesNestedBracesAndContainers) {
  EXPECT_EQ(constant({{2.0F}, {3.0F}}).shape(), TensorShape({2, 1}));
  EXPECT_EQ(constant({{}, {}}).shape(), TensorShape({2, 0}));
  EXPECT_THAT(constant({{"a", "b"}, {"c", "d"}}).to_vector<std::string>(),
              ElementsAre("a", "b", "c", "d"));
  EXPECT_EQ(constant(std::vector<std::array<int, 3>>(2)).shape(), TensorShape({2, 3}));
  EXPECT_THAT(constant(std::vector{true, false}).to_vector<bool>(), ElementsAre(true, false));
  EXPECT_THAT(constant(std::list<std::string_view>{"a", ""}).to_vector<std::string>(),
              ElementsAre("a", ""));
  EXPECT_THAT(constant(TensorShape{2, 3}).to_vector<int>(), ElementsAre(2, 3));
}

TEST(Constant, RefusesMixedTypesAndUnevenRows) {
  EXPECT_THAT([] { constant({1, "a"}); }, Raises<ValueError>("mixed types"));
  EXPECT_THAT([] { constant({{1, 2}, {3}}); }, Raises<ValueError>("item 1 has shape [1]"));
  EXPECT_THAT([] { constant({{1}, 2}); }, Raises<ValueError>("non-rectangular"));
  EXPECT_THAT([] { constant(TensorShape{none}); }, Raises<ValueError>("partially known"));
}

TEST(Constant, TakesAShapeAndADType) {
  EXPECT_EQ(constant({1, 2, 3, 4}, {2, 2}).shape(), TensorShape({2, 2}));
  EXPECT_EQ(constant({7}, {}).shape(), TensorShape());
  EXPECT_THAT(constant("a", {2}).to_vector<std::string>(), ElementsAre("a", "a"));
  EXPECT_THAT(constant(7, {2}, float64).to_vector<double>(), ElementsAre(7, 7));
  EXPECT_EQ(constant(7, uint8).item<uint8_t>(), 7);
  EXPECT_THAT([] { constant({1, 2, 3}, {2, 2}); },
              Raises<ValueError>("3 values do not fill shape (2, 2)"));
  EXPECT_THAT([] { constant(1, {none}); }, Raises<ValueError>("not fully defined"));
  EXPECT_THAT([] { constant(1, {int64_t{1} << 40, int64_t{1} << 40}); },
              Raises<ValueError>("too many"));
  EXPECT_THAT([] { constant(constant(1), float32); }, Raises<TypeError>("tf::cast"));
}

TEST(Operand, PlainDataTakesTheDTypeOfTheTensorBesideIt) {
  EXPECT_EQ((constant(1.0F) + 1).item<float>(), 2);
  EXPECT_EQ((0.5 * constant(3.0F)).item<float>(), 1.5);
  EXPECT_EQ((constant(0.0) + 0.1).item<double>(), 0.1);
  EXPECT_THAT((constant(int64_t{1}) + std::vector{1, 2}).to_vector<int64_t>(), ElementsAre(2, 3));
  EXPECT_EQ(Tensor(raw_op("AddV2", {1, 2.5F})).item<float>(), 3.5);
}

TEST(Operand, AnIndexMayBeOfAnyIntegerType) {
  EXPECT_EQ(Tensor(raw_op("GatherV2", {{5, 6}, size_t{1}, 0})).item<int>(), 6);
  EXPECT_EQ(Tensor(raw_op("Reshape", {{5}, {}})).shape(), TensorShape());
}

TEST(Operand, NeverTruncatesOrWraps) {
  EXPECT_THAT([] { constant(1) + 2.0; },
              Raises<TypeError>("float64 value to a tensor of dtype int32"));
  EXPECT_THAT([] { constant(1) + true; }, Raises<TypeError>("bool"));
  EXPECT_THAT([] { constant("a") + 1; }, Raises<TypeError>("string"));
  EXPECT_THAT([] { constant(uint8_t{1}) + 300; }, Raises<ValueError>("300 does not fit uint8"));
  EXPECT_THAT([] { constant(1U) + -1; }, Raises<ValueError>("-1 does not fit uint32"));
  EXPECT_THAT([] { constant(1.0F) + 1e300; }, Raises<ValueError>("does not fit float32"));
  EXPECT_EQ((constant(1.0F) + HUGE_VAL).item<float>(), HUGE_VALF);
}

TEST(Tensor, ReadsOnlyAsItsOwnType) {
  const Tensor x = constant({1, 2});
  EXPECT_THAT(x.data<int>(), ElementsAre(1, 2));
  EXPECT_THAT([&] { x.data<float>(); }, Raises<TypeError>("int32 tensor as float32"));
  EXPECT_THAT([&] { x.item<int>(); }, Raises<ValueError>("(2,)"));
}

template <typename T>
concept HasData = requires { std::declval<T>().template data<float>(); };
static_assert(HasData<Tensor&> && HasData<const Tensor&>);
static_assert(!HasData<Tensor> && !HasData<const Tensor>);
static_assert(!HasData<decltype(std::declval<Outputs>()[0])>);

TEST(Tensor, ASpanSurvivesAMove) {
  Tensor x = constant({1, 2});
  const std::span<const int> elements = x.data<int>();
  const Tensor moved = std::move(x);
  EXPECT_EQ(moved.data<int>().data(), elements.data());
}

static_assert(!std::is_convertible_v<Tensor, bool>);

TEST(Tensor, ABoolNeedsExactlyOneElement) {
  EXPECT_TRUE(static_cast<bool>(constant({{2.5F}})));
  EXPECT_FALSE(static_cast<bool>(constant(0)));
  EXPECT_FALSE(static_cast<bool>(constant("")));
  EXPECT_THAT([] { return static_cast<bool>(constant({1, 1})); }, Raises<ValueError>("ambiguous"));
  EXPECT_THAT([] { return static_cast<bool>(constant({})); }, Raises<ValueError>("(0,)"));
}

TEST(Tensor, OneWithoutAValueSaysSo) {
  const Tensor x;
  EXPECT_FALSE(x.has_value());
  EXPECT_TRUE(constant(0).has_value());
  EXPECT_EQ(to_string(x), "None");
  EXPECT_THAT([&] { x.shape(); }, Raises<ValueError>("no value"));
  EXPECT_THAT([&] { x + 1; }, Raises<ValueError>("no value"));
  EXPECT_THAT(function([&] { return x * x; }), Raises<ValueError>("no value"));
}

TEST(Tensor, PrintsAsTensorFlowDoes) {
  EXPECT_EQ(fmt::format("{}", constant({0.0F})), "tf.Tensor([0.], shape=(1,), dtype=float32)");
  EXPECT_EQ(to_string(constant(12.0F)), "tf.Tensor(12.0, shape=(), dtype=float32)");
  EXPECT_EQ(to_string(constant("a")), "tf.Tensor(b'a', shape=(), dtype=string)");
  std::ostringstream stream;
  stream << constant({{12.0F}, {22.0F}});
  EXPECT_EQ(stream.str(), "tf.Tensor(\n[[12.]\n [22.]], shape=(2, 1), dtype=float32)");
}

template <typename R>
concept CanBorrow = requires { borrow(std::declval<R>(), {2}); };
static_assert(CanBorrow<std::vector<float>&> && CanBorrow<std::span<const int>> &&
              CanBorrow<int (&)[2]>);
static_assert(!CanBorrow<std::vector<float>> && !CanBorrow<const std::array<int, 2>>);
static_assert(!CanBorrow<std::list<float>&> && !CanBorrow<std::vector<bool>&>);

TEST(Borrow, ReadsTheCallersMemoryWhereConstantCopies) {
  std::vector<float> memory = {1, 2};
  const Tensor borrowed = borrow(memory, {1, 2});
  const Tensor copied = constant(memory);
  const Tensor frozen = constant(borrowed);
  const Tensor reshaped = reshape(borrowed, {2});
  memory[0] = 5;
  EXPECT_THAT(Floats(borrowed), ElementsAre(5, 2));
  for (const Tensor& owner : {copied, frozen, reshaped})
    EXPECT_THAT(Floats(owner), ElementsAre(1, 2));
  EXPECT_EQ(borrow(memory).shape(), TensorShape({2}));
  EXPECT_THAT([&] { borrow(memory, {3}); }, Raises<ValueError>("2 elements as shape (3,)"));
  EXPECT_THAT([&] { borrow(memory, {none}); }, Raises<ValueError>("(None,)"));
}

TEST(TensorShape, MayBeKnownInPart) {
  const TensorShape shape = {none, size_t{2}};
  EXPECT_EQ(fmt::format("{} {} {}", shape, TensorShape{3}, TensorShape(none)),
            "(None, 2) (3,) <unknown>");
  EXPECT_TRUE(shape[0] == none);
  EXPECT_EQ(shape[-1], 2);
  EXPECT_EQ(shape.num_elements(), -1);
  EXPECT_EQ(TensorShape({3, 2}).num_elements(), 6);
  EXPECT_TRUE(shape.is_compatible_with({3, 2}) && shape.is_compatible_with(none));
  EXPECT_FALSE(shape.is_compatible_with({3, 3}));
  EXPECT_THAT([&] { shape[2]; }, Raises<IndexError>("axis 2"));
  EXPECT_THAT([] { TensorShape(none).rank(); }, Raises<ValueError>("unknown rank"));
  EXPECT_THAT([] { TensorShape({-2}); }, Raises<ValueError>("-2"));
  EXPECT_EQ(to_string(TensorSpec({none}, int8, "a")),
            "TensorSpec(shape=(None,), dtype=tf.int8, name='a')");
}

TEST(Errors, HaveTensorFlowsClassesAndCodes) {
  static_assert(std::is_base_of_v<std::exception, Error> && std::is_base_of_v<Error, KeyError>);
  static_assert(std::is_base_of_v<TypeError, OperatorNotAllowedInGraphError>);
  for (int code = 1; code <= 16; ++code) {
    const Status status(static_cast<ErrorCode>(code), "boom");
    EXPECT_THAT([&] { status.throw_if_error(); },
                testing::Throws<OpError>(testing::Property(&Error::code, status.code())));
  }
  const Status status(ErrorCode::kNotFound, "gone");
  EXPECT_THAT([&] { status.throw_if_error(); }, Raises<NotFoundError>("gone"));
  EXPECT_EQ(fmt::format("{}, {}", Status(), status), "OK, NotFoundError: gone");
}

TEST(Config, SetsTheThreadCount) {
  config::set_num_threads(3);
  EXPECT_EQ(config::num_threads(), 3);
  config::set_num_threads(0);
  EXPECT_GE(config::num_threads(), 1);
  EXPECT_THAT([] { config::set_num_threads(-1); }, Raises<ValueError>("-1"));
}

TEST(RawOp, ConvertsAttributesToTheirKinds) {
  const auto body = [](const Tensor& x) -> Tensor {
    Tensor y = raw_op("Squeeze", {x}, {{"squeeze_dims", {0}}});
    y = raw_op("Squeeze", {y}, {{"squeeze_dims", {}}});
    y = raw_op("EnsureShape", {y}, {{"shape", {-1}}});
    y = raw_op("EnsureShape", {y}, {{"shape", TensorShape{2}}});
    y = raw_op("LeakyRelu", {y}, {{"alpha", 0.5}});
    y = raw_op("CheckNumerics", {y}, {{"message", "y"}});
    y = raw_op("Cumsum", {y, 0}, {{"reverse", true}});
    y = raw_op("Pack", {y, {1, 2}}, {{"axis", 1}});
    y = raw_op("IdentityN", {y, 1}, {{"T", {float32, int32}}})[0];
    return raw_op("Cast", {y}, {{"DstT", int32}});
  };
  const Tensor x = constant({{-4.0F, 6.0F}});
  EXPECT_THAT(body(x).to_vector<int>(), ElementsAre(4, 1, 6, 2));
  EXPECT_THAT(function(body)(x).to_vector<int>(), ElementsAre(4, 1, 6, 2));
}

TEST(RawOp, NamesItsOutputs) {
  const Outputs top = raw_op("TopKV2", {{1, 9, 5}, 2});
  EXPECT_THAT(top["indices"].to_vector<int>(), ElementsAre(1, 2));
  EXPECT_THAT([&] { top["index"]; }, Raises<KeyError>("'values', 'indices'"));
  EXPECT_THAT([&] { top[2]; }, Raises<IndexError>("2 is not in [0, 2)"));
  EXPECT_THAT([&] { return Tensor(top); }, Raises<ValueError>("sole output"));
  EXPECT_THAT(raw_op("Unpack", std::vector{Ones({2})}, {{"num", 2}}).names(),
              ElementsAre("output:0", "output:1"));
}

TEST(RawOp, NamesMistakes) {
  EXPECT_THAT([] { raw_op("Nope", {}); }, Raises<NotFoundError>("'Nope'"));
  EXPECT_THAT([] { raw_op("Pack", {1}, {{"axes", 0}}); }, Raises<TypeError>("no attribute 'axes'"));
  EXPECT_THAT([] { raw_op("Pack", {1}, {{"axis", 0.5}}); }, Raises<TypeError>("kind int"));
  EXPECT_THAT([] { raw_op("Pack", {1}, {{"axis", int32}}); }, Raises<TypeError>("kind int"));
  const auto too_many = [] { raw_op("Neg", {1, 2}); };
  EXPECT_THAT(too_many, Raises<InvalidArgumentError>("Neg"));
  EXPECT_THAT(function(too_many), Raises<TypeError>("Neg"));
  EXPECT_THROW(raw_op("Placeholder", {}, {{"dtype", int32}}), Error);
}

}  // namespace
}  // namespace tracefn::test

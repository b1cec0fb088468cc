// Making, reading, converting and printing ragged tensors, with TensorFlow's examples and texts.
#include <numeric>

#include "tracefn/tests/tracer/ragged/texts.h"

namespace tracefn::test {
namespace {

TypeSpec Opened(const MaybeRagged& value) {
  std::vector<int64_t> dims = value.shape().as_list();
  if (!value.is_ragged()) return TensorSpec(std::vector<int64_t>(dims.size(), -1), value.dtype());
  dims[0] = -1;
  std::fill(dims.begin() + value.ragged_rank() + 1, dims.end(), -1);
  return RaggedTensorSpec(dims, value.dtype(), value.ragged_rank(), value.row_splits().dtype());
}

std::string Outcome(const std::function<AnyValue()>& run) {
  try {
    return run().Text();
  } catch (const Error& error) {
    std::string message = error.what();
    if (message.find("tests/tracer/ragged/") == message.npos) return "an error without the line";
    // A trace reports through Assert.
    const std::string_view prefix = "assertion failed: [";
    if (message.starts_with(prefix)) message.erase(0, prefix.size());
    if (dynamic_cast<const ValueError*>(&error) != nullptr) return "ValueError: " + message;
    if (dynamic_cast<const TypeError*>(&error) != nullptr) return "TypeError: " + message;
    if (dynamic_cast<const IndexError*>(&error) != nullptr) return "IndexError: " + message;
    return to_string(Status(error.code(), message));
  }
}

}  // namespace

testing::AssertionResult Shows(const Arguments& arguments, const Expression& expression,
                               const std::string& expected, bool whole) {
  const auto& [x, y] = arguments;
  const auto traced = [&](const TypeSpecs& signature) {
    return Outcome([&] {
      return function(expression, {.input_signature = signature})(arguments.x, arguments.y);
    });
  };
  const std::pair<std::string_view, std::string> outcomes[] = {
      {"eager", Outcome([&] { return expression(arguments.x, arguments.y); })},
      {"traced", traced({})},
      {"open dimensions", traced({Opened(x), Opened(y)})}};
  for (const auto& [how, text] : outcomes) {
    if (whole ? text == expected : text.find(expected) != text.npos) continue;
    return testing::AssertionFailure() << how << ": " << text << "\nexpected: " << expected;
  }
  return testing::AssertionSuccess();
}

namespace {

using Ragged = RaggedTensor;

Ragged Digits() { return ragged::constant({{3, 1, 4, 1}, {}, {5, 9, 2}, {6}, {}}); }

Ragged Queries() {
  return ragged::constant({{"Who", "is", "George", "Washington"},
                           {"What", "is", "the", "weather", "tomorrow"},
                           {"Goodnight"}});
}

Ragged Sentences() {
  return ragged::constant({{"Hi"}, {"Welcome", "to", "the", "fair"}, {"Have", "fun"}});
}

constexpr const char* kDigits = "[[3, 1, 4, 1], [], [5, 9, 2], [6], []]";

TEST(Texts, NoticeAWrongResult) {
  const Arguments in(Digits());
  EXPECT_FALSE(Shows(in, RAGGED_EXPRESSION(x), kDigits, true));
  EXPECT_FALSE(Shows(in, RAGGED_EXPRESSION(x.is_symbolic() ? -x : x), kDigits, false));
  EXPECT_FALSE(Shows(in, RAGGED_EXPRESSION(x), "Error", false));
}

TEST(RaggedTensor, HasItsParts) {
  const Arguments in(Digits());
  EXPECT_ROWS(in, x, kDigits);
  EXPECT_ROWS({}, Digits(), kDigits);
  EXPECT_EQ(to_string(Digits().shape()), "(5, None)");
  EXPECT_PRINTS(in, x.row_splits(), "tf.Tensor([0 4 4 7 8 8], shape=(6,), dtype=int64)");
  EXPECT_PRINTS(in, x.row_lengths(), "tf.Tensor([4 0 3 1 0], shape=(5,), dtype=int64)");
  EXPECT_PRINTS(in, x.value_rowids(), "tf.Tensor([0 0 0 0 2 2 2 3], shape=(8,), dtype=int64)");
  EXPECT_SHOWS(in, x.row_starts(), "[0 4 4 7 8]");
  EXPECT_SHOWS(in, x.row_limits(), "[4 4 7 8 8]");
  EXPECT_SHOWS(in, x.nrows(), "(5, shape=(), dtype=int64");
  EXPECT_SHOWS(in, x.bounding_shape(), "[5 4]");
  EXPECT_SHOWS(in, x.with_row_splits_dtype(int32).value_rowids(), "3], shape=(8,), dtype=int32");

  const Ragged rt = ragged::constant({{1, 2}, {3, 4, 5}, {6}, {}, {7}});
  const std::vector<std::vector<int>> list = {{1, 2}, {3, 4, 5}, {6}, {}, {7}};
  EXPECT_EQ(rt.to_list<int>(), list);
  EXPECT_EQ(function([](const Ragged& x) { return x; })(rt).to_list<int>(), list);
  EXPECT_PRINTS({rt}, x[1], "tf.Tensor([3 4 5], shape=(3,), dtype=int32)");
  EXPECT_PRINTS({rt}, x.values(), "tf.Tensor([1 2 3 4 5 6 7], shape=(7,), dtype=int32)");
  EXPECT_PRINTS({rt}, x.row_splits(), "tf.Tensor([0 2 5 6 6 7], shape=(6,), dtype=int64)");
}

TEST(RaggedTensor, ConvertsOnlyToItsOwnKind) {
  const Tensor row = Digits()[0];
  const Ragged rest = Digits()[Slice{.start = 3}];
  EXPECT_THAT(row.to_vector<int>(), ElementsAre(3, 1, 4, 1));
  EXPECT_EQ(to_string(rest), "<tf.RaggedTensor [[6], []]>");
  EXPECT_EQ(matmul(expand_dims(Digits()[0], 0), {{1}, {1}, {1}, {1}}).item<int>(), 9);
  EXPECT_THAT([] { return Tensor(Digits()[all]); }, Raises<ValueError>("(5, None) is not a dense"));
  EXPECT_THAT([] { return Ragged(Digits()[0]); }, Raises<ValueError>("(4,) is not a RaggedTensor"));
  EXPECT_THAT([] { Digits()[0].values(); }, Raises<ValueError>("has no ragged rows"));
  static_assert(!std::convertible_to<Ragged, Tensor> && !std::convertible_to<Ragged, Operand>);
  EXPECT_EQ(to_string(Ragged()), "None");
  EXPECT_THROW(Ragged().shape(), ValueError);
  EXPECT_THROW(Ragged() + 1, ValueError);
  EXPECT_THROW(Ragged().to_tensor(), ValueError);
  EXPECT_THAT([] { Ragged::from_value_rowids({1}, {INT64_MAX}); },
              Raises<InvalidArgumentError>("not in [0, 9223372036854775807)"));
}

TEST(RaggedTensor, FactoriesInvertTheParts) {
  const Arguments in(Digits());
  EXPECT_ROWS(in, Ragged::from_row_splits(x.values(), x.row_splits()), kDigits);
  EXPECT_ROWS(in, Ragged::from_row_lengths(x.values(), x.row_lengths()), kDigits);
  EXPECT_ROWS(in, Ragged::from_row_starts(x.values(), x.row_starts()), kDigits);
  EXPECT_ROWS(in, Ragged::from_row_limits(x.values(), x.row_limits()), kDigits);
  EXPECT_ROWS(in, Ragged::from_value_rowids(x.values(), x.value_rowids(), {.nrows = 5}), kDigits);
  EXPECT_ROWS(in, Ragged::from_value_rowids(x.values(), x.value_rowids()),
              "[[3, 1, 4, 1], [], [5, 9, 2], [6]]");
  EXPECT_ROWS(in, Ragged::from_row_lengths(x, {1, 0, 4}),
              "[[[3, 1, 4, 1]], [], [[], [5, 9, 2], [6], []]]");
  EXPECT_ROWS({}, Ragged::from_nested_row_splits({1, 2, 3}, {{0, 2, 2}, {0, 1, 3}}),
              "[[[1], [2, 3]], []]");
  EXPECT_ROWS({}, Ragged::from_value_rowids(zeros({0}), zeros({0}, int64)), "[]");
  EXPECT_EQ(Ragged::from_row_lengths({1, 2}, constant({2})).row_splits().dtype(), int32);
  EXPECT_EQ(to_string(Ragged::from_uniform_row_length(Digits(), 5).shape()), "(1, 5, None)");
}

TEST(RaggedTensor, FactoriesNameThePositionAndTheNumbers) {
  const auto with = [](const Literal& partition) { return Arguments({7, 8, 9}, partition); };
  EXPECT_SHOWS(with({1, 2, 3}), Ragged::from_row_splits(x, y),
               "InvalidArgumentError: Arguments to from_row_splits do not form a valid "
               "RaggedTensor: row_splits must start at 0, but row_splits[0] = 1");
  EXPECT_SHOWS(with({0, 2, 1, 3}), Ragged::from_row_splits(x, y),
               "RaggedTensor: row_splits must be sorted, but row_splits[2] = 1 follows 2");
  EXPECT_SHOWS(with({0, 2}), Ragged::from_row_splits(x, y),
               "RaggedTensor: row_splits describe 2 values, but there are 3");
  // Nothing that uses them fails first.
  EXPECT_SHOWS(with({0, 9, -4, 3}), reduce_sum(Ragged::from_row_splits(x, y), {.axis = 1}),
               "row_splits[2] = -4 follows 9");
  EXPECT_SHOWS(with({0, 2, 1, 3}), Ragged::from_row_splits(x, y).to_tensor(),
               "RaggedTensor: row_splits must be sorted");
  EXPECT_SHOWS(with({4, -1}), Ragged::from_row_lengths(x, y),
               "InvalidArgumentError: Arguments to from_row_lengths do not form a valid "
               "RaggedTensor: row_lengths[1] = -1 is negative");
  EXPECT_SHOWS(with({INT64_MAX, INT64_MAX, 5}), Ragged::from_row_lengths(x, y),
               "row_lengths[1] = 9223372036854775807 is negative or too large");
  EXPECT_SHOWS(with({1, 1}), Ragged::from_row_lengths(x, y), "describe 2 values, but there are 3");
  EXPECT_SHOWS(with({0, 2, 1}), Ragged::from_value_rowids(x, y),
               "InvalidArgumentError: Arguments to from_value_rowids do not form a valid "
               "RaggedTensor: value_rowids must be sorted, but value_rowids[2] = 1 follows 2");
  EXPECT_SHOWS(with({-1, 0, 1}), Ragged::from_value_rowids(x, y), "[0] = -1 is not in [0, 2)");
  EXPECT_SHOWS(with({0, 1, 2}), Ragged::from_value_rowids(x, y, {.nrows = 2}),
               "value_rowids[2] = 2 is not in [0, 2)");
  EXPECT_SHOWS(with({0, 1}), Ragged::from_value_rowids(x, y), "describe 2 values");
  EXPECT_SHOWS(with({0, 4}), Ragged::from_row_starts(x, y), "row_starts[1] = 4 is not in [0, 3]");
  EXPECT_SHOWS(with({1, 2}), Ragged::from_row_limits(x, y), "describe 2 values");
  EXPECT_SHOWS(with(0), Ragged::from_uniform_row_length(x, 2), "3 values do not fill rows of 2");
  EXPECT_SHOWS(with({0.0F, 3.0F}), Ragged::from_row_splits(x, y),
               "ValueError: row_splits must have dtype int32 or int64, not float32");
  EXPECT_SHOWS(with(3), Ragged::from_row_splits(x, y), "ValueError: row_splits must be a vector");
  EXPECT_SHOWS(with(std::vector<int>()), Ragged::from_row_splits(x, y), "row_splits may not");
  EXPECT_SHOWS(with({0, 1}), Ragged::from_row_splits(1, y), "ValueError: values must have rank 1");
  EXPECT_SHOWS({Digits()}, x.with_values({1, 2}), "as many as the old ones: 2 vs. 8");
}

TEST(RaggedTensor, UncheckedSplitsAreCheckedWhenRead) {
  const Ragged bad = Ragged::from_row_splits({1, 2}, {0, 9, 2}, {.validate = false});
  EXPECT_THAT([&] { bad.to_list<int>(); }, Raises<InvalidArgumentError>("[2] = 2 follows 9"));
  EXPECT_THROW(to_string(bad), InvalidArgumentError);
  EXPECT_THROW(bad.to_tensor(), InvalidArgumentError);
}

TEST(RaggedConstant, TakesListsAndContainers) {
  const std::vector<std::vector<std::vector<float>>> nested = {{{1, 2}, {3, 4}}, {}, {{5, 6}}};
  EXPECT_EQ((ragged::constant(nested).to_list<float, 3>()), nested);
  const Ragged pairs = ragged::constant(nested, {.ragged_rank = 1});
  EXPECT_EQ(to_string(pairs.shape()), "(3, None, 2)");
  EXPECT_EQ((pairs.to_list<float, 3>()), nested);
  EXPECT_THAT([&] { pairs.to_list<float>(); }, Raises<ValueError>("rank 2, but the shape is (3,"));
  EXPECT_THROW((pairs.to_list<int, 3>()), TypeError);

  const Ragged none_yet = ragged::constant(std::vector<std::vector<std::vector<std::string>>>());
  EXPECT_EQ(none_yet.dtype(), string);
  EXPECT_EQ(to_string(none_yet.shape()), "(0, None, None)");
  EXPECT_EQ(ragged::constant({{}, {}}).dtype(), float32);
  EXPECT_ROWS({}, ragged::constant({{1, 2.5}, {3}}), "[[1.0, 2.5], [3.0]]");
  EXPECT_EQ(ragged::constant({{1}, {}}, {.dtype = int64}).dtype(), int64);
}

TEST(RaggedConstant, RefusesWhatIsNoTensor) {
  EXPECT_SHOWS({}, ragged::constant({{"one", "two"}, {3, 4}}),
               "ValueError: Can't convert Python sequence with mixed types to Tensor.");
  EXPECT_SHOWS({}, ragged::constant({{1}, 2}),
               "ValueError: all scalar values must have the same nesting depth");
  EXPECT_SHOWS({}, ragged::constant({{{}}, {2}}), "the same nesting depth");
  EXPECT_SHOWS({}, ragged::constant({1, 2}), "ValueError: Values that are nested 1 deep");
  EXPECT_SHOWS({}, ragged::constant({{{1, 2}, {3}}}, {.ragged_rank = 1}),
               "along axis 2, row 1 has length 1, and row 0 2");
}

TEST(RaggedTensor, ConvertsToAndFromDenseTensors) {
  EXPECT_PRINTS({Sentences()}, x.to_tensor({.default_value = ""}),
                "tf.Tensor(\n[[b'Hi' b'' b'' b'']\n [b'Welcome' b'to' b'the' b'fair']\n"
                " [b'Have' b'fun' b'' b'']], shape=(3, 4), dtype=string)");
  EXPECT_SHOWS({Digits()}, x.to_tensor(), "[[3 1 4 1]\n [0 0 0 0]\n [5 9 2 0]\n [6 0 0 0]\n [0 0");
  EXPECT_SHOWS({Digits()}, x.to_tensor({.default_value = 7, .shape = {2, none}}),
               "[[3 1 4 1]\n [7 7 7 7]]");
  EXPECT_SHOWS({Digits()}, x.to_tensor({.shape = {3}}),
               "ValueError: shape (3,) must have the rank");

  const Arguments padded({{1, 3, -1, -1}, {2, -1, -1, -1}, {4, 5, 8, 9}});
  EXPECT_ROWS(padded, Ragged::from_tensor(x, {.padding = -1}), "[[1, 3], [2], [4, 5, 8, 9]]");
  EXPECT_ROWS(padded, Ragged::from_tensor(x, {.lengths = {-1, 9, 1}}),
              "[[], [2, -1, -1, -1], [4]]");
  EXPECT_ROWS(padded, Ragged::from_tensor(x),
              "[[1, 3, -1, -1],\n [2, -1, -1, -1],\n [4, 5, 8, 9]]");
  EXPECT_ROWS({}, Ragged::from_tensor({{1, -1, 3, -1}}, {.padding = -1}), "[[1, -1, 3]]");
  EXPECT_SHOWS(padded, Ragged::from_tensor(x, {.lengths = {1, 2}}),
               "as many lengths as rows: 2 vs. 3");
  EXPECT_SHOWS(padded, Ragged::from_tensor(x, {.ragged_rank = 2}), "ValueError: ragged_rank must");
  const Arguments cube(constant({{{1, 0}, {0, 0}}, {{0, 0}, {2, 3}}}));
  EXPECT_ROWS(cube, Ragged::from_tensor(x, {.padding = 0, .ragged_rank = 2}),
              "[[[1], []],\n [[], [2, 3]]]");
  EXPECT_SHOWS(cube, Ragged::from_tensor(x, {.padding = {0, 0}}).row_lengths(), "[1 2]");
  EXPECT_ROWS({zeros({2, 0})}, Ragged::from_tensor(x, {.padding = 0}), "[[], []]");
}

TEST(RaggedTensor, ConvertsToAndFromSparseTensors) {
  EXPECT_PRINTS({Sentences()}, x.to_sparse(),
                "SparseTensor(indices=tf.Tensor(\n[[0 0]\n [1 0]\n [1 1]\n [1 2]\n [1 3]\n [2 0]\n"
                " [2 1]], shape=(7, 2), dtype=int64), values=tf.Tensor([b'Hi' b'Welcome' b'to' "
                "b'the' b'fair' b'Have' b'fun'], shape=(7,), dtype=string), "
                "dense_shape=tf.Tensor([3 4], shape=(2,), dtype=int64))");
  EXPECT_ROWS({Digits()}, Ragged::from_sparse(x.to_sparse()), kDigits);
  const auto letters = [](const MaybeRagged& indices) {
    return SparseTensor(cast(indices, int64), {"a", "b", "c"}, {3, 3});
  };
  const auto at = [](const Literal& indices) { return Arguments(indices); };
  EXPECT_ROWS(at({{0, 0}, {2, 0}, {2, 1}}), Ragged::from_sparse(letters(x)),
              "[[b'a'], [], [b'b', b'c']]");
  EXPECT_SHOWS(at({{0, 0}, {2, 0}, {2, 2}}), Ragged::from_sparse(letters(x)),
               "InvalidArgumentError: SparseTensor is not right-ragged: indices[2] = [2 2]");
  EXPECT_SHOWS(at({{1, 0}, {0, 0}, {2, 0}}), Ragged::from_sparse(letters(x)), "indices[1] = [0 0]");
  EXPECT_SHOWS(at({{0, 0}, {2, 0}, {3, 0}}), Ragged::from_sparse(letters(x)),
               "indices[2] = [3 0] is out of bounds: need 0 <= index < [3 3]");
}

TEST(RaggedSubscript, PicksRowsAndSlicesEach) {
  const Arguments q(Queries());
  EXPECT_ROWS(q, x[Slice{.start = 1}],
              "[[b'What', b'is', b'the', b'weather', b'tomorrow'], [b'Goodnight']]");
  EXPECT_ROWS(q, (x[{all, Slice{.stop = 3}}]),
              "[[b'Who', b'is', b'George'], [b'What', b'is', b'the'], [b'Goodnight']]");
  EXPECT_ROWS(q, (x[{all, Slice{.start = -2}}]),
              "[[b'George', b'Washington'], [b'weather', b'tomorrow'], [b'Goodnight']]");
  EXPECT_SHOWS(q, (x[{all, 3}]), "ValueError: Cannot index into an inner ragged dimension.");
  EXPECT_SHOWS(q, (x[{all, 0}]), "ValueError: Cannot index into an inner ragged dimension.");
  EXPECT_PRINTS(
      q, x[1],
      "tf.Tensor([b'What' b'is' b'the' b'weather' b'tomorrow'], shape=(5,), dtype=string)");
  EXPECT_PRINTS(q, (x[{1, 2}]), "tf.Tensor(b'the', shape=(), dtype=string)");
  EXPECT_SHOWS(q, x[5], "Error: Row key 5 out of bounds");
  EXPECT_THROW(Queries()[5], IndexError);
  EXPECT_THROW(function([](const Ragged& x) { return x[5]; })(Queries()), IndexError);
  EXPECT_SHOWS(q, x[-4], "Row key -4 out of bounds for size 3");
  EXPECT_SHOWS(q, (x[{0, 0, 0}]), "IndexError: Too many indices");
  EXPECT_SHOWS(q, (x[{all, Slice{.step = 0}}]), "ValueError: slice step cannot be zero");

  const Arguments in(Digits(), -3);
  EXPECT_SHOWS(in, x[Tensor(y)], "[5 9 2]");
  EXPECT_ROWS(in, (x[{all, Slice{.step = Tensor(y)}}]), "[[1, 3], [], [2], [6], []]");
  EXPECT_ROWS(in, (x[{ellipsis, Slice{INT64_MIN, INT64_MAX, INT64_MAX}}]),
              "[[3], [], [5], [6], []]");
  EXPECT_ROWS(in, x[x.row_lengths() > 1], "[[3, 1, 4, 1], [5, 9, 2]]");
  EXPECT_ROWS(in, x[newaxis], "[[[3, 1, 4, 1], [], [5, 9, 2], [6], []]]");
  EXPECT_ROWS(in, (x[{all, newaxis}][{all, 0}]), kDigits);
  EXPECT_EQ(to_string(Digits()[{ellipsis, newaxis}].shape()), "(5, None, 1)");
  const Arguments pairs(ragged::constant({{{1, 2}, {3, 4}}, {{5, 6}}}, {.ragged_rank = 1}));
  EXPECT_ROWS(pairs, (x[{ellipsis, 1}]), "[[2, 4], [6]]");
}

TEST(RaggedTensor, PrintsAsTensorFlowDoes) {
  const auto count = [](int size) {
    std::vector<int> numbers(size);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  };
  std::vector<std::vector<int>> many(1002);
  for (int i = 1; i < 1002; i += 2) many[i] = {i};
  const std::pair<Ragged, std::string> cases[] = {
      {ragged::constant({{1, 2}, {3, 4}}), "[[1, 2],\n [3, 4]]"},
      {ragged::constant({{}, {}}), "[[], []]"},
      {ragged::constant({{1.5F, 2.0F}, {1e-5F}}), "[[1.5, 2.0], [1e-05]]"},
      {ragged::constant({{true}, {false, true}}), "[[True], [False, True]]"},
      {ragged::constant({count(40), {1}}),
       "[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,\n"
       "  21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38,\n  39]" +
           std::string(70, ' ') + ",\n [1]]"},
      {ragged::constant({{{1, 2}, {3}}, {{4, 5}, {6, 7}}, {}}),
       "[[[1, 2], [3]], [[4, 5], [6, 7]], []]"},
      {ragged::constant({{{1, 2}, {3, 4}}, {{5, 6}}}, {.ragged_rank = 1}),
       "[[[1, 2],\n  [3, 4]], [[5, 6]]]"},
      {ragged::constant({{{1}, {2, 3}}, {{4}, {}}}), "[[[1], [2, 3]],\n [[4], []]]"},
      {ragged::constant({count(1001), {1}}), "[[0, 1, 2, ..., 998, 999, 1000], [1]]"},
      {ragged::constant(many), "[[], [1], [], ..., [999], [], [1001]]"},
      {ragged::constant({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}),
       "[[[1, 2],\n  [3, 4]],\n\n [[5, 6],\n  [7, 8]]]"},
      {ragged::constant({{{}, {}}, {{}}}), "[[[], []], [[]]]"},
      {Queries(),
       "[[b'Who', b'is', b'George', b'Washington'],\n"
       " [b'What', b'is', b'the', b'weather', b'tomorrow'], [b'Goodnight']]"}};
  for (const auto& [value, text] : cases) {
    EXPECT_EQ(fmt::format("{}", value), "<tf.RaggedTensor " + text + ">");
  }
  function(
      [](const Ragged& x) {
        EXPECT_EQ(to_string(x),
                  "tf.RaggedTensor(values=Tensor(\"x:0\", shape=(None,), dtype=int32), "
                  "row_splits=Tensor(\"x_1:0\", shape=(6,), dtype=int64))");
        EXPECT_THROW(x.to_list<int>(), OperatorNotAllowedInGraphError);
      },
      {.args = {"x"}})(Digits());
}

TEST(RaggedElementwise, Broadcasts) {
  const Arguments in(Digits(), {{1}, {2}, {3}, {4}, {5}});
  EXPECT_ROWS(in, x + 3, "[[6, 4, 7, 4], [], [8, 12, 5], [9], []]");
  EXPECT_ROWS(in, x + y, "[[4, 2, 5, 2], [], [8, 12, 5], [10], []]");
  EXPECT_ROWS(in, add({{1}, {2}, {3}, {4}, {5}}, x), "[[4, 2, 5, 2], [], [8, 12, 5], [10], []]");
  EXPECT_ROWS(in, 10 - x * x, "[[1, 9, -6, 9], [], [-15, -71, 6], [-26], []]");
  EXPECT_ROWS(in, x / 2, "[[1.5, 0.5, 2.0, 0.5], [], [2.5, 4.5, 1.0], [3.0], []]");
  EXPECT_ROWS(in, where((x > 2) & (x != 4), x, -y), "[[3, -1, -1, -1], [], [5, 9, -3], [6], []]");
  EXPECT_ROWS(in, cast(x == x, int32) + cast(!(x % 2), int32),
              "[[1, 1, 2, 1], [], [1, 1, 2], [2], []]");
  EXPECT_ROWS(in, clip_by_value(square(x), 2, 30), "[[9, 2, 16, 2], [], [25, 30, 4], [30], []]");
  EXPECT_ROWS(in, x - reduce_min(x, {.axis = 1, .keepdims = true}),
              "[[2, 0, 3, 0], [], [3, 7, 0], [0], []]");
  EXPECT_ROWS(in, ragged::map_flat_values(negative, x),
              "[[-3, -1, -4, -1], [], [-5, -9, -2], [-6], []]");
  EXPECT_ROWS(in, ragged::map_flat_values(subtract, x, x - 1),
              "[[1, 1, 1, 1], [], [1, 1, 1], [1], []]");
  EXPECT_SHOWS(in, ragged::map_flat_values([](const Tensor& t) { return t[Slice{.stop = 2}]; }, x),
               "as many as the old ones: 2 vs. 8");

  const Arguments one_row(ragged::constant({{1, 2}}), {{10}, {20}});
  EXPECT_ROWS(one_row, x + y, "[[11, 12],\n [21, 22]]");
  EXPECT_SHOWS(Arguments(one_row.x, ones({2, 3, 1}, int32)), (x + y).bounding_shape(), "[2 3 2]");
  const Arguments more_axes(ragged::constant({{1, 2}, {3}}), {{{10}}, {{20}}});
  EXPECT_ROWS(more_axes, x + y, "[[[11, 12], [13]],\n [[21, 22], [23]]]");
  const Arguments inner(ragged::constant({{{1, 2}}, {{3, 4}, {5, 6}}}, {.ragged_rank = 1}),
                        {10, 20});
  EXPECT_SHOWS(inner, (x + y).flat_values(), "[[11 22]\n [13 24]\n [15 26]]");
  const Arguments nested(ragged::constant({{{1, 2}, {3}}, {{4}}}),
                         ragged::constant({{{10}, {20}}, {{30}}}, {.ragged_rank = 1}));
  EXPECT_ROWS(nested, x + y, "[[[11, 12], [23]], [[34]]]");

  Ragged sum = Digits();
  sum += Digits();
  EXPECT_THAT(sum.flat_values().to_vector<int>(), ElementsAre(6, 2, 8, 2, 10, 18, 4, 12));
  static_assert(std::same_as<decltype(tanh(sum * 2)), Ragged>);
}

TEST(RaggedElementwise, NamesTheRowsThatDisagree) {
  const auto beside = [](const internal::RaggedOperand& other) {
    return Arguments(ragged::constant({{1, 2}, {3, 4, 5}}), other);
  };
  EXPECT_SHOWS(beside(ragged::constant({{1, 2}, {3}})), x + y,
               "InvalidArgumentError: Unable to broadcast: along axis 1, row 1 has length 3 vs. 1");
  EXPECT_SHOWS(beside(ragged::constant({{1, 2, 3}, {4, 5}})), x * y, "row 0 has length 2 vs. 3");
  EXPECT_SHOWS(beside({1, 2}), x + y, "along axis 1, row 1 has length 3 vs. 2");
  EXPECT_SHOWS(beside({{1}, {2}, {3}}), x + y, "the sizes of axis 0 differ: 2 vs. 3");
  EXPECT_SHOWS(beside(ragged::constant({{1, 2, 3}, {4, 5}})), ragged::map_flat_values(add, x, y),
               "identical ragged splits: along axis 1, row 0 has length 2 vs. 3");
}

TEST(RaggedReduce, GivesTensorFlowsResultsForEmptyRows) {
  const Arguments in(Digits());
  EXPECT_PRINTS(in, reduce_sum(x, {.axis = 1}),
                "tf.Tensor([ 9  0 16  6  0], shape=(5,), dtype=int32)");
  EXPECT_SHOWS(in, reduce_max(x, {.axis = 1}),
               "[          4 -2147483648           9           6 -2147483648]");
  EXPECT_PRINTS(in, reduce_mean(x, {.axis = 1}),
                "tf.Tensor([2.25              nan 5.33333333 6.                nan], shape=(5,), "
                "dtype=float64)");
  EXPECT_SHOWS(in, reduce_prod(x, {.axis = -1}), "[12  1 90  6  1]");
  EXPECT_SHOWS(in, reduce_mean(x, {.axis = 0}), "[4.66666667 5.         3.         1.        ]");
  EXPECT_SHOWS(in, reduce_mean(x), "(3.875,");
  EXPECT_SHOWS(in, reduce_sum(x, {.keepdims = true}), "[[31]]");
  EXPECT_SHOWS(in, reduce_all(x > 1, {.axis = 1}), "[False  True  True  True  True]");
  EXPECT_SHOWS(in, reduce_any(x > 5, {.axis = 1}), "[False False  True  True False]");
  EXPECT_SHOWS(in, math::reduce_variance(x, {.axis = 1}), "[1.6875            nan 8.22222222 0.");
  EXPECT_SHOWS(in, reduce_sum(x, {.axis = 2}), "ValueError");
  EXPECT_SHOWS(in, reduce_sum(x, {.axis = {1, -1}}), "ValueError: axis 1 is given more than once");
  EXPECT_ROWS({ragged::constant({{1e3F, 1e3F}, {}, {5.0F}})}, nn::softmax(x),
              "[[0.5, 0.5], [], [1.0]]");
}

TEST(RaggedOps, JoinAndPick) {
  const Arguments words(ragged::constant({{"John"}, {"a", "big", "dog"}, {"my", "cat"}}),
                        ragged::constant({{"fell", "asleep"}, {"barked"}, {"is", "fuzzy"}}));
  EXPECT_SHOWS(words, concat({x, y}, 1)[0], "[b'John' b'fell' b'asleep']");
  EXPECT_SHOWS(words, sparse::to_dense(sparse::concat(1, {x.to_sparse(), y.to_sparse()}))[0],
               "[b'John' b'' b'' b'fell' b'asleep']");
  EXPECT_SHOWS(words, concat({fill({x.nrows(), 1}, "#"), x}, 1)[2], "[b'#' b'my' b'cat']");
  EXPECT_SHOWS(words,
               strings::join({x[{all, Slice{.stop = -1}}], x[{all, Slice{.start = 1}}]},
                             {.separator = "+"})[1],
               "[b'a+big' b'big+dog']");
  EXPECT_SHOWS(words, concat({x, y[Slice{.stop = 2}]}, 1),
               "inputs 0 and 1 differ in their rows: 3 vs. 2");
  EXPECT_SHOWS(words, concat({x, y[0]}, 0), "ValueError: concat needs values of one rank");

  const Arguments in(ragged::constant({{1, 2}, {}, {3}}), {2, 0, 2});
  EXPECT_ROWS(in, gather(x, y), "[[3], [1, 2], [3]]");
  EXPECT_ROWS(in, gather(constant({0, 10, 20, 30}), x), "[[10, 20], [], [30]]");
  EXPECT_ROWS(in, gather(x, x - 1), "[[[1, 2], []], [], [[3]]]");
  EXPECT_ROWS(in, gather(x, ragged::constant({{1, 1, 0}, {}, {}}), {.batch_dims = 1}),
              "[[2, 2, 1], [], []]");
  EXPECT_SHOWS(in, gather(gather(x, y), 0, {.axis = 1}), "[3 1 3]");
  EXPECT_SHOWS(in, gather(x, y + 1), "InvalidArgumentError: indices[0] = 3 is not in [0, 3)");
  EXPECT_SHOWS(in, gather(x, x - 1, {.batch_dims = 1}),
               "index 2 is not in [0, 1), the length of row 2");
  EXPECT_ROWS(in, ragged::boolean_mask(x, y > 0), "[[1, 2], [3]]");
  EXPECT_ROWS(in, ragged::boolean_mask(x, x != 1), "[[2], [], [3]]");
  EXPECT_ROWS({}, ragged::boolean_mask({{1, 2}, {3, 4}}, {{true, true}, {false, true}}),
              "[[1, 2], [4]]");
  EXPECT_SHOWS(in, ragged::boolean_mask(x, {true, false}), "shape of the data: 3 vs. 2");
  EXPECT_SHOWS(in, ragged::boolean_mask(x, gather(x, y) > 0),
               "along axis 1, row 0 has length 2 vs. 1");
  EXPECT_ROWS(in, ragged::stack({y, x[0]}), "[[2, 0, 2], [1, 2]]");
  EXPECT_ROWS(in, stack({x, x[Slice{.start = 2}]}), "[[[1, 2], [], [3]], [[3]]]");
  EXPECT_ROWS(in, tile(x, {2, 2}), "[[1, 2, 1, 2], [], [3, 3], [1, 2, 1, 2], [], [3, 3]]");
  EXPECT_ROWS(in, reverse(x, {0, 1}), "[[3], [], [2, 1]]");
  EXPECT_ROWS(in, ragged::range(y), "[[0, 1], [], [0, 1]]");
  EXPECT_ROWS({}, ragged::range({0, 5, 8}, {3, 3, 12}, {.deltas = 2}), "[[0, 2], [], [8, 10]]");
  EXPECT_ROWS({}, ragged::range({1.5F}), "[[0.0, 1.0]]");
}

TEST(RaggedOps, SplitStringsOfAnyRank) {
  const Arguments in({{"a b", "c"}, {"", "d"}}, ragged::constant({{"a-b"}, {}, {"c", "d-e"}}));
  EXPECT_ROWS(in, strings::split(x), "[[[b'a', b'b'], [b'c']],\n [[], [b'd']]]");
  EXPECT_ROWS(in, strings::upper(strings::split(y, "-")),
              "[[[b'A', b'B']], [], [[b'C'], [b'D', b'E']]]");
  EXPECT_ROWS(in, strings::split(y, "-").merge_dims(1, 2),
              "[[b'a', b'b'], [], [b'c', b'd', b'e']]");
  EXPECT_EQ(to_string(strings::split(in.x).shape()), "(2, 2, None)");
}

}  // namespace
}  // namespace tracefn::test

#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

using testing::Not;

constexpr int64_t kMegabyte = 1 << 20;

class Limited : public testing::Test {
 protected:
  ~Limited() override { config::set_limits({}); }
};

auto RunsOutOfMemory() { return Raises<ResourceExhaustedError>("the limit call_memory = "); }

// Applies `body` to `value` for ever, unless a limit ends that.
void Repeat(const auto& start, const auto& body) {
  function([&](const Tensor& go) {
    const auto [turns, value] = while_loop(
        [&](const Tensor&, const auto&) { return go; },
        [&](const Tensor& i, const auto& value) { return std::tuple(i + 1, body(i, value)); },
        std::tuple(constant(0), start()));
    if constexpr (std::is_same_v<decltype(start()), TensorArray>) {
      return value.stack();
    } else {
      return value;
    }
  })(true);
}

TEST_F(Limited, ZeroIsTheDefaultAndABadValueChangesNothing) {
  config::set_limits({.rank = 3, .nodes = 10});
  EXPECT_THAT([] { config::set_limits({.rank = 4, .nesting = 257}); },
              Raises<ValueError>("nesting must be from 1 to 256"));
  EXPECT_THROW(config::set_limits({.call_memory = -1}), ValueError);
  const Limits limits = config::get_limits();
  EXPECT_THAT((std::vector{limits.rank, limits.nesting, limits.call_depth, limits.nodes,
                           limits.folding_work, limits.file_size}),
              ElementsAre(3, 64, 1000, 10, 5000, 2147483647));
  config::set_limits({.call_memory = INT64_MAX});
  EXPECT_NEAR(static_cast<double>(config::get_limits().call_memory) * 0.75,
              static_cast<double>(limits.call_memory), 4);
}

TEST_F(Limited, Rank) {
  config::set_limits({.rank = 3});
  EXPECT_EQ(expand_dims(Ones({1, 1}), 0).shape(), TensorShape({1, 1, 1}));
  EXPECT_THAT([] { expand_dims(Ones({1, 1, 1}), 0); },
              Raises<InvalidArgumentError>("4 dimensions is past the limit rank = 3"));
}

Tensor InBranches(int depth, const Tensor& x) {
  if (depth == 0) return x + 1;
  return cond(x > 0, [&] { return InBranches(depth - 1, x); }, [&] { return x; });
}

Tensor InCalls(int depth, const Tensor& x) {
  if (depth == 0) return x + 1;
  return function([=](const Tensor& y) { return InCalls(depth - 1, y); })(x);
}

TEST_F(Limited, NestingCallDepthAndNodes) {
  const auto branches = [](int depth) {
    return function([=](const Tensor& x) { return InBranches(depth, x); })(1).item<int>();
  };
  config::set_limits({.nesting = 3, .call_depth = 2});
  EXPECT_EQ(branches(3), 2);
  EXPECT_THAT([&] { branches(4); }, Raises<ResourceExhaustedError>("the limit nesting = 3"));
  // The outermost function is no call within a graph.
  EXPECT_EQ(InCalls(3, constant(1)).item<int>(), 2);
  EXPECT_THAT([] { InCalls(4, constant(1)); },
              Raises<ResourceExhaustedError>("the limit call_depth = 2"));

  const auto chain = function([](Tensor x) {
    for (int i = 0; i < 100; ++i) x = -x;
    return x;
  });
  config::set_limits({.nodes = 50});
  EXPECT_THAT([&] { chain(1); }, Raises<ResourceExhaustedError>("the limit nodes = 50"));
  config::set_limits({.nodes = 200});
  EXPECT_EQ(chain(1).item<int>(), 1);
}

TEST_F(Limited, EachItemOfAListOfOutputsCountsAsANode) {
  const auto last_row = [](int rows) {
    const auto f = function([](const Tensor& x) { return unstack(x).back(); });
    return f(Ones({rows})).item<float>();
  };
  config::set_limits({.nodes = 50});
  EXPECT_EQ(last_row(40), 1);
  EXPECT_THAT([&] { last_row(60); }, Raises<ResourceExhaustedError>("the limit nodes = 50"));
}

TEST_F(Limited, PastTheFoldingWorkNodesAreLeftToTheCall) {
  const Tensor weights = Ones({100'000});
  const auto steps = [&] {
    const auto f = function([&](const Tensor& x) {
      Tensor sum = weights;
      for (int i = 0; i < 20; ++i) sum = reverse(sum, {0}) + weights;
      return sum * x;
    });
    EXPECT_EQ(f(2.0F)[0].item<float>(), 42);
    return dump(f.get_concrete_function(2.0F), {.optimized = true});
  };
  EXPECT_THAT(steps(), Not(HasSubstr("ReverseV2")));
  config::set_limits({.folding_work = 1});
  EXPECT_THAT(steps(), HasSubstr("ReverseV2"));
}

TEST_F(Limited, FileSize) {
  const ScratchFolder folder;
  const std::string graph = "node { name: 'a' op: 'NoOp' }";
  folder.Write("graph", graph);
  config::set_limits({.file_size = std::ssize(graph)});
  EXPECT_NO_THROW(load(folder / "graph"));
  config::set_limits({.file_size = std::ssize(graph) - 1});
  const auto too_large = Raises<ResourceExhaustedError>("the limit file_size = 28");
  EXPECT_THAT([&] { load(folder / "graph"); }, too_large);
  EXPECT_THAT([&] { load_from_buffer(graph); }, too_large);
  EXPECT_THAT([&] { load("/dev/zero"); }, too_large);
}

TEST_F(Limited, MemoryOfOneTensorOrOfAllTogether) {
  const auto parts = function([](const Tensor& x) {
    const Tensor all = broadcast_to(x, {kMegabyte / 4});
    return std::vector{all + 1, all + 2, all + 3};
  });
  config::set_limits({.call_memory = 2 * kMegabyte});
  EXPECT_THAT([] { fill({kMegabyte}, 1.0F); }, RunsOutOfMemory());
  EXPECT_THAT([&] { parts(1.0F); }, RunsOutOfMemory());
  Runner runner(parts.get_concrete_function(1.0F));
  runner.bind_input(constant(1.0F));
  EXPECT_EQ(runner.run().code(), ErrorCode::kResourceExhausted);

  config::set_limits({.call_memory = 5 * kMegabyte});
  EXPECT_EQ(parts(1.0F)[2][7].item<float>(), 4);
  EXPECT_TRUE(runner.run().ok());
}

TEST_F(Limited, MemoryOfTheConstantsInAFile) {
  std::string graph;
  for (int i = 0; i < 10; ++i) {
    graph += fmt::format(R"(node {{ name: 'c{}' op: 'Const' attr {{ key: 'value' value {{ tensor {{
        dtype: DT_FLOAT tensor_shape {{ dim {{ size: 262144 }} }} float_val: 1 }} }} }}
        attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} }})",
                         i);
  }
  config::set_limits({.call_memory = 4 * kMegabyte});
  EXPECT_THAT([&] { load_from_buffer(graph).prune({}, {"c0", "c1", "c2", "c3", "c4", "c5"})(); },
              RunsOutOfMemory());
}

TEST_F(Limited, MemoryThatALoopPilesUp) {
  config::set_limits({.call_memory = 8 * kMegabyte});
  const auto list = [] { return TensorArray(int32, {.dynamic_size = true}); };
  EXPECT_THAT(
      [&] {
        Repeat(list, [](const Tensor& i, const TensorArray& items) { return items.write(i, i); });
      },
      RunsOutOfMemory());
  EXPECT_THAT(
      [] {
        Repeat([] { return constant("ab"); },
               [](const Tensor&, const Tensor& text) { return text + text; });
      },
      RunsOutOfMemory());
}

TEST_F(Limited, MemoryThatALoopGivesBackDoesNotCount) {
  config::set_limits({.call_memory = 2 * kMegabyte});
  const auto f = function([](const Tensor& text) {
    return while_loop([](const Tensor& i, const Tensor&) { return i < 300; },
                      [&](const Tensor& i, const Tensor& total) {
                        const Tensor copies = fill(expand_dims(i % 7 + 1, 0), text);
                        return std::tuple(i + 1, total + reduce_sum(strings::length(copies)));
                      },
                      std::tuple(constant(0), constant(0)));
  });
  EXPECT_EQ(std::get<1>(f(std::string(100'000, 'a'))).item<int>(), 119'700'000);
}

// Each makes more than 30 times as much text as it is given.
std::vector<std::pair<const char*, std::function<Tensor(const Tensor&)>>> TextMultipliers() {
  const auto hundred = [](const Tensor& text) { return broadcast_to(text, {100}); };
  const auto letters = [] { return fill({100}, "a"); };
  return {
      {"tile", [](const Tensor& text) { return tile(expand_dims(text, 0), {100}); }},
      {"gather", [](const Tensor& text) { return gather(expand_dims(text, 0), fill({100}, 0)); }},
      {"broadcast", hundred},
      {"add", [=](const Tensor& text) { return letters() + text; }},
      {"select", [=](const Tensor& text) { return where(fill({100}, true), text, letters()); }},
      {"join", [=](const Tensor& text) { return strings::join({letters(), text}); }},
      {"reduce_join",
       [=](const Tensor& text) {
         return strings::reduce_join(letters(), {.separator = text.item<std::string>()});
       }},
      {"substr",
       [](const Tensor& text) {
         return strings::substr(text, fill({100}, 0), fill({100}, 1'000'000));
       }},
      {"regex_replace",
       [=](const Tensor& text) {
         return strings::regex_replace(strings::reduce_join(letters()), "a", text);
       }},
      {"as_string",
       [](const Tensor&) { return strings::as_string(fill({1000}, 1), {.width = 10'000}); }},
      {"ngrams", [](const Tensor& text) {
         return raw_op("StringNGrams", {broadcast_to(text, {15}), constant({0, 15})},
                       {{"separator", " "},
                        {"ngram_widths", {8}},
                        {"left_pad", ""},
                        {"right_pad", ""},
                        {"pad_width", 0},
                        {"preserve_short_sequences", false}})[0];
       }}};
}

TEST_F(Limited, MemoryOfText) {
  const Tensor text = constant(std::string(100'000, 'b'));
  config::set_limits({.call_memory = 2 * kMegabyte});
  for (const auto& [name, multiply] : TextMultipliers()) {
    EXPECT_THAT([&] { multiply(text); }, RunsOutOfMemory()) << name;
  }
}

// Text that is released but was never claimed would let a loop pass the limit.
TEST_F(Limited, AllTextIsClaimedAsItIsReleased) {
  const Tensor text = constant(std::string(100, 'b') + " " + std::string(100, 'C'));
  auto ops = TextMultipliers();
  ops.insert(
      ops.end(),
      {{"lower", [](const Tensor& x) { return strings::lower(x); }},
       {"upper", [](const Tensor& x) { return strings::upper(x + "é", {.encoding = "utf-8"}); }},
       {"strip", [](const Tensor& x) { return strings::strip(x); }},
       {"split", [](const Tensor& x) { return Tensor(strings::split(x)); }},
       {"base64", [](const Tensor& x) { return io::decode_base64(io::encode_base64(x)); }},
       {"format", [](const Tensor& x) { return raw_op("StringFormat", {x})[0]; }},
       {"unique", [](const Tensor& x) { return raw_op("Unique", {stack({x, x + x})})[0]; }},
       {"scatter", [](const Tensor& x) { return scatter_nd({{0}, {0}}, stack({x, x}), {2}); }},
       {"encode", [](const Tensor&) {
          return raw_op("UnicodeEncode", {fill({100}, 65), constant({0, 100})},
                        {{"output_encoding", "UTF-8"}})[0];
        }}});
  for (const auto& [name, op] : ops) {
    op(text);  // makes whatever is kept for later calls
    internal::MemoryMeter meter;
    op(text);
    EXPECT_EQ(meter.held(), 0) << name;
  }
}

TEST_F(Limited, TheInputsOfARunnerDoNotCount) {
  const Tensor large = Ones({kMegabyte});
  const auto f = function([](const Tensor& x) {
    Tensor sum = reduce_sum(x);
    return cond(sum > 0, [&] { return sum + 1; }, [&] { return sum; });
  });
  Runner runner(f.get_concrete_function(large));
  runner.bind_input(large);
  config::set_limits({.call_memory = kMegabyte});
  EXPECT_TRUE(runner.run().ok());
  runner.prepare();
  EXPECT_TRUE(runner.run().ok());
  EXPECT_EQ(runner.output().item<float>(), kMegabyte + 1);
}

TEST_F(Limited, ManyInputsAndLargeAttributesCountAsNodes) {
  const auto sum = [](int terms) {
    const auto f = function([=](const Tensor& x) { return add_n(std::vector(terms, x)); });
    return f(1).item<int>();
  };
  const auto length = [](int bytes) {
    const auto f = function([=](const Tensor& x) {
      return strings::length(strings::join({x, x}, {.separator = std::string(bytes, ' ')}));
    });
    return f("").item<int>();
  };
  config::set_limits({.nodes = 50});
  const auto too_large = Raises<ResourceExhaustedError>("the limit nodes = 50");
  EXPECT_EQ(sum(300), 300);
  EXPECT_THAT([&] { sum(500); }, too_large);
  EXPECT_EQ(length(80'000), 80'000);
  EXPECT_THAT([&] { length(120'000); }, too_large);
}

TEST_F(Limited, TheTablesOfAllKernelsCountTogether) {
  const auto run = [](int kernels) {
    function([=](const Tensor& x) {
      std::vector<Tensor> all;
      for (int i = 0; i < kernels; ++i) {
        all.push_back(
            raw_op("Mfcc", {x, 16000},
                   {{"filterbank_channel_count", 400 + i}, {"dct_coefficient_count", 300}})[0]);
      }
      return add_n(all);
    })(Ones({1, 1, 2}));
  };
  config::set_limits({.call_memory = 4 * kMegabyte});
  EXPECT_NO_THROW(run(2));
  EXPECT_THAT([&] { run(6); }, RunsOutOfMemory());
}

TEST_F(Limited, MemoryOfThePhasesOfATransposedConvolution) {
  config::set_limits({.call_memory = 4 * kMegabyte});
  EXPECT_THAT(
      [] {
        raw_op("Conv2DBackpropInput",
               {constant({1, 100, 100, 1}), Ones({100, 100, 1, 1}), Ones({1, 1, 1, 1})},
               {{"strides", {1, 100, 100, 1}}, {"padding", "VALID"}});
      },
      RunsOutOfMemory());
}

TEST_F(Limited, TheMessageOfAnAssertIsCutShort) {
  std::vector<Tensor> inputs(20, constant(std::string(kMegabyte, 'a')));
  inputs[0] = constant(false);
  EXPECT_THAT([&] { raw_op("Assert", inputs); },
              testing::ThrowsMessage<InvalidArgumentError>(testing::SizeIs(testing::Lt(70'000))));
}

}  // namespace
}  // namespace tracefn::test

#include <sstream>

#include "tracefn/proto.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tests/interop/tensorflow.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tracefn.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tf = tracefn;

namespace tracefn::test {
namespace {

using internal::TensorAccess;
using internal::ValueOrThrow;
using Tensors = std::vector<Tensor>;

// Every function takes these. The first dimension of each is open.
struct Arguments {
  Tensor x;      // float32 (4, 6)
  Tensor ids;    // int32 (4,)
  Tensor words;  // string (3,)
};

// TensorFlow's logs go to standard error.
const PrintOptions kToStdout = {.output_stream = "stdout"};

Tensor Weights(int rows, int columns) {
  return tf::random::stateless_normal({rows, columns}, {rows, columns});
}

Tensors Network(const Arguments& in) {
  const Tensor hidden =
      tf::nn::relu(tf::nn::bias_add(tf::matmul(in.x, Weights(6, 5)), tf::ones({5})));
  const Tensor logits = tf::matmul(hidden, Weights(3, 5), {.transpose_b = true});
  return {tf::nn::softmax(logits), tf::nn::log_softmax(logits, {.axis = 0}),
          tf::argmax(logits, {.axis = -1})};
}

Tensors Activations(const Arguments& in) {
  return {tf::nn::gelu(in.x),
          tf::nn::gelu(in.x, {.approximate = true}),
          tf::nn::silu(in.x),
          tf::nn::leaky_relu(in.x, {.alpha = 0.1}),
          tf::nn::selu(in.x),
          tf::math::log_sigmoid(in.x),
          tf::nn::l2_normalize(in.x, {.axis = 1}),
          tf::clip_by_value(tf::tanh(in.x), -0.2, 0.5)};
}

Tensors Operators(const Arguments& in) {
  const Tensor positive = in.x > 0;
  return {-in.x * 2 + 1 / (in.x - 3),
          in.x % 0.3,
          tf::pow(in.x, 2),
          positive ^ (in.x < 0.5),
          ~positive | (in.x == 0),
          in.ids / 2,
          in.ids % -3,
          tf::math::floordiv(-in.ids, 2),
          (in.ids & 2) | ~in.ids,
          in.ids == tf::range(7)};
}

Tensors OtherDTypes(const Arguments& in) {
  const Tensor bytes = tf::cast(in.ids, tf::uint8);
  return {bytes * 200,
          bytes / 2,
          tf::cast(in.x, tf::float64) + 0.1,
          tf::cast(in.x, tf::float16) * tf::ones({6}, tf::float16),
          tf::bitwise::left_shift(tf::cast(in.ids, tf::int64), 40),
          tf::constant({true, false}),
          tf::zeros({0, 2})};
}

Tensors Reductions(const Arguments& in) {
  const auto [mean, variance] = tf::nn::moments(in.x, {0});
  return {mean,
          variance,
          tf::reduce_sum(in.x),
          tf::reduce_max(in.x, {.axis = -1, .keepdims = true}),
          tf::reduce_logsumexp(in.x, {.axis = 1}),
          tf::math::reduce_std(in.x),
          tf::reduce_any(in.x > 0.9, {.axis = 0}),
          tf::math::count_nonzero(in.ids),
          tf::cumsum(in.x, {.axis = 1, .exclusive = true}),
          tf::norm(in.x, {.ord = 3}),
          tf::array_equal(in.ids, in.ids),
          tf::array_equal(in.ids, {1, 2})};
}

Tensors Segments(const Arguments& in) {
  return {tf::math::segment_mean(in.x, tf::sort(in.ids)),
          tf::math::unsorted_segment_sum(in.x, in.ids, 5),
          tf::math::bincount(in.ids, {.minlength = 6}),
          tf::math::bincount(in.ids, {.weights = in.x[{tf::all, 0}], .maxlength = 3})};
}

Tensors SeveralOutputs(const Arguments& in) {
  const auto [values, indices] = tf::math::top_k(in.x, 2);
  const auto [distinct, places, counts] = tf::unique_with_counts(in.ids);
  return {values,
          indices,
          distinct,
          places,
          counts,
          tf::split(in.x, 3, {.axis = 1})[2],
          tf::split(in.x, {1, -1})[1],
          tf::unstack(in.x, {.axis = 1})[4],
          tf::dynamic_partition(in.x, in.ids % 2, 2)[1],
          tf::shape_n({in.x, in.x[0]})[1],
          tf::argsort(in.ids),
          tf::sort(in.x, {.axis = 0, .direction = "DESCENDING"})};
}

Tensors Rearranging(const Arguments& in) {
  const Tensor batch = tf::shape(in.x)[0];
  const Tensor image = tf::reshape(in.x, {1, batch, -1, 1});
  return {tf::transpose(tf::reshape(in.x, {batch, 2, 3}), {2, 0, 1}),
          tf::concat({in.x, tf::zeros({batch, 1})}, 1),
          tf::tile(in.ids, {2}),
          tf::pad(in.x, {{1, 0}, {0, 2}}, {.mode = "REFLECT"}),
          tf::pad(in.ids, {{batch, 1}}, {.constant_values = 9}),
          tf::roll(in.x, 2, 1),
          tf::reverse_sequence(in.x, in.ids),
          tf::repeat(in.x, in.ids, {.axis = 0}),
          tf::repeat(in.ids, 2),
          tf::nn::space_to_depth(image, 2),
          tf::space_to_batch(image, {2, 2}, {{0, 0}, {1, 1}})};
}

Tensors Indexing(const Arguments& in) {
  const Tensor first = in.ids[0];
  return {in.x[-1],
          in.x[first],
          in.x[-first + 2],
          in.x[{Slice{.start = 1}, tf::newaxis, Slice{.stop = first, .step = -1}}],
          in.x[{tf::ellipsis, 2}],
          in.x[in.x > 0],
          tf::gather(in.x, in.ids, {.batch_dims = 1}),
          tf::gather_nd(in.x, tf::where(in.x < 0)),
          tf::where(in.x > 0, in.x, 0),
          tf::slice(in.x, {1, first}, {2, -1}),
          tf::scatter_nd(tf::expand_dims(in.ids, 1), in.ids, {5}),
          tf::tensor_scatter_nd_update(in.ids, {{1}}, {7})};
}

Tensors Generating(const Arguments& in) {
  const Tensor n = tf::size(in.ids);
  return {tf::range(1, n, 0.5F),  tf::linspace(-1.0F, 1.0F, n),  tf::eye(n, {.batch_shape = {2}}),
          tf::one_hot(in.ids, n), tf::sequence_mask(in.ids),     tf::fill({n}, 1.5),
          tf::ones_like(in.x),    tf::zeros({40, 30}, tf::int32)};
}

Tensors Products(const Arguments& in) {
  const Tensor stacked = tf::reshape(in.x, {-1, 2, 3});
  return {tf::matmul(stacked, stacked, {.transpose_a = true}),
          tf::einsum("bij,bkj,k", stacked, stacked, tf::ones({2})),
          tf::tensordot(stacked, Weights(3, 2), {{1, 2}, {1, 0}}),
          tf::linalg::matvec(in.x, in.x[0]), tf::linalg::band_part(in.x, 1, 0)};
}

Tensors Strings(const Arguments& in) {
  return {"<" + in.words + ">",
          tf::gather(in.words, {2, 0, 2}),
          in.words == "b",
          tf::unique(in.words).y,
          tf::concat({in.words, {"quote \" and \xe5\x9d\x87\n"}}, 0),
          tf::strings::format("{}: {}", {in.words, in.ids})};
}

Tensors RandomNumbers(const Arguments& in) {
  return {tf::random::uniform(tf::shape(in.x), {.minval = -2, .maxval = 2, .seed = 5}),
          tf::random::uniform({5}, {.maxval = 10, .dtype = tf::int32, .seed = 6}),
          tf::random::normal({5}, {.stddev = 3, .seed = 7}),
          tf::random::truncated_normal({9}, {.seed = 8}),
          tf::random::stateless_uniform({3}, in.ids[Slice{.stop = 2}]),
          tf::random::stateless_uniform({3}, {1, 2}, {.maxval = 99, .dtype = tf::int64}),
          tf::random::stateless_truncated_normal({9}, {3, 4})};
}

Tensors Effects(const Arguments& in) {
  tf::print({"first", in.ids, in.words[0]}, kToStdout);
  tf::print({in.words[1]}, kToStdout);
  tf::gather(in.x, {99});  // would fail, but nothing needs it
  tf::debugging::assert_non_negative(in.ids);
  tf::print({"then", in.words, tf::range(10)}, {.output_stream = "stdout", .sep = ", "});
  return {tf::debugging::check_numerics(in.x, "x")};
}

Tensors FailingAssert(const Arguments& in) {
  tf::Assert(tf::reduce_all(in.ids > 0), {"boom", in.ids});
  return {in.x};
}

Tensors NestedFunctions(const Arguments& in) {
  const auto inner = tf::function(
      [](const Tensor& x) {
        tf::print({"inner", tf::shape(x)}, kToStdout);
        const auto [values, indices] = tf::math::top_k(x * 2, 3);
        return std::tuple(indices, values + 1);
      },
      {.name = "inner"});
  const auto pure = tf::function([](const Tensor& x) { return tf::split(x, 3, {.axis = 1})[1]; },
                                 {.name = "pure"});
  const auto middle = tf::function(
      [&](const Tensor& x) {
        const auto [indices, values] = inner(x);
        return std::tuple(pure(values),
                          indices + in.ids[0]);  // captures a tensor of the outer trace
      },
      {.name = "middle"});
  const auto [a, b] = middle(in.x);
  const auto [c, d] = middle(-in.x);
  return {a, b, c, d, pure(in.x)};
}

Tensors UnknownRank(const Arguments& in) {
  const Tensor x = tf::reshape(in.x, tf::shape(in.x)[Slice{.stop = in.ids[0]}]);
  return {tf::reduce_mean(x), tf::transpose(x), tf::nn::softmax(x, {.axis = 0}), tf::sort(x),
          tf::matmul(x, Weights(6, 2))};
}

Tensors Conditionals(const Arguments& in) {
  const auto say = [](const char* text) { return [text] { tf::print({text}, kToStdout); }; };
  tf::cond(in.ids[1] > 0, say("not taken"), say("taken"));
  const auto pick = [&](const Tensor& index) {
    return tf::switch_case(
        index, [&] { return in.x; }, [&] { return in.ids[0] > 1 ? -in.x : in.x[0]; });
  };
  return {tf::cond(
              in.ids[Slice{.stop = 1}] > 0, [&] { return in.x[1]; }, [] { return 1.0F; }),
          pick(in.ids[0]), pick(in.ids[1])};
}

Tensors Loops(const Arguments& in) {
  const auto step = [&](const Tensor& i, const Tensor& grown, const TensorArray& kept) {
    tf::print({i}, kToStdout);
    return std::tuple(i + 1, tf::concat({grown, in.ids}, 0),
                      in.ids[i] > 0 ? kept.write(kept.size(), in.x[i]) : kept);
  };
  const auto [count, grown, kept] =
      tf::while_loop([&](auto i, auto, auto) { return i < tf::size(in.ids); }, step,
                     std::tuple(0, tf::range(2), TensorArray(tf::float32, {.dynamic_size = true})),
                     {.shape_invariants = {{}, {tf::none}, {}}, .maximum_iterations = 3});
  const TensorArray rows = TensorArray(tf::float32).unstack(in.x);
  return {count,
          grown,
          kept.stack(),
          kept.concat(),
          rows.scatter({1}, tf::ones({1, 6})).gather({1, 0}),
          TensorArray(tf::float32).split(in.x, {1, 3}).read(1),
          tf::map_fn([&](auto row) { return tf::reduce_sum(row * in.x[0]); }, in.x),
          tf::scan([](auto text, auto word) { return text + word; }, in.words, {.reverse = true})};
}

Tensors NativeBranches(const Arguments& in) {
  Tensor x = tf::tanh(in.x);
  if (in.ids[0] > 1 && in.ids[1]) return {x};
  if (in.ids[2]) tf::print({"taken"}, kToStdout);
  if (tf::reduce_max(x) > 0) x = x * 2;
  if (in.ids[1] != 0) tf::print({"not taken"}, kToStdout);
  return {tf::exp(x)};
}

struct Case {
  std::string name;
  Tensors (*body)(const Arguments&);
  std::string error = {};  // in TensorFlow's message and in ours
};

const Case kCases[] = {{"network", Network},
                       {"activations", Activations},
                       {"operators", Operators},
                       {"other_dtypes", OtherDTypes},
                       {"reductions", Reductions},
                       {"segments", Segments},
                       {"several_outputs", SeveralOutputs},
                       {"rearranging", Rearranging},
                       {"indexing", Indexing},
                       {"generating", Generating},
                       {"products", Products},
                       {"strings", Strings},
                       {"random_numbers", RandomNumbers},
                       {"effects", Effects},
                       {"failing_assert", FailingAssert, "assertion failed: [boom] [3 0 1...]"},
                       {"nested_functions", NestedFunctions},
                       {"conditionals", Conditionals},
                       {"loops", Loops},
                       {"native_branches", NativeBranches},
                       {"unknown_rank", UnknownRank}};

struct Outcome {
  Outputs outputs;
  std::string printed;
  std::string error;
};

Outcome Call(const ConcreteFunction& function, const Tensors& inputs) {
  Outcome outcome;
  std::ostringstream stream;
  std::ostream* former = config::set_print_stream(&stream);
  try {
    outcome.outputs = function.call_flat(inputs);
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  config::set_print_stream(former);
  outcome.printed = stream.str();
  return outcome;
}

TEST_F(TensorFlow, RunsOurGraphsWithOurResults) {
  const Tensors inputs = {TensorAccess::Make(internal::RandomArray(float32, {4, 6}, 1)),
                          constant({3, 0, 1, 3}), constant({"b", "a c", "b"})};
  std::vector<Outcome> ours;
  for (const Case& c : kCases) {
    const auto body = [&](const Tensor& x, const Tensor& ids, const Tensor& words) {
      return c.body({x, ids, words});
    };
    const ConcreteFunction traced =
        function(body, {.name = c.name, .args = {"x", "ids", "words"}})
            .get_concrete_function(TensorSpec({none, 6}), TensorSpec({none}, int32),
                                   TensorSpec({none}, string));
    const GraphDef graph = traced.graph().as_graph_def();
    Write(c.name + "/graph.pb", graph.serialize());
    Write(c.name + "/graph.pbtxt", to_string(graph));
    Write(c.name + "/fetches.txt", FetchesOf(graph, traced.outputs().size()));
    for (size_t i = 0; i < inputs.size(); ++i) {
      Write(fmt::format("{}/feeds/{}.npy", c.name, traced.inputs()[i].name()),
            ValueOrThrow(internal::NpyBytes(TensorAccess::array(inputs[i]))));
    }
    ours.push_back(Call(traced, inputs));
  }

  ASSERT_TRUE(Start("run"));

  for (size_t i = 0; i < ours.size(); ++i) {
    for (const char* format : {"pb", "pbtxt"}) {
      const std::string theirs = fmt::format("{}/{}/", kCases[i].name, format);
      SCOPED_TRACE(theirs);
      const std::string error = Exists(theirs + "error.txt") ? Read(theirs + "error.txt") : "";
      for (const std::string& message : {ours[i].error, error}) {
        EXPECT_EQ(message.empty(), kCases[i].error.empty()) << message;
        EXPECT_NE(message.find(kCases[i].error), message.npos) << message;
      }
      if (!error.empty()) continue;
      EXPECT_EQ(Read(theirs + "printed.txt"), ours[i].printed);
      for (size_t k = 0; k < ours[i].outputs.size(); ++k) {
        const auto expected =
            ValueOrThrow(internal::ParseNpy(Read(fmt::format("{}{}.npy", theirs, k))));
        EXPECT_TRUE(internal::Matches(TensorAccess::array(ours[i].outputs[k]), expected,
                                      {.relative = 1e-5, .absolute = 1e-6}))
            << "output " << k;
      }
    }
  }
}

}  // namespace
}  // namespace tracefn::test

// Ragged and sparse tensors in functions, control flow, SavedModels and gradients.
#include "tracefn/proto.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/ragged/texts.h"

namespace tracefn::test {
namespace {

using Ragged = RaggedTensor;
using Lists = std::vector<std::vector<int>>;

Ragged Rows(const Lists& lists) { return ragged::constant(lists); }

std::string NodeNames(const ConcreteFunction& traced, int count) {
  const GraphDef graph = traced.graph().as_graph_def();
  std::string names;
  for (int i = 0; i < count; ++i) names += graph.message().node(i).name() + ' ';
  return names;
}

TEST(RaggedKey, HasTheRowCountButNoLengths) {
  const auto f = function([](const Ragged& x) { return x * 2; }, {.name = "f", .args = {"x"}});
  EXPECT_EQ(f(Rows({{1}, {2, 3}})).to_list<int>(), (Lists{{2}, {4, 6}}));
  EXPECT_EQ(f(Rows({{}, {1, 2, 3, 4}})).to_list<int>(), (Lists{{}, {2, 4, 6, 8}}));
  EXPECT_EQ(f(Rows({{}, {}})).to_list<int>(), (Lists{{}, {}}));
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_EQ(
      f.pretty_printed_concrete_signatures(),
      "f(x)\n  Args:\n    x: RaggedTensorSpec(TensorShape([2, None]), tf.int32, 1, tf.int64)\n"
      "  Returns:\n    RaggedTensorSpec(TensorShape([2, None]), tf.int32, 1, tf.int64)");
  f(Rows({{1}}));
  f(Rows({{1}}).with_row_splits_dtype(int32));
  ASSERT_EQ(f.trace_count(), 3);
  EXPECT_EQ(to_string(f.retrace_reasons()[0]),
            "trace 2: x was RaggedTensorSpec(TensorShape([2, None]), tf.int32, 1, tf.int64) and is "
            "RaggedTensorSpec(TensorShape([1, None]), tf.int32, 1, tf.int64)");

  const auto nested = function([](auto x) { return reduce_sum(x); });
  EXPECT_EQ(nested(ragged::constant({{{1}, {2}}, {}})).item<int>(), 3);
  EXPECT_EQ(nested(ragged::constant({{{1, 2, 3}}, {{}, {}, {4}}})).item<int>(), 10);
  EXPECT_EQ(nested.trace_count(), 1);
}

TEST(SparseKey, HasTheDenseShapeButNoEntryCount) {
  std::vector<TensorShape> seen;
  const auto body = [&](const SparseTensor& x) {
    seen.push_back(sparse::to_dense(x).shape());
    return sparse::reduce_sum(x, {.axis = 0});
  };
  const auto f = function(body, {.args = {"x"}, .reduce_retracing = true});
  EXPECT_THAT(f(sparse::from_dense({{1, 0}, {2, 3}})).to_vector<int>(), ElementsAre(3, 3));
  EXPECT_THAT(f(sparse::from_dense({{0, 0}, {0, 0}})).to_vector<int>(), ElementsAre(0, 0));
  EXPECT_THAT(f(sparse::from_dense({{1, 0, 4}, {2, 3, 0}})).to_vector<int>(), ElementsAre(3, 3, 4));
  EXPECT_THAT(f(sparse::from_dense({{1}, {2}})).to_vector<int>(), ElementsAre(3));
  EXPECT_THAT(seen, ElementsAre(TensorShape{2, 2}, TensorShape{2, none}));
  EXPECT_EQ(f.retrace_reasons()[0].new_key, "SparseTensorSpec(TensorShape([2, None]), tf.int32)");

  const SparseTensor huge({{1, 2}}, {5}, {INT64_MAX, INT64_MAX});
  EXPECT_EQ(function([](const SparseTensor& x) { return x * 2; })(huge).values().item<int>(), 10);
}

TEST(InputSignature, TakesSpecsOfEveryKind) {
  const auto body = [](const Ragged& ids, const Tensor& scale, const SparseTensor& extra) {
    return reduce_sum(ids, {.axis = 1}) * scale + sparse::to_dense(extra);
  };
  const auto f =
      function(body, {.name = "f",
                      .args = {"ids", "scale", "extra"},
                      .input_signature = {RaggedTensorSpec({none, none}, int64),
                                          TensorSpec({}, int64), SparseTensorSpec({none}, int64)}});
  const ConcreteFunction traced = f.get_concrete_function();
  EXPECT_EQ(NodeNames(traced, 6), "ids ids_1 scale extra extra_1 extra_2 ");
  const SparseTensor extra = sparse::from_dense(constant({0, 7}, int64));
  EXPECT_THAT(f(cast(Rows({{1, 2}, {3}}), int64), 10, extra).to_vector<int64_t>(),
              ElementsAre(30, 37));
  EXPECT_THAT(f(cast(Rows({{1}}), int64), 2, extra).to_vector<int64_t>(), ElementsAre(2, 9));
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_THAT(
      [&] { f(Rows({{1}}), 2, extra); },
      Raises<TypeError>("Can not cast RaggedTensorSpec(TensorShape([1, None]), tf.int32, 1, "
                        "tf.int64) to RaggedTensorSpec(TensorShape([None, None]), tf.int64"));
  const auto dense =
      function([](const Tensor& x) { return x; }, {.input_signature = {SparseTensorSpec({2})}});
  EXPECT_THAT([&] { dense.get_concrete_function(); }, Raises<TypeError>("not stand for a Tensor"));
  EXPECT_THAT([] { RaggedTensorSpec({none, none}, int32, 2); },
              Raises<ValueError>("is 2 for shape"));
  EXPECT_THROW(RaggedTensorSpec{TensorShape(none)}, ValueError);
}

struct Scored {
  Ragged rows;
  Tensor total;
  SparseTensor entries;
  TRACEFN_STRUCT(rows, total, entries);
};

TEST(ConcreteFunction, TakesAndGivesCompositesWholeOrInParts) {
  const auto body = [](const Ragged& ids, const Tensor& add) {
    return Scored{ids + add, reduce_sum(ids), ids.to_sparse()};
  };
  const ConcreteFunction f =
      function(body, {.name = "f", .args = {"ids", "add"}})
          .get_concrete_function(RaggedTensorSpec({none, none}, int32), TensorSpec({}, int32));
  const Ragged ids = Rows({{1, 2}, {3}});
  for (const Outputs& outputs :
       {f(ids, 1), f(Lists{{1, 2}, {3}}, 1), f(ids.flat_values(), ids.row_splits(), constant(1)),
        f({{"ids", ids}, {"add", 1}}), f({{"ids", {{1, 2}, {3}}}, {"add", 1}}),
        f({{"ids", {1, 2, 3}}, {"ids_1", {0, 2, 3}}, {"add", 1}})}) {
    EXPECT_EQ(outputs.ragged("rows").to_list<int>(), (Lists{{2, 3}, {4}}));
    EXPECT_EQ(outputs["total"].item<int>(), 6);
    EXPECT_EQ(outputs.sparse("entries").shape(), (TensorShape{2, 2}));
    EXPECT_THAT(outputs["rows/1"].to_vector<int64_t>(), ElementsAre(0, 2, 3));
  }
  EXPECT_EQ(f.structured_inputs()[0], RaggedTensorSpec({none, none}, int32).with_name("ids"));
  EXPECT_EQ(f.structured_outputs()[2].name(), "entries");
  EXPECT_EQ(f.outputs().size(), 6);

  const Outputs outputs = f(ids, 1);
  EXPECT_THAT(
      to_string(outputs),
      testing::StartsWith("{'rows': <tf.RaggedTensor [[2, 3], [4]]>, 'total': tf.Tensor(6,"));
  EXPECT_THAT([&] { outputs["rows"]; }, Raises<TypeError>("read it with ragged(name)"));
  EXPECT_THAT([&] { outputs.ragged("total"); }, Raises<TypeError>("is a dense tensor"));
  EXPECT_THAT([&] { outputs.sparse("rows"); }, Raises<TypeError>("not stand for a SparseTensor"));
  EXPECT_THAT([&] { outputs.ragged("row"); }, Raises<KeyError>("'rows', 'total', 'entries'"));
  EXPECT_THAT([&] { f(ids, ids); }, Raises<TypeError>("takes a dense tensor for 'add'"));
  EXPECT_THAT([&] { f(ids.to_sparse(), 1); }, Raises<TypeError>("Can not cast SparseTensorSpec"));
  EXPECT_THAT([&] { f(ids.to_tensor(), 1); }, Raises<TypeError>("for 'ids', but got a dense"));
}

TEST(ConcreteFunction, ChecksADenseShapeHoweverItIsGiven) {
  const ConcreteFunction f = function([](const SparseTensor& x) {
                               return sparse::transpose(x);
                             }).get_concrete_function(SparseTensorSpec({none, 2}, int32));
  const SparseTensor flipped = f(sparse::from_dense({{0, 5}}));
  EXPECT_EQ(flipped.shape(), (TensorShape{2, 1}));
  const SparseTensor wide = sparse::from_dense({{0, 5, 0}});
  EXPECT_THAT([&] { f(wide); }, Raises<TypeError>("[1, 3]"));
  EXPECT_THAT([&] { f.call_flat({wide.indices(), wide.values(), wide.dense_shape()}); },
              Raises<TypeError>("[1, 3]"));
}

TEST(RaggedFunction, CallsAnotherAndCapturesOne) {
  const Ragged captured = Rows({{10}, {20, 30}});
  const auto inner = function([&](const Ragged& x) { return concat({x, captured}, 1); });
  const auto outer = function([&](const std::vector<Ragged>& both) {
    return std::pair(inner(both[0]), inner(both[1]).to_sparse());
  });
  const auto [rows, entries] = outer({Rows({{1}, {}}), Rows({{}, {2, 3}})});
  EXPECT_EQ(rows.to_list<int>(), (Lists{{1, 10}, {20, 30}}));
  EXPECT_THAT(entries.values().to_vector<int>(), ElementsAre(10, 2, 3, 20, 30));
  EXPECT_EQ(inner.trace_count(), 1);
}

TEST(ControlFlow, CarriesRaggedTensors) {
  const Arguments in(Rows({{1}, {}, {2, 3}}), 2);
  const auto chosen = [](const Tensor& pred, const MaybeRagged& x) {
    return cond(pred, [&] { return x * 2; }, [&] { return x[Slice{.start = 1}]; });
  };
  EXPECT_ROWS(in, chosen(y > 0, x), "[[2], [], [4, 6]]");
  EXPECT_ROWS(in, chosen(y < 0, x), "[[], [2, 3]]");
  EXPECT_ROWS(in, Tensor(y > 0) ? x + 1 : x[Slice{.stop = 1}], "[[2], [], [3, 4]]");

  // The rows grow, which no shape invariant needs to allow.
  const auto doubled = [](const Ragged& x, const Tensor& turns) {
    return while_loop(
               [&](auto i, auto) { return i < turns; },
               [](auto i, auto rows) { return std::pair(i + 1, concat({rows, rows + i}, 1)); },
               std::pair(0, x))
        .second;
  };
  EXPECT_ROWS(in, doubled(x, y), "[[1, 1, 2, 2], [], [2, 3, 2, 3, 3, 4, 3, 4]]");
  const auto taller = [](const Ragged& x) {
    return while_loop([](const Ragged& rows) { return rows.nrows() < 4; },
                      [](const Ragged& rows) { return concat({rows, rows}, 0); }, x,
                      {.shape_invariants = {{none}, {none}}});
  };
  EXPECT_ROWS(in, taller(x), "[[1], [], [2, 3], [1], [], [2, 3]]");
  EXPECT_SHOWS(in, map_fn([](const MaybeRagged& row) { return row; }, x), "TypeError: elems must");
}

TEST(ControlFlow, CarriesSparseTensors) {
  const auto body = [](const SparseTensor& x, const Tensor& turns) {
    const auto step = [](const Tensor& i, const SparseTensor& sum) {
      return std::pair(i + 1, sparse::add(sum, sparse::transpose(sum)));
    };
    SparseTensor sum =
        while_loop([&](auto i, auto) { return i < turns; }, step, std::pair(0, x)).second;
    if (turns > 5) return x;
    return cond(turns > 1, [&] { return sum; }, [&] { return sparse::concat(0, {x, sum}); });
  };
  const SparseTensor x = sparse::from_dense({{0, 1}, {0, 0}});
  const auto traced = function(body);
  for (const int turns : {0, 1, 2, 6}) {
    EXPECT_EQ(to_string(traced(x, turns)), to_string(body(x, constant(turns))));
  }
  EXPECT_THAT(sparse::to_dense(traced(x, 2)).to_vector<int>(), ElementsAre(0, 2, 2, 0));
  EXPECT_EQ(traced.trace_count(), 1);
}

struct Served {
  Ragged scaled;
  Tensor sums;
  SparseTensor flipped;
  TRACEFN_STRUCT(scaled, sums, flipped);
};

// Checks the signature of the fixture `composites`.
void ExpectComposites(const Model& model) {
  const ConcreteFunction serve = model.signature();
  EXPECT_THAT(serve.structured_inputs(),
              ElementsAre(SparseTensorSpec({none, 3}).with_name("counts"),
                          RaggedTensorSpec({none, none}, int32).with_name("ids"),
                          TypeSpec(TensorSpec({}, int32, "scale"))));
  const Ragged ids = Rows({{1, 2}, {3}});
  const SparseTensor counts = sparse::from_dense({{0.0F, 5.0F, 1.0F}});
  for (const Outputs& outputs :
       {serve({{"ids", ids}, {"scale", 2}, {"counts", counts}}), serve(counts, ids, 2),
        serve({{"ids", {1, 2, 3}}, {"ids_1", {0, 2, 3}}, {"scale", 2}, {"counts", counts}})}) {
    EXPECT_EQ(outputs.ragged("scaled").to_list<int>(), (Lists{{2, 4}, {6}}));
    EXPECT_THAT(Floats(sparse::to_dense(outputs.sparse("flipped"))), ElementsAre(0, 5, 1));
    EXPECT_THAT(Floats(outputs["flipped/values"]), ElementsAre(5, 1));
    EXPECT_EQ(outputs["sums"].item<float>(), 6);
  }
  const auto sums = function([&](const Ragged& x) {
    return reduce_sum(serve(counts, x, 10).ragged("scaled"), {.axis = 1});
  });
  EXPECT_THAT(sums(ids).to_vector<int>(), ElementsAre(30, 30));
}

TEST(SavedModel, HasEachCompositeUnderOneName) {
  const Model model = load("fixtures/saved_model_v1/composites");
  ExpectComposites(model);
  const ScratchFolder folder;
  saved_model::save(model, folder / "again");
  ExpectComposites(load(folder / "again"));

  const auto serve = [](const Ragged& ids, const Tensor& scale, const SparseTensor& counts) {
    return Served{ids * scale, sparse::sparse_dense_matmul(counts, ones({3, 1})),
                  sparse::transpose(counts)};
  };
  saved_model::save(
      folder / "ours",
      function(serve, {.args = {"ids", "scale", "counts"},
                       .input_signature = {RaggedTensorSpec({none, none}, int32),
                                           TensorSpec({}, int32), SparseTensorSpec({none, 3})}}));
  ExpectComposites(load(folder / "ours"));
}

// Of the sum of `y` with respect to the values of `x`, eagerly and in a trace.
template <typename X>
void ExpectGradient(const X& x, const std::function<Tensor(const X&)>& y,
                    const std::vector<float>& expected) {
  const auto gradient = [&](const X& source) {
    GradientTape tape;
    tape.watch(source);
    const X result = tape.gradient(reduce_sum(y(source)), source);
    return Tensor(result.values());
  };
  EXPECT_THAT(Floats(gradient(x)), testing::Pointwise(testing::FloatEq(), expected));
  EXPECT_THAT(Floats(function(gradient)(x)), testing::Pointwise(testing::FloatEq(), expected));
}

TEST(RaggedGradients, FlowThroughTheValues) {
  const Ragged x = ragged::constant({{1.0F, 2.0F}, {}, {3.0F}});
  const Tensor column = constant({{1.0F}, {10.0F}, {100.0F}});
  ExpectGradient<Ragged>(x, [&](auto& r) { return (square(r) * column).flat_values(); },
                         {2, 4, 600});
  ExpectGradient<Ragged>(x, [](auto& r) { return reduce_mean(gather(r, {0, 2, 0}), {.axis = 1}); },
                         {1, 1, 1});
  ExpectGradient<Ragged>(x, [](auto& r) { return reduce_max(r, {.axis = 0}); }, {0, 1, 1});
  ExpectGradient<Ragged>(x, [&](auto& r) { return r.to_tensor() * column; }, {1, 1, 100});
  ExpectGradient<Ragged>(x, [](auto& r) { return concat({r, r * 2}, 1)[0]; }, {3, 3, 0});
  ExpectGradient<Ragged>(
      x, [](const Ragged& r) { return r[{all, Slice{.start = -1}}].flat_values(); }, {0, 1, 1});
  ExpectGradient<Ragged>(x, [&](auto& r) { return sparse::to_dense(r.to_sparse()) * column; },
                         {1, 1, 100});
  const auto doubled = function([](const Ragged& r) { return r * 2; });
  ExpectGradient<Ragged>(x, [&](auto& r) { return doubled(r).flat_values(); }, {2, 2, 2});

  GradientTape tape;
  tape.watch(x);
  EXPECT_FALSE(tape.gradient(reduce_sum(column), x).has_value());
}

TEST(SparseGradients, FlowThroughTheValues) {
  using Sparse = SparseTensor;
  const Sparse x({{1, 0}, {0, 1}}, {2.0F, 3.0F}, {2, 2});
  const Tensor w = constant({{1.0F, 2.0F}, {10.0F, 20.0F}});
  ExpectGradient<Sparse>(x, [&](auto& s) { return sparse::sparse_dense_matmul(s, w); }, {3, 30});
  ExpectGradient<Sparse>(x, [&](auto& s) { return sparse::to_dense(sparse::reorder(s)) * w; },
                         {10, 2});
  ExpectGradient<Sparse>(x, [&](auto& s) { return sparse::reduce_sum(s * w, {.axis = 0}); },
                         {10, 2});
  ExpectGradient<Sparse>(x, [&](auto& s) { return sparse::add(sparse::add(s, s), w) * w; },
                         {20, 4});
  ExpectGradient<Sparse>(
      x,
      [&](auto& s) {
        return sparse::reduce_sum(sparse::reshape(sparse::concat(1, {s, s * w}), {-1}));
      },
      {11, 3});
  const Ragged ids = Rows({{1}, {0}});
  ExpectGradient<Sparse>(
      x, [&](auto& s) { return nn::embedding_lookup_sparse(w, ids, s, {.combiner = "sum"}); },
      {30, 3});
}

}  // namespace
}  // namespace tracefn::test

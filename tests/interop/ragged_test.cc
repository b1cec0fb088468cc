// Ragged and sparse tensors pass both ways between our SavedModels and TensorFlow's.
#include <gmock/gmock.h>

#include "tracefn/runtime/formats/npz.h"
#include "tracefn/tests/interop/tensorflow.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tracefn.h"

namespace tracefn::test {
namespace {

using internal::TensorAccess;

struct Results {
  RaggedTensor a_broadcast, b_joined, c_sliced, d_masked, e_nested, f_words, g_round_trips;
  Tensor h_means, i_product;
  SparseTensor j_sum;
  TRACEFN_STRUCT(a_broadcast, b_joined, c_sliced, d_masked, e_nested, f_words, g_round_trips,
                 h_means, i_product, j_sum);
};

// Between them they use every op that the ragged and sparse functions record.
Results Compute(const RaggedTensor& rows, const SparseTensor& entries) {
  const RaggedTensor checked = RaggedTensor::from_row_lengths(rows.values(), rows.row_lengths());
  const RaggedTensor nested = ragged::stack({rows, tile(rows, {1, 2})});
  const RaggedTensor unpadded = RaggedTensor::from_tensor(rows.to_tensor({-1}), {.padding = -1});
  return {checked * 2 - reduce_sum(rows, {.axis = 1, .keepdims = true}),
          concat({rows, ragged::range(cast(rows.row_lengths(), int32))}, 1),
          rows[{Slice{.step = -1}, Slice{-2, none, -1}}],
          ragged::boolean_mask(rows, rows % 2 == 1),
          reduce_max(nested, {.axis = 0}),
          strings::split(strings::join({as_string(rows), "x y"})),
          unpadded + RaggedTensor::from_sparse(entries),
          reduce_mean(rows, {.axis = 1}),
          sparse::reduce_sum(entries * 3, {.axis = 0}),
          sparse::add(entries, sparse::transpose(sparse::transpose(entries)))};
}

std::string TextOf(const Results& results) {
  return std::apply([](const auto&... each) { return ((to_string(each) + '\n') + ...); },
                    results.tracefn_members());
}

TEST_F(TensorFlow, ExchangesRaggedAndSparseTensors) {
  const auto serve =
      function(&Compute, {.args = {"rows", "entries"},
                          .input_signature = {RaggedTensorSpec({none, none}, int32),
                                              SparseTensorSpec({none, none}, int32)}});
  const auto checked = function(
      [](const Tensor& splits) { return RaggedTensor::from_row_splits({7, 8, 9}, splits); },
      {.args = {"splits"}, .input_signature = {TensorSpec({none}, int64)}});
  saved_model::save(PathOf("ours"), {{"serving_default", serve}, {"checked", checked}});
  const std::vector<std::vector<int>> cases[] = {
      {{3, 1, 4, 1}, {}, {5, 9, 2}, {6}, {}}, {{}, {}}, {}};
  for (size_t i = 0; i < std::size(cases); ++i) {
    const RaggedTensor rows = ragged::constant(cases[i]);
    Write(fmt::format("rows_{}.npz", i),
          *internal::NpzBytes({{"flat_values", TensorAccess::array(rows.flat_values())},
                               {"row_splits_0", TensorAccess::array(rows.row_splits())}}));
  }

  ASSERT_TRUE(Start("exchange", "interop/ragged_peer.py"));

  for (size_t i = 0; i < std::size(cases); ++i) {
    const RaggedTensor rows = ragged::constant(cases[i]);
    EXPECT_EQ(Read(fmt::format("rows_{}.txt", i)), TextOf(serve(rows, rows.to_sparse())));
  }
  EXPECT_THAT(Read("error.txt"), testing::HasSubstr("row_splits[2] = 1 follows 2"));

  const ConcreteFunction theirs = load(PathOf("theirs")).signature();
  ASSERT_EQ(theirs.structured_inputs().size(), 1);
  const Outputs outputs =
      theirs({{theirs.structured_inputs()[0].name(), {{{"a", "b"}, {"c"}}, {}, {{"d"}}}}});
  EXPECT_EQ(fmt::format("{}\n{}\n", outputs.ragged("means"), outputs.ragged("upper")),
            Read("theirs.txt"));
  const auto arrays = internal::ParseNpz(Read("theirs.npz"));
  ASSERT_TRUE(arrays.ok()) << arrays.status();
  EXPECT_TRUE(Matches(arrays->at("flat_values"), internal::Parse("string ['a', 'bc']")));
}

}  // namespace
}  // namespace tracefn::test

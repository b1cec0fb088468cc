#include <gmock/gmock.h>

#include "tracefn/tracefn.h"

namespace tracefn {
namespace {

using testing::ElementsAre;

std::vector<std::string> Texts(const Tensor& tensor) { return tensor.to_vector<std::string>(); }

TEST(Strings, Convert) {
  EXPECT_THAT(Texts(as_string({7, -1}, {.width = 3, .fill = "0"})), ElementsAre("007", "-01"));
  EXPECT_THAT(Texts(as_string(25.0, {.precision = 1, .scientific = true})), ElementsAre("2.5e+01"));
  EXPECT_EQ(strings::to_number("1.5").item<float>(), 1.5F);
  EXPECT_EQ(strings::to_number("15", int64).item<int64_t>(), 15);
  EXPECT_THROW(strings::to_number("x"), InvalidArgumentError);
  EXPECT_EQ(io::decode_raw("\1\2", int16, {.little_endian = false}).item<int16_t>(), 258);
  EXPECT_THAT(Texts(io::encode_base64("a", {.pad = true})), ElementsAre("YQ=="));
  EXPECT_THAT(Texts(io::decode_base64("YQ")), ElementsAre("a"));
}

TEST(Strings, Hash) {
  EXPECT_EQ(strings::to_hash_bucket("a", INT64_MAX).item<int64_t>(), 2996632905371535868);
  EXPECT_EQ(strings::to_hash_bucket_fast("", INT64_MAX).item<int64_t>(), 1936946117179621456);
  EXPECT_EQ(strings::to_hash_bucket_strong("", INT64_MAX, {1, -2}).item<int64_t>(),
            1583518726171341606);
}

TEST(Strings, Join) {
  const Tensor square = constant({{"a", "b"}, {"c", "d"}});
  EXPECT_THAT(Texts(strings::join({square[0], "x"}, {.separator = "-"})),
              ElementsAre("a-x", "b-x"));
  EXPECT_THAT(Texts(strings::reduce_join(square)), ElementsAre("abcd"));
  EXPECT_THAT(Texts(strings::reduce_join(square, {.axis = 0, .separator = " "})),
              ElementsAre("a c", "b d"));
  EXPECT_EQ(strings::reduce_join(square, {.axis = -1, .keepdims = true}).shape(),
            TensorShape({2, 1}));
  auto any_rank = function([](const Tensor& x) { return strings::reduce_join(x); },
                           {.input_signature = {TensorSpec(none, string)}});
  EXPECT_THAT(Texts(any_rank(square)), ElementsAre("abcd"));
}

TEST(Strings, Edit) {
  EXPECT_EQ(strings::length("é", {.unit = "UTF8_CHAR"}).item<int32_t>(), 1);
  EXPECT_THAT(Texts(strings::lower("ÀB", {.encoding = "utf-8"})), ElementsAre("àb"));
  EXPECT_THAT(Texts(strings::upper(strings::strip(" ab "))), ElementsAre("AB"));
  EXPECT_THAT(Texts(strings::substr({"abc", "de"}, -2, 1)), ElementsAre("b", "d"));
}

TEST(Strings, TakePatternsAsTextOrTensors) {
  EXPECT_TRUE(strings::regex_full_match("aa", "a+").item<bool>());
  EXPECT_FALSE(strings::regex_full_match("ab", constant("a+")).item<bool>());
  EXPECT_THAT(Texts(strings::regex_replace("aba", "a", "<\\0>")), ElementsAre("<a>b<a>"));
  EXPECT_THAT(Texts(strings::regex_replace("aba", constant("a"), "", {.replace_global = false})),
              ElementsAre("ba"));
}

TEST(Strings, SplitGivesDenseWordsForAScalar) {
  const Tensor words = strings::split(" to  be ");
  EXPECT_THAT(Texts(words), ElementsAre("to", "be"));
  EXPECT_THAT(Texts(strings::split("a,b,c", ",")), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Texts(strings::split("a,b,c", {.sep = ",", .maxsplit = 1})), ElementsAre("a", "b,c"));
  EXPECT_THROW(strings::split("a").row_splits(), ValueError);
  EXPECT_THROW(strings::split("a").values(), ValueError);
}

TEST(Strings, SplitGivesRaggedRowsForAVector) {
  const auto parts = [](const Tensor& texts) -> std::pair<Tensor, Tensor> {
    const MaybeRagged rows = strings::split(texts);
    return {rows.values(), rows.row_splits()};
  };
  const Tensor texts = constant({"a b", "", "c", ""});
  for (const auto& [values, splits] : {parts(texts), function(parts)(texts)}) {
    EXPECT_THAT(Texts(values), ElementsAre("a", "b", "c"));
    EXPECT_THAT(splits.to_vector<int64_t>(), ElementsAre(0, 2, 2, 3, 3));
  }
  EXPECT_THAT(parts(zeros({0}, string)).second.to_vector<int64_t>(), ElementsAre(0));
  EXPECT_THROW(Texts(strings::split(texts)), ValueError);
  EXPECT_EQ(strings::split(reshape(texts, {2, 2})).shape(), (TensorShape{2, 2, none}));
}

}  // namespace
}  // namespace tracefn

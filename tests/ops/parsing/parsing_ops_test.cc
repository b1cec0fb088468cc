#include "tracefn/ops/parsing/parsing_ops.h"

#include <absl/strings/escaping.h>

#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using enum DType;
using Shapes = std::vector<Shape>;
using Types = std::vector<DType>;
using namespace std::string_literals;

// Of fewer than 128 bytes.
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

// A record with one feature. Records that are joined make one.
std::string Record(const std::string& key, const std::string& feature) {
  return Field(1, Field(1, Field(1, key) + Field(2, feature)));
}

std::string Ints64(const std::string& key, const std::string& varints) {
  return Record(key, Field(3, Field(1, varints)));
}

std::string Quoted(const std::string& bytes) { return "'" + absl::CEscape(bytes) + "'"; }

std::string Batch(const std::vector<std::string>& records) {
  std::string text = fmt::format("string({}) [", records.size());
  for (const std::string& record : records) text += Quoted(record) + " ";
  return text + "]";
}

// ParseExample with the one dense feature "n".
OpCase Dense(const std::vector<std::string>& records, const Shape& shape,
             const std::string& defaults, const Outcome& outcome) {
  return {
      "ParseExample",
      {Batch(records), "string(0) []", "string 'n'", defaults},
      outcome,
      {{"Nsparse", 0}, {"Ndense", 1}, {"sparse_types", Types{}}, {"dense_shapes", Shapes{shape}}}};
}

constexpr char kRequired[] = "int64(0) []";

TEST(ParseExample, DenseFeatures) {
  const std::string two = Ints64("n", "\1\2");
  const std::string minus_one = std::string(9, '\xff') + "\1";
  ExpectCases({
      Dense({two, "", Record("n", "")}, {2}, "int64 [8 9]", Gives({"int64 [[1 2] [8 9] [8 9]]"})),
      Dense({Ints64("n", minus_one) + Ints64("other", "\3")}, {}, kRequired, Gives({"int64 [-1]"})),
      Dense({two + Ints64("n", "\3")}, {1}, kRequired, Gives({"int64 [[3]]"})),
      Dense({Record("n", Field(3, "\x08\x05\x08\x06"))}, {2}, kRequired, Gives({"int64 [[5 6]]"})),
      Dense({Record("n", Field(2, Field(1, "\0\0\x80\x3f"s) + "\x0d\0\0\0\x40"s))}, {2},
            "float32(0) []", Gives({"float32 [[1 2]]"})),
      Dense({Field(9, "unknown") + two + "\x10\x01"}, {2}, kRequired, Gives({"int64 [[1 2]]"})),
      Dense({two + Record("n", "")}, {2}, kRequired, Gives({"int64 [[1 2]]"})),
      Dense({}, {2}, kRequired, Gives({"int64(0,2) []"})),
      Dense({two, ""}, {kUnknown}, "int64 7", Gives({"int64 [[1 2] [7 7]]"})),
      Dense({two, ""}, {kUnknown, 2}, "int64 7", Gives({"int64 [[[1 2]] [[7 7]]]"})),
      Dense({""}, {kUnknown, 0}, "int64 7", Gives({"int64(1,0,0) []"})),
  });
}

TEST(ParseExample, NamesWhatIsWrong) {
  const std::string two = Ints64("n", "\1\2");
  ExpectCases({
      Dense({two, ""}, {2}, kRequired,
            Fails("Index: 1. Feature: n (data type: int64) is required")),
      Dense({two}, {1}, kRequired, Fails("Values size: 2 but output shape: [1]")),
      Dense({two}, {2}, "string(0) []", Fails("Data type: int64 but expected type: string")),
      Dense({two}, {kUnknown, 3}, "int64 0", Fails("not a multiple")),
      Dense({two}, {kUnknown}, kRequired, Fails("one element to pad with")),
      Dense({two}, {2, kUnknown}, "int64 0", Fails("only its first dimension")),
      Dense({two}, {2}, "int64 [1]", Fails("dense_defaults[0] has shape [1]")),
      Dense({two}, {2}, "int32 [1 2]", Fails("not int32")),
      Dense({"plain text"}, {2}, kRequired, Fails("Could not parse example input 0")),
      Dense({Ints64("n", "\x80")}, {1}, kRequired, Fails("Can't parse serialized Example")),
  });
  OpCase named = Dense({""}, {}, kRequired, Fails("Name: first, Key: n"));
  named.inputs[1] = "string ['first']";
  OpCase miscounted = Dense({two}, {2}, kRequired, Fails("dense_shapes has 0"));
  miscounted.attrs.Set("dense_shapes", Shapes{});
  ExpectCases({named, miscounted});
}

TEST(ParseExample, TakesListsOfDifferentLengths) {
  ExpectCases({{"ParseExample",
                {Batch({"", Ints64("a", "\1\2")}), "string(0) []", "string 'a'"},
                Gives({"int64 [[1 0] [1 1]]", "int64 [1 2]", "int64 [2 2]"}),
                {{"Nsparse", 1},
                 {"Ndense", 0},
                 {"sparse_types", Types{kInt64}},
                 {"dense_shapes", Shapes{}}}}});
}

// The sparse feature "s", the dense "n" and the ragged "r".
struct AllKinds {
  std::string record =
      Record("s", Field(1, Field(1, "x") + Field(1, ""))) + Ints64("n", "\4") + Ints64("r", "\5\6");
  Attrs attrs = {{"num_sparse", 1},
                 {"sparse_types", Types{kString}},
                 {"dense_shapes", Shapes(1)},
                 {"ragged_value_types", Types{kInt64}},
                 {"ragged_split_types", Types{kInt32}}};

  static std::vector<std::string> Inputs(const std::string& serialized) {
    return {serialized, "string(0) []", "string ['s']", "string ['n']", "string ['r']", "int64 0"};
  }
};

TEST(ParseExampleV2, GivesEveryKind) {
  const AllKinds all;
  std::vector<std::string> extra_key = AllKinds::Inputs(Batch({""}));
  extra_key[4] = "string ['r' 'q']";
  ExpectCases({
      {"ParseExampleV2", AllKinds::Inputs(Batch({"", all.record + Record("r", "")})),
       Gives({"int64 [[1 0] [1 1]]", "string ['x' '']", "int64 [2 2]", "int64 [0 4]", "int64 [5 6]",
              "int32 [0 0 2]"}),
       all.attrs},
      {"ParseExampleV2", AllKinds::Inputs("string " + Quoted(all.record)),
       Gives({"int64 [[0] [1]]", "string ['x' '']", "int64 [2]", "int64 4", "int64 [5 6]",
              "int32(0) []"}),
       all.attrs},
      {"ParseExampleV2", AllKinds::Inputs("string [['']]"), Fails("a scalar or a vector"),
       all.attrs},
      {"ParseExampleV2", extra_key, Fails("2 ragged keys"), all.attrs},
  });
}

TEST(ParseExampleV2, ADamagedRecordGivesValuesOrAnError) {
  const AllKinds all;
  Arrays inputs;
  for (const std::string& text : AllKinds::Inputs("string ''")) inputs.push_back(Parse(text));
  int refused = 0;
  for (size_t at = 0; at < all.record.size(); ++at) {
    for (const char byte : "\x01\x08\x0d\x12\x7f\xff") {
      std::string damaged = all.record;
      damaged[at] = byte;
      inputs[0] = MakeScalar(byte == 0 ? all.record.substr(0, at) : damaged);
      const absl::Status status = RunEager(kParseExampleV2, all.attrs, inputs).status();
      EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
      refused += status.ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, std::ssize(all.record));
}

TEST(ParseSingleExample, HasItsKeysAsAttributes) {
  AllKinds all;
  all.attrs.Set("sparse_keys", std::vector{"s"s});
  all.attrs.Set("dense_keys", std::vector{"r"s});
  all.attrs.Set("dense_shapes", Shapes{Shape{kUnknown}});
  ExpectCases({{"ParseSingleExample",
                {"string " + Quoted(all.record), "int64 0"},
                Gives({"int64 [[0] [1]]", "string ['x' '']", "int64 [2]", "int64 [5 6]"}),
                all.attrs}});
}

}  // namespace
}  // namespace tracefn::internal

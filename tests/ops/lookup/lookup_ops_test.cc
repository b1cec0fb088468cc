#include "tracefn/ops/lookup/lookup_ops.h"

#include <map>
#include <random>
#include <thread>

#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/state/environment.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using enum DType;

class OneFile final : public ModelFiles {
 public:
  explicit OneFile(std::string text) : text_(std::move(text)) {}

  absl::StatusOr<uint64_t> Size(std::string_view path) const override {
    if (path != "words.txt") return NotFound("no file {}", path);
    return text_.size();
  }
  absl::Status ReadAt(std::string_view, uint64_t offset,
                      std::span<std::byte> bytes) const override {
    text_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return absl::OkStatus();
  }

 private:
  std::string text_;
};

// Calls ops on one table.
class TestTable {
 public:
  TestTable(const OpDef& op, DType keys, DType values, const Shape& value_shape = {})
      : types_({{"Tkeys", keys}, {"Tvalues", values}}),
        handle_(
            RunEager(op,
                     {{"key_dtype", keys}, {"value_dtype", values}, {"value_shape", value_shape}},
                     {})
                ->front()) {}

  absl::StatusOr<Arrays> Call(const OpDef& op,
                              const std::vector<std::string>& operands = {}) const {
    Arrays inputs = {handle_};
    for (const std::string& operand : operands) inputs.push_back(Parse(operand));
    return RunEager(op, types_, inputs);
  }
  absl::Status Do(const OpDef& op, const std::vector<std::string>& operands) const {
    return Call(op, operands).status();
  }
  testing::AssertionResult Finds(const std::string& keys, const std::string& defaults,
                                 std::string_view expected) const {
    const absl::StatusOr<Arrays> found = Call(kLookupTableFindV2, {keys, defaults});
    if (!found.ok()) return testing::AssertionFailure() << found.status();
    return Matches(found->front(), Parse(expected));
  }
  int64_t size() const { return Call(kLookupTableSizeV2)->front().elements<int64_t>()[0]; }

  absl::Status Load(const std::string& text, const Attrs& attrs) const {
    NodeState state(std::make_shared<Environment>(std::make_shared<OneFile>(text)));
    const Array inputs[] = {handle_, Parse("string 'words.txt'")};
    return RunEager(kInitializeTableFromTextFileV2, attrs, inputs, {.state = &state}).status();
  }
  const Array& handle() const { return handle_; }

 private:
  Attrs types_;
  Array handle_;
};

TEST(HashTable, IsFilledOnce) {
  const TestTable table(kHashTableV2, kString, kInt32);
  EXPECT_TRUE(
      FailsWith(table.Do(kLookupTableFindV2, {"string 'a'", "int32 0"}), "not initialized"));
  EXPECT_TRUE(FailsWith(table.Do(kInitializeTableV2, {"string ['a' 'a']", "int32 [1 2]"}),
                        "Key a has 1 and trying to add value 2"));
  EXPECT_EQ(table.size(), 0);
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(table.Do(kLookupTableImportV2, {"string ['a' 'b' 'a']", "int32 [1 2 1]"}).ok());
  }
  EXPECT_EQ(table.size(), 2);
  EXPECT_TRUE(table.Finds("string [['b' '' 'a']]", "int32 -1", "int32 [[2 -1 1]]"));
  EXPECT_TRUE(FailsWith(table.Do(kInitializeTableV2, {"string ['c']", "int32 [1]"}), "already"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableInsertV2, {"string 'c'", "int32 1"}), "constant"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableRemoveV2, {"string 'a'"}), "constant"));
}

TEST(MutableHashTable, HoldsTensorsAndChecksTheirShapes) {
  const TestTable table(kMutableHashTableOfTensorsV2, kInt32, kString, {2});
  ASSERT_TRUE(table.Do(kLookupTableInsertV2, {"int32 [5]", "string [['a' 'b']]"}).ok());
  EXPECT_TRUE(table.Finds("int32 [1 5]", "string ['x' 'y']", "string [['x' 'y'] ['a' 'b']]"));
  EXPECT_TRUE(
      table.Finds("int32 [5 1]", "string [['w' 'x'] ['y' 'z']]", "string [['a' 'b'] ['y' 'z']]"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableFindV2, {"int32 5", "string ''"}), "default value"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableFindV2, {"int64 5", "string ''"}), "Key must be"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableInsertV2, {"int32 5", "bool true"}), "Value must be"));
  EXPECT_TRUE(FailsWith(table.Do(kLookupTableInsertV2, {"int32 [5]", "string ['a']"}), "[1,2]"));
  ASSERT_TRUE(table.Do(kLookupTableImportV2, {"int32(0) []", "string(0,2) []"}).ok());
  EXPECT_EQ(table.size(), 0);
}

TEST(MutableHashTable, AgreesWithAMap) {
  const TestTable table(kMutableHashTableV2, kInt64, kInt64);
  std::map<int64_t, int64_t> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 400; ++step) {
    const auto key = static_cast<int64_t>(random() % 40);
    const std::string keys = fmt::format("int64 {}", key);
    if (random() % 3 == 0) {
      ASSERT_TRUE(table.Do(kLookupTableRemoveV2, {keys}).ok());
      expected.erase(key);
    } else {
      ASSERT_TRUE(table.Do(kLookupTableInsertV2, {keys, fmt::format("int64 {}", step)}).ok());
      expected[key] = step;
    }
    const Arrays entries = *table.Call(kLookupTableExportV2);
    std::map<int64_t, int64_t> held;
    for (int64_t i = 0; i < entries[0].size(); ++i) {
      held[entries[0].elements<int64_t>()[i]] = entries[1].elements<int64_t>()[i];
    }
    ASSERT_EQ(held, expected) << step;
    ASSERT_EQ(table.size(), std::ssize(expected));
  }
}

TEST(Tables, ServeManyThreads) {
  const TestTable constant(kHashTableV2, kInt32, kInt32);
  const TestTable changing(kMutableHashTableV2, kInt32, kInt32);
  const auto work = [&](int first) {
    for (int i = first; i < first + 200; ++i) {
      const std::string number = fmt::format("int32 {}", i);
      EXPECT_TRUE(constant.Do(kLookupTableImportV2, {"int32 [1]", "int32 [2]"}).ok());
      EXPECT_TRUE(constant.Finds("int32 1", "int32 0", "int32 2"));
      EXPECT_TRUE(changing.Do(kLookupTableInsertV2, {number, number}).ok());
      EXPECT_TRUE(changing.Finds(number, "int32 -1", number));
    }
  };
  std::thread other(work, 200);
  work(0);
  other.join();
  EXPECT_EQ(changing.size(), 400);
}

TEST(Tables, AreFilledAndReadInOneGraph) {
  GraphBuilder builder;
  const std::string table =
      builder.Op("HashTableV2", {}, {{"key_dtype", kInt64}, {"value_dtype", kString}});
  const std::string fill = builder.Op(
      "LookupTableImportV2",
      {table, builder.Constant(Parse("int64 [7]")), builder.Constant(Parse("string ['a']"))});
  const std::string found =
      builder.Op("LookupTableFindV2", {table, builder.Input(Parse("int64 [0 7]"), {kUnknown}),
                                       builder.Constant(Parse("string '?'")), "^" + fill});
  const absl::StatusOr<std::vector<Array>> results = builder.Run({found});
  ASSERT_TRUE(results.ok()) << results.status();
  EXPECT_TRUE(Matches(results->front(), Parse("string ['?' 'a']")));
}

TEST(Tables, RefuseAnotherResource) {
  const Array other = MakeHandle(kResource, std::make_shared<Object>());
  EXPECT_TRUE(FailsWith(RunEager(kLookupTableSizeV2, {}, {&other, 1}).status(), "not a lookup"));
}

TEST(TextFile, GivesWordsTheirLineNumbers) {
  const TestTable table(kHashTableV2, kString, kInt64);
  const Attrs attrs = {{"key_index", -2}, {"value_index", -1}, {"offset", 10}, {"vocab_size", 3}};
  ASSERT_TRUE(table.Load("\xef\xbb\xbfx\r\nb c\r\nd\ne\n\n", attrs).ok());
  EXPECT_TRUE(table.Finds(R"(string ['x' '\357\273\277x' 'b c' 'd' 'e'])", "int64 0",
                          "int64 [0 10 11 12 0]"));
  EXPECT_TRUE(table.Load("", attrs).ok());
}

TEST(TextFile, ReadsColumns) {
  const TestTable table(kHashTableV2, kInt64, kFloat32);
  const Attrs attrs = {{"key_index", 0}, {"value_index", 2}, {"delimiter", ","}};
  ASSERT_TRUE(table.Load("\xef\xbb\xbf+1,,0.5\n2,b, 3,x", attrs).ok());
  EXPECT_TRUE(table.Finds("int64 [1 2]", "float32 0", "float32 [0.5 3]"));
}

TEST(TextFile, NamesWhatIsWrong) {
  const TestTable table(kHashTableV2, kString, kInt32);
  Attrs attrs = {{"key_index", 0}, {"value_index", 1}};
  EXPECT_TRUE(FailsWith(table.Load("a\t1\n\nb\t2", attrs), "words.txt: line 2 is empty"));
  EXPECT_TRUE(FailsWith(table.Load("a\t1\nb", attrs), "line 2 (b) has no column 1"));
  EXPECT_TRUE(FailsWith(table.Load("a\tx", attrs), "x in line 1 is not a valid int32"));
  EXPECT_TRUE(FailsWith(table.Load("", attrs), "no line"));
  EXPECT_TRUE(FailsWith(table.Load("a", {{"key_index", 0}, {"value_index", -1}}), "are int64"));
  EXPECT_TRUE(FailsWith(table.Load("a", {{"key_index", -3}, {"value_index", 0}}), "at least -2"));
  const Array inputs[] = {table.handle(), Parse("string 'words.txt'")};
  EXPECT_TRUE(FailsWith(RunEager(kInitializeTableFromTextFileV2, attrs, inputs).status(),
                        "only a SavedModel"));
  attrs.Set("vocab_size", 2);
  EXPECT_TRUE(FailsWith(table.Load("a\t1\n", attrs), "vocab_size is 2, but there are 1"));
}

}  // namespace
}  // namespace tracefn::internal

#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// An input is an array as for Parse, or "$2" or "$2:1" for an output of an earlier step.
struct Step {
  std::string op;
  std::vector<std::string> inputs;
  Attrs attrs = {};
};

// The outcome is that of the last step, whose outputs count from `first_output`.
struct Case {
  std::vector<Step> steps;
  Outcome outcome;
  int first_output = 0;
};

void ExpectCase(const Case& c, bool with_constants) {
  GraphBuilder graph;
  std::vector<std::string> nodes;
  for (const Step& step : c.steps) {
    std::vector<std::string> inputs;
    for (const std::string& input : step.inputs) {
      inputs.push_back(input[0] == '$'  ? nodes[input[1] - '0'] + input.substr(2)
                       : with_constants ? graph.Constant(Parse(input))
                                        : graph.Input(Parse(input), Shape::UnknownRank()));
    }
    nodes.push_back(graph.Op(step.op, inputs, step.attrs));
  }
  std::vector<std::string> fetches;
  for (size_t i = 0; i < c.outcome.outputs.size(); ++i) {
    fetches.push_back(fmt::format("{}:{}", nodes.back(), c.first_output + i));
  }
  if (fetches.empty()) fetches.push_back("^" + nodes.back());
  for (const auto& results : {graph.Interpret(fetches), graph.Run(fetches)}) {
    if (!c.outcome.error.empty()) {
      EXPECT_TRUE(FailsWith(results.status(), c.outcome.error));
      continue;
    }
    ASSERT_TRUE(results.ok()) << results.status();
    for (size_t i = 0; i < fetches.size(); ++i) {
      EXPECT_TRUE(Matches((*results)[i], Parse(c.outcome.outputs[i])));
    }
  }
}

void ExpectAll(const std::vector<Case>& cases) {
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(fmt::format("case {}, which ends in {}", i, cases[i].steps.back().op));
    for (const bool with_constants : {false, true}) ExpectCase(cases[i], with_constants);
  }
}

constexpr char kAnyShape[] = "int32 -1";
constexpr char kRows[] = "int32 [[1, 2], [3, 4], [5, 6]]";

Attrs Of(DType dtype = DType::kInt32) { return {{"element_dtype", dtype}, {"dtype", dtype}}; }
Attrs With(std::string_view name, AttrValue value) {
  Attrs attrs = Of();
  attrs.Set(name, std::move(value));
  return attrs;
}

Step Reserve(const char* shape, const char* size) {
  return {"TensorListReserve", {shape, size}, Of()};
}
Step FromRows() { return {"TensorListFromTensor", {kRows, "int64 [-1]"}}; }
Step Set(const char* list, const char* index, const char* item) {
  return {"TensorListSetItem", {list, index, item}};
}
Step Get(const char* list, const char* index, const char* shape = kAnyShape) {
  return {"TensorListGetItem", {list, index, shape}, Of()};
}
Step Stack(const char* list, const char* shape = kAnyShape) {
  return {"TensorListStack", {list, shape}, Of()};
}

TEST(TensorList, GetsAndSetsItems) {
  ExpectAll({
      {{FromRows(), Get("$0", "int32 2")}, Gives({"int32 [5, 6]"})},
      {{FromRows(), Get("$0", "int32 3")}, Fails("element 3 in a list with 3 elements")},
      {{FromRows(), Get("$0", "int32 -1")}, Fails("element -1 in a list")},
      {{FromRows(), Get("$0", "int32 0", "int32 [3]")}, Fails("incompatible")},
      {{FromRows(), Get("$0", "int32 0", "int32 4")}, Fails("must be -1")},
      {{FromRows(), {"TensorListGetItem", {"$0", "int32 0", kAnyShape}, Of(DType::kBool)}},
       Fails("items of bool, but they are int32")},
      {{FromRows(), Set("$0", "int32 1", "int32 [9]"), Get("$1", "int32 1")}, Gives({"int32 [9]"})},
      {{FromRows(), Set("$0", "int32 1", "int32 9")}, Fails("shape [] is incompatible")},
      {{FromRows(), Set("$0", "int32 3", "int32 [9]")}, Fails("modify element 3")},
      {{FromRows(),
        Set("$0", "int32 0", "int32 [9, 9]"),
        Stack("$1"),
        Stack("$0"),
        {"Sub", {"$2", "$3"}}},
       Gives({"int32 [[8, 7], [0, 0], [0, 0]]"})},
      {{Reserve("int32(0) []", "int32 0"),
        {"TensorListSetItem",
         {"$0", "int32 2", "int32 7"},
         With("resize_if_index_out_of_bounds", true)},
        Stack("$1")},
       Gives({"int32 [0, 0, 7]"})},
      {{Reserve("int32 [-1, 1]", "int32 2"), Get("$0", "int32 1", "int32 [2, -1]")},
       Gives({"int32 [[0], [0]]"})},
      {{Reserve(kAnyShape, "int32 2"), Set("$0", "int32 0", "int32 [1]"), Get("$1", "int32 1")},
       Gives({"int32 [0]"})},
      {{Reserve(kAnyShape, "int32 2"), Get("$0", "int32 1")}, Fails("not fully defined")},
      {{Reserve(kAnyShape, "int32 -2")}, Fails("at least 0, but is -2")},
      {{{"TensorListFromTensor", {"int32 1", kAnyShape}}}, Fails("at least rank 1")},
      {{{"OptionalNone", {}}, Get("$0", "int32 0")}, Fails("not a list")},
  });
}

TEST(TensorList, StacksGathersAndConcatenates) {
  const Step split = {"TensorListSplit", {kRows, "int32 [-1, 2]", "int64 [1, 0, 2]"}};
  const auto concat = [](const char* list, const char* leading_dims) -> Step {
    return {"TensorListConcatV2", {list, kAnyShape, leading_dims}, Of()};
  };
  ExpectAll({
      {{FromRows(), Stack("$0")}, Gives({kRows})},
      {{Reserve("int32 [3]", "int32 0"), Stack("$0")}, Gives({"int32(0,3) []"})},
      {{Reserve("int32 [-1]", "int32 0"), Stack("$0")}, Fails("not fully defined")},
      {{split, Stack("$0")}, Fails("incompatible shapes: [1,2] vs. [0,2]")},
      {{FromRows(), {"TensorListStack", {"$0", kAnyShape}, With("num_elements", 2)}},
       Fails("a list with 2 elements but got a list with 3")},
      {{{"TensorListReserve", {kAnyShape, "int32 2"}, Of(DType::kString)},
        Set("$0", "int32 1", "string 'b'"),
        {"TensorListStack", {"$1", kAnyShape}, Of(DType::kString)}},
       Gives({"string ['', 'b']"})},
      {{FromRows(), {"TensorListGather", {"$0", "int32 [2, 0, 2]", kAnyShape}, Of()}},
       Gives({"int32 [[5, 6], [1, 2], [5, 6]]"})},
      {{FromRows(), {"TensorListGather", {"$0", "int32 [7]", kAnyShape}, Of()}},
       Fails("element 7")},
      {{split, concat("$0", "int64(0) []")}, Gives({kRows, "int64 [1, 0, 2]"})},
      {{split, {"TensorListConcat", {"$0"}, Of()}}, Gives({kRows, "int64 [1, 0, 2]"})},
      {{Reserve("int32 [-1]", "int32 2"), Set("$0", "int32 0", "int32 [4]"),
        concat("$1", "int64 [1, 2]")},
       Gives({"int32 [4, 0, 0]", "int64 [1, 2]"})},
      {{Reserve(kAnyShape, "int32 2"), Set("$0", "int32 0", "int32 [4]"),
        concat("$1", "int64(0) []")},
       Gives({"int32 [4, 0]", "int64 [1, 1]"})},
      {{Reserve("int32 [1]", "int32 2"), concat("$0", "int64 [2]")},
       Gives({"int32 [0, 0, 0]", "int64 [2, 1]"})},
      {{Reserve("int32 [-1]", "int32 2"), Set("$0", "int32 1", "int32 [4]"),
        concat("$1", "int64(0) []")},
       Gives({"int32 [0, 4]", "int64 [1, 1]"})},
      {{split, {"TensorListConcatV2", {"$0", "int32 [1, 2]", "int64(0) []"}, Of()}},
       Fails("item 1 has shape [0,2]")},
      {{Reserve("int32 [-1]", "int32 1"), concat("$0", "int64(0) []")}, Fails("item 0 is not set")},
      {{Reserve("int32(0) []", "int32 1"), concat("$0", "int64 [1]")}, Fails("at least vectors")},
      {{{"TensorListSplit", {kRows, kAnyShape, "int64 [1, 1]"}}}, Fails("sum to 2")},
      {{{"TensorListSplit", {kRows, kAnyShape, "int64 [4, -1]"}}}, Fails("negative")},
  });
}

TEST(TensorList, TakesNoTimeOverItemsThatAreNotSet) {
  const Step vast = Reserve(kAnyShape, "int32 2147483647");
  const Step last = Set("$0", "int32 2147483646", "int32(0,2) []");
  ExpectAll({
      {{vast, last, Get("$1", "int32 5")}, Gives({"int32(0,2) []"})},
      {{vast, last, {"TensorListStack", {"$1", kAnyShape}, Of()}, {"Shape", {"$2"}}},
       Gives({"int32 [2147483647, 0, 2]"})},
      {{vast, {"TensorListConcat", {"$0"}, Of()}}, Fails("not fully defined")},
  });
}

TEST(TensorList, GrowsAndShrinks) {
  const Step empty = {"EmptyTensorList", {kAnyShape, "int32 1"}, Of()};
  const auto scatter = [](const char* indices, const char* size) -> Step {
    return {"TensorListScatterV2", {"int32 [7, 8]", indices, kAnyShape, size}};
  };
  const auto pop = [](const char* list) -> Step {
    return {"TensorListPopBack", {list, kAnyShape}, Of()};
  };
  const Step push = {"TensorListPushBack", {"$0", "int32 [7, 8]"}};
  const Step shape = {"TensorListElementShape", {"$0"}, {{"shape_type", DType::kInt64}}};
  ExpectAll({
      {{empty, push, pop("$1")}, Gives({"int32 [7, 8]"}), 1},
      {{empty, push, {"TensorListPushBack", {"$1", "int32 1"}}}, Fails("full list")},
      {{empty, pop("$0")}, Fails("empty list")},
      {{FromRows(), push, pop("$1"), pop("$2"), Stack("$3")}, Gives({"int32 [[1, 2], [3, 4]]"})},
      {{FromRows(), push, {"TensorListLength", {"$1"}}}, Gives({"int32 4"})},
      {{FromRows(),
        {"TensorListResize", {"$0", "int32 1"}},
        {"TensorListResize", {"$1", "int32 2"}},
        Stack("$2")},
       Gives({"int32 [[1, 2], [0, 0]]"})},
      {{scatter("int32 [2, 0]", "int32 -1"), Stack("$0")}, Gives({"int32 [8, 0, 7]"})},
      {{scatter("int32 [1, 0]", "int32 3"), Stack("$0")}, Gives({"int32 [8, 7, 0]"})},
      {{scatter("int32 [3, 0]", "int32 3")}, Fails("element 3")},
      {{scatter("int32 [0]", "int32 3")}, Fails("1 indices for the 2 rows")},
      {{{"TensorListScatter", {"int32 [7]", "int32 [1]", kAnyShape}},
        {"TensorListScatterIntoExistingList", {"$0", "int32 [4, 5]", "int32 [3, 0]"}},
        Stack("$1")},
       Gives({"int32 [5, 7, 0, 4]"})},
      {{empty, shape}, Gives({"int64 -1"})},
      {{Reserve("int32 [-1, 3]", "int32 1"), shape}, Gives({"int64 [-1, 3]"})},
  });
}

TEST(TensorArray, Cases) {
  const Step array = {"TensorArrayV3", {"int32 3"}, Of()};
  const Step growing = {"TensorArrayV3", {"int32 0"}, With("dynamic_size", true)};
  const Step write = {"TensorArrayWriteV3", {"$0", "int32 1", "int32 [7]", "$0:1"}};
  const Step write_other = {"TensorArrayWriteV3", {"$0", "int32 0", "int32 [7, 8]", "$1"}};
  const Step scatter = {"TensorArrayScatterV3", {"$0", "int32 [2, 1, 0]", kRows, "$0:1"}};
  const Step read = {"TensorArrayReadV3", {"$0", "int32 0", "$1"}, Of()};
  ExpectAll({
      {{array, scatter, read}, Gives({"int32 [5, 6]"})},
      {{array, write, read}, Gives({"int32 [0]"})},
      {{array, scatter, write_other}, Fails("index 0 because it has already been written")},
      {{{"TensorArrayV3", {"int32 1"}, Of()}, write}, Fails("element 1")},
      {{{"TensorArrayV3", {"int32 -1"}, Of()}}, Fails("at least 0")},
      {{{"TensorArrayV3", {"int32 2"}, With("identical_element_shapes", true)}, write, write_other},
       Fails("shape [2] is incompatible with the element shape [1]")},
      {{growing, write, {"TensorArraySizeV3", {"$0", "$1"}}}, Gives({"int32 2"})},
      {{growing, scatter, {"TensorArrayGatherV3", {"$0", "int32 [0, 2]", "$1"}, Of()}},
       Gives({"int32 [[5, 6], [1, 2]]"})},
      {{growing, write, write_other, {"TensorArrayConcatV3", {"$0", "$2"}, Of()}},
       Gives({"int32 [7, 8, 7]", "int64 [2, 1]"})},
      {{growing, {"TensorArraySplitV3", {"$0", kRows, "int64 [2, 1]", "$0:1"}}, read},
       Gives({"int32 [[1, 2], [3, 4]]"})},
      {{array, {"TensorArraySplitV3", {"$0", kRows, "int64 [3]", "$0:1"}}}, Fails("1 lengths")},
  });
}

TEST(TensorArray, IsNewInEachRunAndGoneOnceClosed) {
  GraphBuilder graph;
  const std::string one = graph.Constant(Parse("int32 1"));
  const std::string array = graph.Op("TensorArrayV3", {one}, With("dynamic_size", true));
  const std::string flow = graph.Op("TensorArrayWriteV3", {array, one, one, array + ":1"});
  const Program program(graph.Import({graph.Op("TensorArraySizeV3", {array, flow})}).value(), {});
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(Matches(CallProgram(program, {}).value()[0], Parse("int32 2")));
  }
  const std::string close = graph.Op("TensorArrayCloseV3", {array, "^" + flow});
  const std::string late = graph.Op("TensorArraySizeV3", {array, flow, "^" + close});
  EXPECT_TRUE(FailsWith(graph.Run({late}).status(), "already been closed"));
}

TEST(Optional, Cases) {
  const Step some = {"OptionalFromValue", {"int32 [1, 2]", "string 'a'"}};
  const Step none = {"OptionalNone", {}};
  const auto get = [](std::vector<DType> dtypes, std::vector<Shape> shapes) -> Step {
    return {"OptionalGetValue",
            {"$0"},
            {{"output_types", std::move(dtypes)}, {"output_shapes", std::move(shapes)}}};
  };
  const std::vector dtypes = {DType::kInt32, DType::kString};
  ExpectAll({
      {{some, {"OptionalHasValue", {"$0"}}}, Gives({"bool true"})},
      {{none, {"OptionalHasValue", {"$0"}}}, Gives({"bool false"})},
      {{some, get(dtypes, {{kUnknown}, Shape()})}, Gives({"int32 [1, 2]", "string 'a'"})},
      {{some, get(dtypes, {Shape{3}, Shape()})},
       Fails("int32 of shape [2], not int32 of shape [3]")},
      {{some, get({DType::kInt32}, {Shape{2}})}, Fails("2 components, not 1")},
      {{none, get({DType::kInt32}, {Shape{2}})}, Fails("does not have a value")},
      {{{"FakeParam", {}, With("shape", Shape{2})}}, Gives({"int32 [0, 0]"})},
      {{{"FakeParam", {}, With("shape", Shape{kUnknown, 2})}}, Gives({"int32(0,2) []"})},
  });
}

}  // namespace
}  // namespace tracefn::internal

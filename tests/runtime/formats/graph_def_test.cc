#include "tracefn/runtime/formats/graph_def.h"

#include <absl/strings/str_replace.h>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/encoded_attr.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<SourceGraph> Load(std::string_view text) {
  proto::GraphDef graph_def;
  RETURN_IF_ERROR(ParseGraphDef(text, graph_def));
  return ToSourceGraph(std::move(graph_def));
}

AttrValue LoadAttr(const std::string& value) {
  return *Load("node { attr { key: 'a' value { " + value + " } } }")->nodes[0].attrs.Find("a");
}

// What a needed node gets.
absl::StatusOr<AttrValue> Needed(const AttrValue& value) {
  const auto* encoded = std::get_if<EncodedAttr>(&value);
  return encoded != nullptr ? DecodeAttr(*encoded) : value;
}

std::string Tensor(std::string_view dtype, const Ints& dims, std::string_view values) {
  std::string shape;
  for (int64_t dim : dims) shape += fmt::format("dim {{ size: {} }} ", dim);
  return fmt::format("tensor {{ dtype: {} tensor_shape {{ {}}} {} }}", dtype, shape, values);
}

std::string TextOf(const SourceGraph& source) {
  proto::GraphDef graph_def;
  ToProto(source, graph_def);
  return GraphDefText(graph_def);
}

SourceGraph WithAttr(AttrValue value) {
  return {.nodes = {{.name = "n", .op = "Op", .attrs = {{"a", std::move(value)}}}}, .library = {}};
}

TEST(GraphDef, ReadsEveryEncodingOfConstants) {
  const std::pair<std::string, const char*> cases[] = {
      {Tensor("DT_FLOAT", {}, "float_val: 2"), "float32 2"},
      {Tensor("DT_FLOAT", {4}, "float_val: [1, 2]"), "float32 [1 2 2 2]"},
      {Tensor("DT_DOUBLE", {2}, ""), "float64 [0 0]"},
      {Tensor("DT_FLOAT", {0, 3}, "float_val: 0"), "float32(0,3) []"},
      {Tensor("DT_INT16", {2}, R"(tensor_content: '\1\0\376\377')"), "int16 [1 -2]"},
      {Tensor("DT_INT8", {2}, "int_val: [-1, 3]"), "int8 [-1 3]"},
      {Tensor("DT_UINT16", {}, "int_val: 65535"), "uint16 65535"},
      {Tensor("DT_INT64", {}, "int64_val: 9007199254740993"), "int64 9007199254740993"},
      {Tensor("DT_UINT32", {}, "uint32_val: 4000000000"), "uint32 4000000000"},
      {Tensor("DT_UINT64", {}, "uint64_val: 7"), "uint64 7"},
      {Tensor("DT_HALF", {}, "half_val: 15360"), "float16 1"},
      {Tensor("DT_BFLOAT16", {}, "half_val: 16256"), "bfloat16 1"},
      {Tensor("DT_COMPLEX64", {2}, "scomplex_val: [3, 0]"), "complex64 [3 3]"},
      {Tensor("DT_COMPLEX128", {2}, "dcomplex_val: [3, 0, 4, 0]"), "complex128 [3 4]"},
      {Tensor("DT_BOOL", {2}, "bool_val: [false, true]"), "bool [false true]"},
      {Tensor("DT_BOOL", {2}, R"(tensor_content: '\0\7')"), "bool [false true]"},
      {Tensor("DT_STRING", {3}, "string_val: ['a', 'b']"), "string [a b b]"},
      {Tensor("DT_STRING", {2}, R"(tensor_content: '\1\2abc')"), "string [a bc]"},
  };
  for (const auto& [tensor, expected] : cases) {
    EXPECT_TRUE(Identical(std::get<Array>(LoadAttr(tensor)), Parse(expected))) << tensor;
  }
}

TEST(GraphDef, AShortConstantExpandsOnlyWhenNeeded) {
  const AttrValue value = LoadAttr(Tensor("DT_INT32", {1000}, "int_val: 7"));
  EXPECT_EQ(DescribeTensor(std::get<EncodedAttr>(value)).shape, Shape({1000}));
  const Array array = std::get<Array>(*Needed(value));
  EXPECT_EQ(std::ranges::count(array.elements<int32_t>(), 7), 1000);
}

TEST(GraphDef, DamageFailsOnlyWhenNeeded) {
  const std::pair<std::string, const char*> cases[] = {
      {Tensor("DT_FLOAT", {2}, "tensor_content: 'abcd'"), "needs 8 bytes"},
      {Tensor("DT_FLOAT", {}, "tensor_content: 'abcdefgh'"), "needs 4 bytes"},
      {Tensor("DT_FLOAT", {1}, "float_val: [1, 2]"), "lists 2 values"},
      {Tensor("DT_STRING", {2}, R"(tensor_content: '\1\7abc')"), "not a string tensor"},
      {Tensor("DT_FLOAT", {-1}, ""), "fully defined"},
      {Tensor("DT_FLOAT", {-5}, ""), "-5"},
      {Tensor("DT_FLOAT", {1LL << 40, 1LL << 40}, ""), "too many elements"},
      {Tensor("DT_FLOAT", {1LL << 50}, "float_val: 1"), "memory"},
      {Tensor("DT_STRING", {1 << 26}, "string_val: '" + std::string(1 << 20, 'x') + "'"), "memory"},
      {Tensor("DT_VARIANT", {}, ""), "variant"},
      {Tensor("DT_INVALID", {}, ""), "no valid dtype"},
      {"shape { dim { size: -2 } }", "-2"},
      {"list { b: true }", "bools"},
      {"list { i: 1 f: 2 }", "mixes"},
      {"placeholder: 'T'", "'T'"},
      {"", "missing"},
  };
  for (const auto& [value, message] : cases) {
    EXPECT_TRUE(FailsWith(Needed(LoadAttr(value)).status(), message)) << value.substr(0, 100);
  }
}

TEST(GraphDef, ReferenceDTypesBecomePlain) {
  EXPECT_EQ(std::get<DType>(LoadAttr("type: DT_FLOAT_REF")), DType::kFloat32);
  // 257 would wrap to float32.
  EXPECT_EQ(std::get<DType>(LoadAttr("type: 257")), DType::kInvalid);
}

TEST(GraphDef, AnOldPlaceholdersEmptyShapeIsOfUnknownRank) {
  const auto shape = [](const std::string& versions) {
    return *Load("node { op: 'Placeholder' attr { key: 'shape' value { shape {} } } } " + versions)
                ->nodes[0]
                .attrs.Find<Shape>("shape");
  };
  EXPECT_EQ(shape(""), Shape::UnknownRank());
  EXPECT_EQ(shape("versions { producer: 21 }"), Shape::UnknownRank());
  EXPECT_EQ(shape("versions { producer: 22 }"), Shape());
}

TEST(GraphDef, EveryKindOfAttributeSurvives) {
  const AttrValue values[] = {int64_t{-3},
                              0.1F,
                              false,
                              std::string("\xff"),
                              DType::kUInt64,
                              Shape({kUnknown, 0, 2}),
                              Shape::UnknownRank(),
                              Shape(),
                              FunctionName{"f"},
                              Ints{},
                              Ints{1, 2},
                              std::vector<float>{0.5},
                              std::vector<std::string>{"a"},
                              std::vector<DType>{DType::kBool},
                              std::vector<Shape>{{1}, Shape::UnknownRank()},
                              std::vector<FunctionName>{{"f"}, {"g"}},
                              Parse("float32 -0"),
                              Parse("float16 [1 2]"),
                              Parse("bfloat16 3"),
                              Parse("int8 -3"),
                              Parse("bool [true false]"),
                              Parse("string ['a' '']"),
                              Parse("int64(2,0) []"),
                              MakeScalar(std::complex<double>(1, 2)),
                              LoadAttr("list { b: true }")};
  for (const AttrValue& value : values) {
    const SourceGraph source = WithAttr(value);
    EXPECT_TRUE(Load(TextOf(source))->nodes[0].attrs == source.nodes[0].attrs) << TextOf(source);
  }
}

TEST(GraphDef, ConstantsAreEncodedAsTensorFlowDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {"float32 2", "float_val: 2\n"},
      {"float32 [[2]]", "float_val: 2\n"},
      {"int32 [1 1]", R"(tensor_content: "\001\000\000\000\001\000\000\000")"},
      {"bool [true true]", "bool_val: true"},
      {"string [a b]", "string_val: \"b\""},
  };
  for (const auto& [array, field] : cases) {
    EXPECT_NE(TextOf(WithAttr(Parse(array))).find(field), std::string::npos) << array;
  }
}

TEST(GraphDef, TextHasSortedAttributesAndOneFieldALine) {
  const Attrs attrs = {
      {"shape", Shape({kUnknown, 0})}, {"_name", std::string("x")}, {"T", Shape()}};
  EXPECT_EQ(TextOf({.nodes = {{"x", "Op", {"^y"}, attrs}}, .library = {}}), R"(node {
  name: "x"
  op: "Op"
  input: "^y"
  attr {
    key: "T"
    value {
      shape {
      }
    }
  }
  attr {
    key: "_name"
    value {
      s: "x"
    }
  }
  attr {
    key: "shape"
    value {
      shape {
        dim {
          size: -1
        }
        dim {
        }
      }
    }
  }
}
versions {
  producer: 1286
}
)");
}

constexpr std::string_view kFunction = R"(function {
  signature {
    name: 'f' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_INT32 }
    is_stateful: true control_output: 'print'
  }
  node_def { name: 'print' op: 'PrintV2' input: 'x' }
  ret { key: 'y' value: 'cast:y:0' }
  control_ret { key: 'print' value: 'print' }
})";

TEST(GraphDef, FunctionsSurvive) {
  const std::string text = fmt::format("library {{ {} }} versions {{ producer: 9 }}", kFunction);
  const SourceGraph source = *Load(text);
  const SourceFunction& function = *source.library.at("f");
  EXPECT_EQ(function.arguments.at(0).dtype, DType::kFloat32);
  EXPECT_EQ(function.results.at(0).tensor, "cast:y:0");
  EXPECT_EQ(function.effects, std::vector<std::string>{"print"});

  proto::GraphDef graph_def;
  ASSERT_TRUE(ParseGraphDef(text, graph_def).ok());
  EXPECT_EQ(TextOf(source), GraphDefText(graph_def));
}

TEST(GraphDef, OnlyEqualFunctionsMayShareAName) {
  EXPECT_EQ(Load(fmt::format("library {{ {0} {0} }}", kFunction))->library.size(), 1);
  const std::string other = absl::StrReplaceAll(ToAbsl(kFunction), {{"PrintV2", "Print"}});
  EXPECT_TRUE(FailsWith(Load(fmt::format("library {{ {} {} }}", kFunction, other)).status(),
                        "two different functions named 'f'"));
}

}  // namespace
}  // namespace tracefn::internal

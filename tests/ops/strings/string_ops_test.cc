// The expected values are TensorFlow 2.19's.
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using enum DType;

TEST(AsString, Cases) {
  ExpectCases({
      {"AsString", {"float32 [1.5 nan -0.0]"}, Gives({"string ['1.500000' 'nan' '-0.000000']"})},
      {"AsString", {"int64 -9223372036854775808"}, Gives({"string '-9223372036854775808'"})},
      {"AsString", {"uint64 18446744073709551615"}, Gives({"string '18446744073709551615'"})},
      {"AsString", {"int8 [1 -2]"}, Gives({"string ['001' '-02']"}), {{"width", 3}, {"fill", "0"}}},
      {"AsString", {"float64 1e-7"}, Gives({"string '1e-07'"}), {{"shortest", true}}},
      {"AsString",
       {"float16 250"},
       Gives({"string '2.5e+02'"}),
       {{"scientific", true}, {"precision", 1}}},
      {"AsString", {"bool [true false]"}, Gives({"string ['true' 'false']"}), {{"width", 7}}},
      {"AsString", {"string 'ab'"}, Gives({"string 'ab  '"}), {{"width", 4}, {"fill", "-"}}},
      {"AsString", {"int32 1"}, Fails("precision not supported"), {{"precision", 2}}},
      {"AsString", {"int32 1"}, Fails("fill 'n' is not one of"), {{"fill", "n"}}},
      {"AsString", {"int32 1"}, Fails("must be at most"), {{"width", int64_t{1} << 40}}},
  });
  ExpectOp("AsString", {{"precision", 1}}, {MakeScalar(std::complex<float>(1, -2))},
           {Parse("string '(1.0,-2.0)'")});
}

TEST(StringToNumber, Cases) {
  ExpectCases({
      {"StringToNumber",
       {"string [' 1 ' '.5' '0x1F' '1e50' 'NaN']"},
       Gives({"float32 [1 0.5 31 inf nan]"})},
      {"StringToNumber", {"string ['+7' '010']"}, Gives({"int64 [7 10]"}), {{"out_type", kInt64}}},
      {"StringToNumber", {"string ['1' '1f' '']"}, Fails("convert string: 1f")},
      {"StringToNumber", {R"(string '\377')"}, Fails(R"(string: \xff)")},
      {"StringToNumber", {"string '2147483648'"}, Fails("2147483648"), {{"out_type", kInt32}}},
  });
}

TEST(HashBuckets, AreTensorFlows) {
  const Attr all = {"num_buckets", INT64_MAX};
  const std::string texts = "string ['' 'a' 'abcdefghijk']";
  ExpectCases({
      {"StringToHashBucket",
       {texts},
       Gives({"int64 [105434511174508092 2996632905371535868 165494240574850573]"}),
       {all}},
      {"StringToHashBucketFast",
       {texts},
       Gives({"int64 [1936946117179621456 3694432073954588132 2119837359311335017]"}),
       {all}},
      {"StringToHashBucketStrong",
       {texts},
       Gives({"int64 [1583518726171341606 3067518542778738979 1336645039747288721]"}),
       {all, {"key", Ints{1, -2}}}},
      {"StringToHashBucketFast", {texts}, Fails("at least 1"), {{"num_buckets", 0}}},
      {"StringToHashBucketStrong", {texts}, Fails("2 elements"), {all, {"key", Ints{1}}}},
  });
}

TEST(DecodeRaw, Cases) {
  const Attr int16 = {"out_type", kInt16};
  ExpectCases({
      {"DecodeRaw", {R"(string ['\1\2' '\3\0'])"}, Gives({"int16 [[513] [3]]"}), {int16}},
      {"DecodeRaw",
       {R"(string '\1\2')"},
       Gives({"int16 [258]"}),
       {int16, {"little_endian", false}}},
      {"DecodeRaw", {R"(string '\0\2')"}, Gives({"bool [false true]"}), {{"out_type", kBool}}},
      {"DecodeRaw", {"string(0) []"}, Gives({"int16(0,0) []"}), {int16}},
      {"DecodeRaw", {"string ['ab' 'c']"}, Fails("element 1 has size 1"), {int16}},
      {"DecodeRaw", {"string 'abc'"}, Fails("not a multiple of 2"), {int16}},
  });
}

TEST(Base64, Cases) {
  ExpectCases({
      {"EncodeBase64", {R"(string ['a' '\373\377\277'])"}, Gives({"string ['YQ' '-_-_']"})},
      {"EncodeBase64", {"string ['a' '']"}, Gives({"string ['YQ==' '']"}), {{"pad", true}}},
      {"DecodeBase64", {"string ['YQ' 'YQ==' 'YWI=' '']"}, Gives({"string ['a' 'a' 'ab' '']"})},
      {"DecodeBase64", {"string 'YQ='"}, Fails("'=' at offset 2")},
      {"DecodeBase64", {"string '+/+/'"}, Fails("'+' at offset 0")},
      {"DecodeBase64", {"string 'Y'"}, Fails("1 modulo 4")},
  });
}

TEST(Regex, Cases) {
  const std::string texts = "string ['a1b22' '']";
  ExpectCases({
      {"StaticRegexReplace",
       {texts},
       Gives({"string ['a<1>b<22>' '']"}),
       {{"pattern", "([0-9]+)"}, {"rewrite", "<\\1>"}}},
      {"RegexReplace",
       {texts, "string '[0-9]'", "string ''"},
       Gives({"string ['ab22' '']"}),
       {{"replace_global", false}}},
      {"StaticRegexFullMatch",
       {"string ['é' 'ab']"},
       Gives({"bool [true false]"}),
       {{"pattern", "."}}},
      {"RegexFullMatch", {texts, "string 'a.*'"}, Gives({"bool [true false]"})},
      {"RegexFullMatch", {texts, "string '('"}, Fails("Invalid pattern: (")},
      {"RegexFullMatch", {texts, "string(0) []"}, Fails("pattern must have rank 0")},
  });
}

TEST(Join, Cases) {
  const std::string square = "string [['a' 'b'] ['c' 'd']]";
  ExpectCases({
      {"StringJoin",
       {"string 'x'", "string ['a' 'b']"},
       Gives({"string ['x-a' 'x-b']"}),
       {{"separator", "-"}}},
      {"StringJoin", {"string 'x'", "string 'y'"}, Gives({"string 'xy'"})},
      {"StringJoin", {"string ['x']", "string ['a' 'b']"}, Fails("[1] vs. [2]")},
      {"ReduceJoin", {square, "int32 [0 1]"}, Gives({"string 'acbd'"})},
      {"ReduceJoin", {square, "int32 [1 0]"}, Gives({"string 'abcd'"})},
      {"ReduceJoin",
       {square, "int32 -2"},
       Gives({"string [['a c' 'b d']]"}),
       {{"keep_dims", true}, {"separator", " "}}},
      {"ReduceJoin", {square, "int32(0) []"}, Gives({square})},
      {"ReduceJoin", {"string(2,0) []", "int32 1"}, Gives({"string ['' '']"})},
      {"ReduceJoin", {square, "int32 [0 -2]"}, Fails("Duplicate reduction dimension 0")},
      {"ReduceJoin", {square, "int32 2"}, Fails("reduction dimension")},
  });
}

TEST(StringNGrams, Cases) {
  const auto attrs = [](const Ints& widths, int pad_width, bool preserve) {
    return Attrs{{"separator", "|"},       {"ngram_widths", widths},
                 {"left_pad", "L"},        {"right_pad", "R"},
                 {"pad_width", pad_width}, {"preserve_short_sequences", preserve}};
  };
  const std::string tokens = "string ['a' 'b' 'c']";
  const std::string splits = "int64 [0 1 1 3]";
  ExpectCases({
      {"StringNGrams",
       {tokens, splits},
       Gives({"string ['a' 'b' 'c' 'b|c']", "int64 [0 1 1 4]"}),
       attrs({1, 2}, 0, false)},
      {"StringNGrams",
       {tokens, "int32 [0 0 3]"},
       Gives({"string ['L|R' 'L|a' 'a|b' 'b|c' 'c|R']", "int32 [0 1 5]"}),
       attrs({2}, -1, false)},
      {"StringNGrams",
       {tokens, splits},
       Gives({"string ['L|a|R' 'L|b|c|R']", "int64 [0 1 1 2]"}),
       attrs({5}, 1, true)},
      {"StringNGrams",
       {"string(0) []", "int64 [0 0]"},
       Gives({"string(0) []", "int64 [0 0]"}),
       attrs({2}, -1, true)},
      {"StringNGrams",
       {tokens, "int64 [0 2 1 3]"},
       Fails("data_splits[2] = 1 follows 2"),
       attrs({2}, 0, false)},
      {"StringNGrams", {tokens, "int64 [0 4]"}, Fails("ends with 4"), attrs({2}, 0, false)},
      {"StringNGrams", {tokens, "int64 [-1 3]"}, Fails("must be 0"), attrs({2}, 0, false)},
      {"StringNGrams", {tokens, splits}, Fails("must be positive"), attrs({0}, 0, false)},
      {"StringNGrams", {tokens, splits}, Fails("the most is"), attrs({1 << 30}, -1, false)},
  });
}

TEST(Pieces, Cases) {
  const Attr characters = {"unit", "UTF8_CHAR"};
  ExpectCases({
      {"StringLength", {"string ['aé' '']"}, Gives({"int32 [3 0]"})},
      {"StringLength", {"string ['aé' '']"}, Gives({"int32 [2 0]"}), {characters}},
      {"StringLength", {"string ''"}, Fails("'BYTE', 'UTF8_CHAR'"), {{"unit", "WORD"}}},
      {"StringStrip", {R"(string ['\t a b\r\n' ' '])"}, Gives({"string ['a b' '']"})},
      {"Substr",
       {"string 'abc'", "int32 [0 -2 3]", "int32 [1 -1 1]"},
       Gives({"string ['a' 'bc' '']"})},
      {"Substr",
       {"string [['ab'] ['cd']]", "int64 [1 0]", "int64 [9 1]"},
       Gives({"string [['b' 'a'] ['d' 'c']]"})},
      {"Substr",
       {"string 'aéc'", "int32 [1 -2 3]", "int32 [1 9 1]"},
       Gives({"string ['é' 'éc' '']"}),
       {characters}},
      {"Substr", {"string 'abc'", "int64 -9223372036854775808", "int64 1"}, Fails("out of range")},
      {"Substr", {"string 'aéc'", "int32 4", "int32 1"}, Fails("pos 4 out of range"), {characters}},
      {"Substr", {"string 'abc'", "int32 [0 1]", "int32 1"}, Fails("same shape")},
  });
}

TEST(Split, Cases) {
  const std::string pair = "int64 [[0 0] [0 1]]";
  ExpectCases({
      {"StringSplit",
       {"string [',a;b' '']", "string ',;'"},
       Gives({pair, "string ['a' 'b']", "int64 [2 2]"})},
      {"StringSplit",
       {"string ['a,' '']", "string ','"},
       Gives({pair, "string ['a' '']", "int64 [2 2]"}),
       {{"skip_empty", false}}},
      {"StringSplit",
       {"string ['a ']", "string ''"},
       Gives({pair, "string ['a' ' ']", "int64 [1 2]"})},
      {"StringSplitV2",
       {"string [' a  b ' ' ']", "string ''"},
       Gives({pair, "string ['a' 'b']", "int64 [2 2]"})},
      {"StringSplitV2",
       {"string [' a  b c ']", "string ''"},
       Gives({pair, "string ['a' 'b c ']", "int64 [1 2]"}),
       {{"maxsplit", 1}}},
      {"StringSplitV2",
       {"string ['a<>' '']", "string '<>'"},
       Gives({"int64 [[0 0] [0 1] [1 0]]", "string ['a' '' '']", "int64 [2 2]"})},
      {"StringSplitV2",
       {"string(0) []", "string ','"},
       Gives({"int64(0,2) []", "string(0) []", "int64 [0 0]"})},
      {"StringSplitV2", {"string 'a'", "string ','"}, Fails("input must have rank 1")},
  });
}

TEST(LetterCase, Cases) {
  const Attr utf8 = {"encoding", "utf-8"};
  ExpectCases({
      {"StringLower", {"string 'ÀB'"}, Gives({"string 'Àb'"})},
      {"StringUpper", {"string 'àb'"}, Gives({"string 'àB'"})},
      {"StringLower",
       {"string ['ΑΣ ΑΣΑ Σ Α.Σ' 'İẞ' 'AB']"},
       Gives({"string ['ας ασα σ α.ς' 'i̇ß' 'ab']"}),
       {utf8}},
      {"StringUpper",
       {R"(string ['ß ﬁ ᾳ ẞ İ' 'a\377'])"},
       Gives({R"(string ['SS FI ΑΙ ẞ İ' 'A\357\277\275'])"}),
       {utf8}},
      {"StringLower", {"string 'A'"}, Fails("encoding 'latin-1'"), {{"encoding", "latin-1"}}},
  });
}

TEST(UnicodeDecode, Cases) {
  const Attr utf8 = {"input_encoding", "UTF-8"};
  const std::string damaged = R"(string ['a\345\235b\355\240\1'])";
  ExpectCases({
      {"UnicodeDecode",
       {"string [['aé'] [''] ['😀']]"},
       Gives({"int32 [0 2 2 3]", "int32 [97 233 128512]"}),
       {utf8, {"Tsplits", kInt32}}},
      {"UnicodeDecodeWithOffsets",
       {damaged},
       Gives({"int64 [0 6]", "int32 [97 63 98 63 63 1]", "int64 [0 1 3 4 5 6]"}),
       {utf8, {"replacement_char", 63}}},
      {"UnicodeDecode",
       {damaged},
       Gives({"int64 [0 2]", "int32 [97 98]"}),
       {utf8, {"errors", "ignore"}, {"replace_control_characters", true}}},
      {"UnicodeDecode", {damaged}, Fails("byte 1 is not UTF-8"), {utf8, {"errors", "strict"}}},
      {"UnicodeDecode",
       {damaged},
       Fails("'Shift_JIS' is not supported"),
       {{"input_encoding", "Shift_JIS"}}},
  });
}

TEST(UnicodeEncode, Cases) {
  const Attr utf8 = {"output_encoding", "UTF-8"};
  const std::vector<std::string> invalid = {"int32 [97 -1 55296 65534]", "int64 [0 4]"};
  ExpectCases({
      {"UnicodeEncode",
       {"int32 [233 128512]", "int32 [0 0 2]"},
       Gives({"string ['' 'é😀']"}),
       {utf8}},
      {"UnicodeEncode",
       {"int32 [97 128512]", "int64 [0 2]"},
       Gives({R"(string ['\0a\330=\336\0'])"}),
       {{"output_encoding", "UTF-16-BE"}}},
      {"UnicodeEncode",
       {"int32 [97]", "int64 [0 1]"},
       Gives({R"(string ['\0\0\0a'])"}),
       {{"output_encoding", "UTF-32-BE"}}},
      {"UnicodeEncode", invalid, Gives({"string ['a###']"}), {utf8, {"replacement_char", 35}}},
      {"UnicodeEncode",
       invalid,
       Gives({R"(string ['a\357\277\275\357\277\276'])"}),
       {utf8, {"errors", "ignore"}}},
      {"UnicodeEncode", invalid, Fails("input_values[1] = -1"), {utf8, {"errors", "strict"}}},
      {"UnicodeEncode", {"int32 [97]", "int64 [0 2]"}, Fails("ends with 2"), {utf8}},
  });
}

}  // namespace
}  // namespace tracefn::internal

#include "tracefn/runtime/formats/npy.h"

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using namespace std::string_literals;

std::string File(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string Header(std::string_view descr, std::string_view shape, const char* fortran = "False") {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran,
                     shape);
}

void ExpectArray(const std::string& file, const Array& expected) {
  const absl::StatusOr<Array> array = ParseNpy(file);
  ASSERT_TRUE(array.ok()) << array.status();
  EXPECT_TRUE(Matches(*array, expected));
}

TEST(Npy, WritesWhatNumPyDoes) {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(*NpyBytes(Parse("int16 [1 -2]")),
            File(header + std::string(60, ' ') + '\n', "\x01\0\xfe\xff"s));
}

TEST(Npy, EveryDTypeSurvives) {
  for (std::string dtype : {"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32",
                            "uint64", "float16", "float32", "float64", "complex64", "complex128"}) {
    for (const char* values : {" 1", " [[1 0 1] [0 0 1]]", "(0,3) []"}) {
      const Array array = Parse(dtype + values);
      ExpectArray(*NpyBytes(array), array);
    }
  }
  const Array strings = Parse(R"(string [['' 'a\0b'] ['longest' '\xff']])");
  ExpectArray(*NpyBytes(strings), strings);
  ExpectArray(*NpyBytes(Parse("bfloat16 [1.5]")), Parse("float32 [1.5]"));
}

TEST(Npy, ReadsEveryVersion) {
  for (char version : {1, 2, 3}) {
    ExpectArray(File(Header("|u1", "(2,)"), "\x01\x02", version), Parse("uint8 [1 2]"));
  }
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  ExpectArray(File(R"({"shape":( 1L, 2L ),"fortran_order" : False,"descr":"u1"})", "\x01\x02"),
              Parse("uint8 [[1 2]]"));
}

TEST(Npy, ReadsBigEndian) {
  ExpectArray(File(Header(">i2", "(2,)"), "\x01\0\xff\xfe"s), Parse("int16 [256 -2]"));
  ExpectArray(File(Header(">c8", "()"), "\x3f\x80\0\0\x40\0\0\0"s),
              MakeScalar(std::complex<float>(1, 2)));
}

TEST(Npy, ReadsFortranOrder) {
  ExpectArray(File(Header("|u1", "(2, 3, 2)", "True"), "\0\1\2\3\4\5\6\7\10\11\12\13"s),
              Parse("uint8 [[[0 6] [2 8] [4 10]] [[1 7] [3 9] [5 11]]]"));
  ExpectArray(File(Header("|S1", "(2, 2)", "True"), "abcd"), Parse("string [[a c] [b d]]"));
}

TEST(Npy, UnicodeBecomesUtf8) {
  ExpectArray(File(Header("<U2", "(2,)"), "\xe9\0\0\0\0\0\0\0\x47\x57\0\0\0\xf6\x01\0"s),
              Parse("string ['é' '均😀']"));
  ExpectArray(File(Header(">U1", "()"), "\0\0\0a"s), Parse("string 'a'"));
}

TEST(Npy, AnyNonZeroByteIsTrue) {
  EXPECT_TRUE(Identical(*ParseNpy(File(Header("|b1", "(2,)"), "\0\x7f"s)), Parse("bool [0 1]")));
}

TEST(Npy, ErrorsNameTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"a,b\n1,2\n", "not a NumPy .npy"},
      {"PK\x03\x04...x.npy", ".npz"},
      {File(Header("<f4", "()"), "1234", 9), "version 9.0"},
      {File("{'descr': '<f4', 'shape': ()}", "1234"), "no 'fortran_order'"},
      {File(Header("<f4", "()", "0"), "1234"), "not True or False"},
      {File(Header("<f3", "()"), "123"), "'<f3'"},
      {File(Header("|O", "()"), ""), "pickled"},
      {File("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", ""), "records"},
      {File(Header("<f4", "(-1,)"), ""), "bad shape: (-1,)"},
      {File(Header("<f4", "(4294967296, 4294967296)"), ""), "bad shape"},
      {File(Header("<f4", "(250000000000,)"), "1234"), "needs 1000000000000 bytes"},
      {File(Header("<f4", "(1,)"), "12345678"), "needs 4 bytes of data, and it has 8"},
      {File(Header("|S0", "(100000000,)"), ""), "no length"},
  };
  for (const auto& [file, message] : cases)
    EXPECT_TRUE(FailsWith(ParseNpy(file).status(), message));
}

TEST(Npy, EveryCutIsRefused) {
  const std::string file = File(Header("<f4", "(2,)"), "12345678", 2);
  for (size_t length = 1; length < file.size(); ++length) {
    EXPECT_TRUE(FailsWith(ParseNpy(file.substr(0, length)).status(), "truncated")) << length;
  }
}

}  // namespace
}  // namespace tracefn::internal

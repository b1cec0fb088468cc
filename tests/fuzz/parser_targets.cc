// The first byte of an input picks the parser or its options.
#include <snappy.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "tracefn/ops/lookup/text_file.h"
#include "tracefn/ops/parsing/parsing_ops.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/proto/checkpoint.pb.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/formats/checkpoint.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/json.h"
#include "tracefn/runtime/formats/literal.h"
#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/runtime/formats/npz.h"
#include "tracefn/runtime/formats/object_graph.h"
#include "tracefn/runtime/formats/ragged_text.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/fuzz/edge_values.h"
#include "tracefn/tests/fuzz/targets.h"

namespace tracefn::fuzz {
namespace {

using namespace internal;
using namespace std::string_literals;
using Seeds = std::vector<std::string>;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "It does not hold that %s.\n", what);
  std::abort();
}

int TakeByte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  return byte;
}

template <typename T, size_t N>
const T& TakeOneOf(std::string_view& input, const T (&choices)[N]) {
  return choices[TakeByte(input) % N];
}

// A part has its length in front, in two bytes.
std::string_view TakePart(std::string_view& input) {
  const int low = TakeByte(input);
  const std::string_view part = input.substr(0, low + 256 * TakeByte(input));
  input.remove_prefix(part.size());
  return part;
}

std::string Bytes(std::initializer_list<size_t> bytes) { return {bytes.begin(), bytes.end()}; }
std::string Part(const std::string& part) {
  return Bytes({part.size() % 256, part.size() / 256}) + part;
}

Array Literal(std::string_view text, DType dtype) { return ParseLiteral(text, dtype).value(); }

// What the command does with an array that it has read.
bool Use(const absl::StatusOr<Array>& array, DType wanted) {
  if (!array.ok()) return false;
  TensorText(*array);
  ConvertArray(*array, wanted).IgnoreError();
  const absl::StatusOr<std::string> written = NpyBytes(*array);
  if (!written.ok() || array->dtype() == DType::kBFloat16 || array->dtype() == DType::kString) {
    return true;
  }
  const absl::StatusOr<Array> again = ParseNpy(*written);
  Require(again.ok() && Identical(*again, *array), "an array is read as it was written");
  return true;
}

// .npy and .npz

bool RunNpy(std::string_view input) {
  const DType wanted = TakeOneOf(input, kDTypes);
  if (!LooksLikeNpz(input)) return Use(ParseNpy(input), wanted);
  const absl::StatusOr<NamedArrays> arrays = ParseNpz(input);
  if (!arrays.ok()) return false;
  for (const auto& [name, array] : *arrays) Use(array, wanted);
  return true;
}

Seeds NpySeeds() {
  Seeds seeds;
  for (const DType dtype : kDTypes) {
    const Array array =
        Literal(dtype == DType::kString ? "[['a', 'bc']]" : "[[1, 0, 1], [0, 1, 1]]", dtype);
    seeds.push_back('\0' + NpyBytes(array).value());
    seeds.push_back('\1' + NpzBytes({{"a", array}, {"b", MakeScalar(7)}}).value());
  }
  for (const std::string type : {">i2", "<U1", ">U2", ">c8", "|b1"}) {
    const std::string header =
        fmt::format("{{'descr': '{}', 'fortran_order': True, 'shape': (2, 1, 2), }}\n", type);
    const size_t size = (type[2] - '0') * (type[1] == 'U' ? 4 : 1);
    seeds.push_back("\2\x93NUMPY\2\0"s + Bytes({header.size(), 0, 0, 0}) + header +
                    std::string(4 * size, '\0'));
  }
  return seeds;
}

// Literals, and the other kinds of text

enum TextKind : uint8_t { kDense, kInferred, kRagged, kModelText, kVocabulary, kTextKinds };

bool RunRagged(std::string_view input, DType dtype) {
  const int ragged_rank = 1 + TakeByte(input) % 3;
  const auto parts = ParseRaggedLiteral(input, dtype, ragged_rank);
  if (parts.ok()) RaggedText(parts->front(), std::span(*parts).subspan(1));
  return parts.ok();
}

bool RunModelText(std::string_view input) {
  proto::SavedModel model;
  if (!ParseModel(input, model).ok()) return false;
  proto::SavedModel again;
  Require(ParseMessageJson(MessageJson(model), again).ok(), "our own JSON can be read");
  return true;
}

bool RunVocabulary(std::string_view input, DType value_dtype) {
  const TextLayout layout = {.key_column = TakeByte(input) % 5 - 2,
                             .value_column = TakeByte(input) % 5 - 2,
                             .lines = TakeByte(input) - 1,
                             .delimiter = static_cast<char>(TakeByte(input)),
                             .first_line_number = TakeOneOf(input, kEdgeIntegers)};
  const Table::Spec spec = {TakeOneOf(input, {DType::kString, DType::kInt64, DType::kInt32}),
                            value_dtype, Shape(), false};
  const absl::StatusOr<Table::Entries> entries = ParseEntries(input, layout, spec);
  return entries.ok() &&
         Table(spec)
             .Import(entries->keys.data(), entries->keys.size(), entries->values.data())
             .ok();
}

bool RunLiteral(std::string_view input) {
  const int kind = TakeByte(input) % kTextKinds;
  const DType dtype = TakeOneOf(input, kDTypes);
  if (kind == kRagged) return RunRagged(input, dtype);
  if (kind == kModelText) return RunModelText(input);
  if (kind == kVocabulary) return RunVocabulary(input, dtype);
  return Use(ParseLiteral(input, kind == kDense ? dtype : DType::kInvalid), dtype);
}

Seeds LiteralSeeds() {
  const auto start = [](TextKind kind, DType dtype) {
    return Bytes({kind, static_cast<size_t>(std::ranges::find(kDTypes, dtype) - kDTypes)});
  };
  Seeds seeds;
  for (const char* text : {"[[1, 2], [3, 4]]", "[1. 2.e-3 -inf nan]", "[True false]", "[[], []]",
                           "['a\\n', \"b\\x41\"]", "-9223372036854775808"}) {
    seeds.push_back(start(kInferred, DType::kFloat32) + text);
  }
  seeds.push_back(start(kDense, DType::kComplex64) + "[1, -3.5]");
  seeds.push_back(start(kRagged, DType::kInt32) + "\1[[[1], []], [[2, 3]]]");
  seeds.push_back(start(kVocabulary, DType::kInt64) + Bytes({0, 1, 0, '\t', 0, 0}) +
                  Fixture("saved_model_v1/vocabulary/assets/words.txt"));
  seeds.push_back(start(kVocabulary, DType::kFloat32) + Bytes({2, 3, 3, ',', 0, 1}) +
                  "1,0.5\r\n2,-3\n");

  const std::string text = Fixture("graph_def_v1/dense.pbtxt");
  proto::GraphDef graph;
  Require(ParseGraphDef(text, graph).ok(), "the fixture is a graph");
  std::string utf16 = "\xff\xfe";
  for (const char c : text.substr(0, text.find("\n}\n") + 3)) utf16 += {c, '\0'};
  for (const std::string& model : {text, MessageJson(graph), utf16}) {
    seeds.push_back(start(kModelText, DType::kFloat32) + model);
  }
  return seeds;
}

// Checkpoints

enum CheckpointKind : uint8_t { kWholeIndex, kDataBlock, kIndexBlock, kObjects, kModel, kKinds };
constexpr const char* kModels[] = {"vocabulary", "composites", "session", "module"};
constexpr size_t kFooterBytes = 48;

// Appends a block with its checksum, and returns its handle.
std::string AppendBlock(std::string_view block, char compression, std::string& file) {
  std::string handle;
  AppendVarint(file.size(), handle);
  AppendVarint(block.size(), handle);
  const std::string checked = std::string(block) + compression;
  file += checked;
  AppendFixed32(MaskCrc(ExtendCrc32c(0, checked)), file);
  return handle;
}

// The only data block of a small table.
std::string BlockOf(const TableEntries& entries) {
  const std::string file = TableFileBytes(entries);
  std::string_view footer = std::string_view(file).substr(file.size() - kFooterBytes);
  return file.substr(0, TakeVarint(footer).value() - 5);
}

std::string TableAround(std::string_view block, char compression, std::string index_block) {
  std::string file;
  const std::string handle = AppendBlock(block, compression, file);
  if (index_block.empty()) index_block = BlockOf({{"~", handle}});
  std::string footer = handle + AppendBlock(index_block, 0, file);
  footer.resize(kFooterBytes - 8);
  const std::string empty = TableFileBytes({});
  return file + footer + empty.substr(empty.size() - 8);
}

// In that of strings, their lengths count as words.
uint32_t ChecksumOf(const proto::BundleEntryProto& entry, std::string_view bytes) {
  uint32_t crc = 0;
  uint64_t strings = entry.dtype() == proto::DT_STRING;
  for (const auto& dim : entry.shape().dim()) strings *= dim.size();
  for (; strings > 0 && !bytes.empty(); --strings) {
    const std::optional<uint64_t> length = TakeVarint(bytes);
    if (!length) break;
    crc = ExtendCrc32c(crc, {reinterpret_cast<const char*>(&*length), 4});
  }
  return MaskCrc(ExtendCrc32c(crc, bytes));
}

std::string WithRightChecksums(const std::string& index, std::string_view shard) {
  absl::StatusOr<TableEntries> entries = ParseTableFile(index);
  if (!entries.ok()) return index;
  for (auto& [key, value] : *entries) {
    proto::BundleEntryProto entry;
    if (key.empty() || !entry.ParseFromString(value)) continue;
    if (static_cast<uint64_t>(entry.offset()) > shard.size()) continue;
    entry.set_crc32c(ChecksumOf(entry, shard.substr(entry.offset(), entry.size())));
    value = entry.SerializeAsString();
  }
  return TableFileBytes(*entries);
}

bool ReadTensors(std::string_view index, std::string_view shard, std::string_view slice) {
  const auto checkpoint = Checkpoint::Open(BorrowedFiles({{"c.index", index},
                                                          {"c.data-00000-of-00001", shard},
                                                          {"c.data-00000-of-00002", shard},
                                                          {"c.data-00001-of-00002", shard}}),
                                           "c");
  if (!checkpoint.ok()) return false;
  bool any = false;
  for (const std::string& key : checkpoint->keys()) {
    for (const std::string_view part : {std::string_view(), slice}) {
      const absl::StatusOr<Array> array = checkpoint->Read(key, part);
      if (!array.ok()) continue;
      any = true;
      const absl::StatusOr<TensorInfo> info = checkpoint->Describe(key, part);
      Require(info.ok() && info->dtype == array->dtype() && info->shape == array->shape(),
              "a tensor is as it was described");
    }
  }
  return any;
}

bool RunModel(std::string_view input) {
  const std::string folder = "fixtures/saved_model_v1/"s + TakeOneOf(input, kModels);
  static auto& contents = *new std::map<std::string, std::map<std::string, std::string>>;
  if (!contents.contains(folder)) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
      contents[folder][file.path().lexically_relative(folder)] = ReadFile(file.path()).value_or("");
    }
  }
  std::map<std::string, std::string_view> files(contents[folder].begin(), contents[folder].end());
  files["saved_model.pb"] = input;
  return RunSavedModel(files);
}

bool RunCheckpoint(std::string_view input) {
  const int kind = TakeByte(input) % kKinds;
  if (kind == kModel) return RunModel(input);
  if (kind == kObjects) {
    const absl::StatusOr<TrackedObjects> objects = ParseObjectGraph(input);
    if (!objects.ok()) return false;
    Require(ParseObjectGraph(ObjectGraphBytes(*objects)).ok(), "our own objects can be read");
    return true;
  }
  const std::string_view slice = TakePart(input);
  const std::string_view shard = TakePart(input);
  if (kind == kWholeIndex) return ReadTensors(input, shard, slice);
  const auto compression = static_cast<char>(TakeByte(input));
  const std::string index_block(kind == kIndexBlock ? TakePart(input) : "");
  return ReadTensors(WithRightChecksums(TableAround(input, compression, index_block), shard), shard,
                     slice);
}

Seeds CheckpointSeeds() {
  Seeds seeds;
  for (size_t i = 0; i < std::size(kModels); ++i) {
    const std::string folder = fmt::format("saved_model_v1/{}/", kModels[i]);
    seeds.push_back(Bytes({kModel, i}) + Fixture(folder + "saved_model.pb"));

    const std::string index = Fixture(folder + "variables/variables.index");
    const std::string start =
        Part("4 2 1,2:-") + Part(Fixture(folder + "variables/variables.data-00000-of-0000" +
                                         (kModels[i] == "session"s ? "2" : "1")));
    const std::string block = BlockOf(ParseTableFile(index).value());
    std::string compressed;
    snappy::Compress(block.data(), block.size(), &compressed);
    std::string unused;
    const std::string index_block = Part(BlockOf({{"~", AppendBlock(block, 0, unused)}}));
    seeds.push_back(fmt::format("{:c}{}{}", +kWholeIndex, start, index));
    seeds.push_back(fmt::format("{:c}{}{:c}{}", +kDataBlock, start, 0, block));
    seeds.push_back(fmt::format("{:c}{}{:c}{}", +kDataBlock, start, 1, compressed));
    seeds.push_back(fmt::format("{:c}{}{:c}{}{}", +kIndexBlock, start, 0, index_block, block));
  }
  seeds.push_back(
      Bytes({kObjects}) +
      ObjectGraphBytes({{.children = {{"w", 1}, {"self", 0}}},
                        {.attributes = {{kVariableValue, "w", CheckpointKeyOf("w")}}}}));
  return seeds;
}

// tf.Example

// The keys are a, b and c. Each mode reads them in another layout, and rotates their dtypes.
bool RunExample(std::string_view input) {
  const int mode = TakeByte(input);
  std::vector<std::string> records;
  while (!input.empty() && records.size() < 8) records.emplace_back(TakePart(input));
  const bool is_lone = records.size() == 1 && (mode & 128) != 0;
  std::vector<DType> dtypes = {DType::kString, DType::kFloat32, DType::kInt64};
  std::ranges::rotate(dtypes, dtypes.begin() + (mode >> 2) % 3);

  const int layout = mode % 4;  // sparse, fixed, padded or ragged
  const bool is_dense = layout == 1 || layout == 2;
  const Array none(DType::kString, {0});
  const Array keys = Literal("['a', 'b', 'c']", DType::kString);
  std::vector<Array> inputs = {
      MakeArray<std::string>(is_lone ? Shape() : Shape{std::ssize(records)}, records), none,
      layout == 0 ? keys : none, is_dense ? keys : none, layout == 3 ? keys : none};
  for (const DType dtype : is_dense ? dtypes : std::vector<DType>()) {
    const std::string item = dtype == DType::kString ? "'x'" : "1";
    inputs.push_back(Literal(layout == 2 ? item : fmt::format("[{0}, {0}]", item), dtype));
  }
  const auto if_in = [&](int wanted) { return layout == wanted ? dtypes : std::vector<DType>(); };
  const Attrs attrs = {
      {"num_sparse", std::ssize(if_in(0))},
      {"sparse_types", if_in(0)},
      {"dense_shapes", std::vector(is_dense ? 3 : 0, layout == 2 ? Shape{kUnknown, 2} : Shape{2})},
      {"ragged_value_types", if_in(3)},
      {"ragged_split_types",
       std::vector(if_in(3).size(), (mode & 64) != 0 ? DType::kInt32 : DType::kInt64)}};
  return RunEager(kParseExampleV2, attrs, inputs).ok();
}

Seeds ExampleSeeds() {
  const auto record = [](const WireMessage& floats, const WireMessage& integers) {
    WireMessage features;
    features.AddEntry(1, "a", WireMessage().Add(1, WireMessage().Add(1, "one").Add(1, "two")));
    features.AddEntry(1, "b", WireMessage().Add(2, floats));
    features.AddEntry(1, "c", WireMessage().Add(3, integers));
    return Part(WireMessage().Add(1, features).bytes());
  };
  const WireMessage floats = WireMessage().Add(1, "\0\0\x80\x3f\0\0\0\x40"s);
  const std::string records = record(floats, WireMessage().Add(1, "\x05\x81\x01")) + Part("") +
                              record(floats, WireMessage().Add(1, -1).Add(1, 7));
  return {'\0' + records, '\1' + records, '\2' + records, '\3' + records};
}

// WAV

bool RunWav(std::string_view input) {
  const int64_t channels = TakeByte(input) % 8 - 1;
  const int64_t samples = TakeByte(input) - 1;
  const Array contents = MakeScalar(std::string(input));
  return RunEager(kDecodeWav, {{"desired_channels", channels}, {"desired_samples", samples}},
                  {&contents, 1})
      .ok();
}

Seeds WavSeeds() {
  Seeds seeds;
  for (const size_t channels : {1, 2}) {
    std::string file =
        "RIFF\0\0\0\0WAVELIST\1\0\0\0x\0fmt \x10\0\0\0"s + Bytes({1, 0, channels, 0});
    AppendFixed32(8000, file);
    AppendFixed32(16000 * channels, file);
    file += Bytes({2 * channels, 0, 16, 0}) + "data\x50\0\0\0"s + std::string(0x50, 'a');
    seeds.push_back(Bytes({0, 0}) + file);
    seeds.push_back(Bytes({4, 60}) + file);
  }
  return seeds;
}

}  // namespace

std::string Fixture(const std::string& path) { return ReadFile("fixtures/" + path).value(); }

constinit const Target kCheckpoint = {"checkpoint", RunCheckpoint, CheckpointSeeds};
constinit const Target kExample = {"example", RunExample, ExampleSeeds};
constinit const Target kLiteral = {"literal", RunLiteral, LiteralSeeds};
constinit const Target kNpy = {"npy", RunNpy, NpySeeds};
constinit const Target kWav = {"wav", RunWav, WavSeeds};

}  // namespace tracefn::fuzz

// Files as people save them, and the mistakes that they make, through the public API.
#include <absl/strings/str_replace.h>

#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

using namespace std::string_literals;
using internal::ModelCopy;

// y = a + b + n. It has a device, no defaults, an unknown field, and ops that `y` does not need.
constexpr char kGraph[] = R"(# a comment
node { name: 'a' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
       attr { key: 'shape' value { shape { dim { size: 2 } } } } }
node { name: 'b' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
node { name: 'n' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT8 } } }
node { name: 'real' op: 'Cast' input: 'n' device: '/job:worker/device:GPU:3' colour: 'red'
       attr { key: 'SrcT' value { type: DT_INT8 } } attr { key: 'DstT' value { type: DT_FLOAT } } }
node { name: 'y' op: 'AddN' input: ['a', 'b', 'real'] attr { key: 'N' value { i: 3 } }
       attr { key: 'T' value { type: DT_FLOAT } } }
node { name: 'first' op: 'AcmeFirst' input: 'y' }
node { name: 'second' op: 'AcmeSecond' input: 'first' }
)";
constexpr char kSignature[] = R"(signature_def { key: 'sum' value {
  inputs { key: 'left' value { name: 'a:0' } } inputs { key: 'right' value { name: 'b:0' } }
  inputs { key: 'steps' value { name: 'n:0' } } outputs { key: 'total' value { name: 'y:0' } } } }
)";
constexpr char kLfsPointer[] = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";

std::string MetaGraphText() {
  return fmt::format("meta_info_def {{ tags: 'odd' }}\ngraph_def {{\n{}}}\n{}", kGraph, kSignature);
}
std::string SavedModelText() { return "# by hand\nmeta_graphs {\n" + MetaGraphText() + "}\n"; }

// Of ASCII text.
std::string Utf16(std::string_view text, bool big_endian = false) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : text) bytes += big_endian ? std::string{0, c} : std::string{c, 0};
  return bytes;
}

std::string WithLineEnds(const std::string& text, const char* end) {
  return absl::StrReplaceAll(text, {{"\n", end}});
}

std::vector<float> Sum(const Model& model) {
  return Floats(model.prune({"a:0", "b", "n"}, {"y"})(
      {{"a:0", {1, 2}}, {"b", {10.0, 20.0}}, {"n", {int64_t{100}, int64_t{100}}}}));
}

TEST(OrdinaryFiles, EveryKindOfModelLoadsInEveryFormFromAPathAndFromMemory) {
  const ScratchFolder folder;
  for (const std::string& text : {std::string(kGraph), MetaGraphText(), SavedModelText(),
                                  fmt::format("{}graph_def {{\n{}}}", kSignature, kGraph)}) {
    for (const std::string& content :
         {text, WithLineEnds(text, "\r\n"), WithLineEnds(text, "\r"), "\xef\xbb\xbf" + text,
          Utf16(WithLineEnds(text, "\r\n")), Utf16(text, true), "\n \n" + text + "\n\n"}) {
      SCOPED_TRACE(content);
      EXPECT_THAT(Sum(load_from_buffer(content)), ElementsAre(111, 122));
      for (const char* name : {"my modèle (2)/模型.PB", "no_extension"}) {
        folder.Write(name, content);
        EXPECT_THAT(Sum(load(folder / name)), ElementsAre(111, 122));
      }
    }
  }
}

TEST(OrdinaryFiles, ALoneMetaGraphAndItsOnlySignatureNeedNoNames) {
  const ScratchFolder folder;
  const std::string text = SavedModelText();
  folder.Write("é x/saved_model.pbtxt", text);
  for (const Model& model :
       {load(folder / "é x"), load(folder / "é x/"), load(folder / "é x/saved_model.pbtxt"),
        load_from_buffers({{"saved_model.pbtxt", text}})}) {
    const std::vector<int> ones = {1, 1};
    EXPECT_THAT(Floats(model.signature()(ones, ones, ones)["total"]), ElementsAre(3, 3));
  }
}

std::vector<int64_t> IdsWithVocabulary(const std::string& words) {
  const ModelCopy copy("vocabulary");
  copy.Write("assets/words.txt", words);
  return load(copy.path()).signature()(constant({"a", "b c", "d"}))["ids"].to_vector<int64_t>();
}

TEST(OrdinaryFiles, VocabulariesAsPeopleSaveThem) {
  const std::pair<std::string, std::vector<int64_t>> cases[] = {
      {"a\nb c\nd", {0, 1, 2}},
      {"a\r\nb c\nd\r\n", {0, 1, 2}},
      {"a\rb c\rd\r", {0, 1, 2}},
      {"a\nb c\nd\n\n\r\n", {0, 1, 2}},
      {Utf16("a\r\nb c\r\nd\r\n"), {0, 1, 2}},
      {Utf16("a\nb c\nd", true), {0, 1, 2}},
      // These bytes belong to the words, as in TensorFlow.
      {"\xef\xbb\xbf"s + "a\nb c\nd\n", {-1, 1, 2}},
      {"\xff\xfe\na\nd\n", {1, -1, 2}},
      {"a \nb c\rx\nd\n", {-1, -1, 2}},
  };
  for (const auto& [words, ids] : cases) EXPECT_EQ(IdsWithVocabulary(words), ids) << words;
}

TEST(Mistakes, ABadVocabularyIsNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"a\n\nd\n", "assets/words.txt: line 2 is empty"},
      {"\n", "assets/words.txt: there is no line"},
      {kLfsPointer, "assets/words.txt: it is not a vocabulary: it looks like a Git LFS pointer"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT([&] { IdsWithVocabulary(row.first); }, Raises<InvalidArgumentError>(row.second));
  }
}

TEST(Mistakes, AFileThatIsNoModelIsNamedForWhatItIs) {
  const ScratchFolder folder;
  const std::pair<std::string, std::string> cases[] = {
      {"\x18\0\0\0TFL3"s, "TFLite"},
      {"\x08\x07\x3a\x08\x0a\x06\x22\x04Relu", "ONNX"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"PK\x03\x04..config.json", ".keras"},
      {"PK\x03\x04..x.npy", ".npz"},
      {"\x93NUMPY\x01", ".npy"},
      {ModelCopy("module").Read(internal::kIndexFile), "checkpoint"},
      {kLfsPointer, "Git LFS"},
      {"<!DOCTYPE html>", "web page"},
      {"", "empty"},
      {"node {\r\n  name: 'a'\r\n  op 'b' }", "line 3"},
      {"meta_graphs {\n  graph_def {", "line 2"},
  };
  for (const auto& row : cases) {
    folder.Write("saved_model.pb", row.first);
    const auto raises = Raises<InvalidArgumentError>(row.second);
    EXPECT_THAT([&] { load(folder / ""); },
                testing::AllOf(raises, Raises<Error>("saved_model.pb")));
    EXPECT_THAT([&] { load_from_buffer(row.first); }, raises);
    EXPECT_THAT([&] { load_from_buffers({{"saved_model.pb", row.first}}); }, raises);
  }
}

TEST(Mistakes, AWrongPathLeadsToTheRightOne) {
  const ScratchFolder folder;
  for (const char* file :
       {"frozen/graph.pb", "capitals/saved_model.PB", "served/1/saved_model.pb",
        "partial/fingerprint.pb", "run/step-1.index", "run/step-1.data-00000-of-00001",
        "old/model.ckpt.index", "old/model.ckpt.meta"}) {
    folder.Write(file, "?");
  }
  const std::pair<std::string, std::string> cases[] = {
      {"absent", "cannot open .*absent: No such file or directory"},
      {"frozen", "did you mean .*frozen/graph.pb\\?"},
      {"capitals", "did you mean .*saved_model.PB\\?"},
      {"served", "did you mean .*served/1\\?"},
      {"partial", "a folder with no saved_model.pb$"},
      {"run", "checkpoint holds weights but no graph$"},
      {"run/step-1", "checkpoint, which holds weights but no graph$"},
      {"run/step-1.data-00000-of-00001", "checkpoint, which holds weights but no graph$"},
      {"old/model.ckpt", "did you mean .*model.ckpt.meta\\?"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT([&] { load(folder / row.first); },
                testing::ThrowsMessage<OpError>(testing::ContainsRegex(row.second)));
  }
}

TEST(Mistakes, AWrongCallIsToldWhatWouldBeRight) {
  const Model model = load_from_buffer(SavedModelText());
  const ConcreteFunction sum = model.signature();
  const compat::v1::Session session(model);
  const Tensor two = Ones({2});
  const Tensor steps = ones({2}, int8);
  const std::pair<std::function<void()>, std::string> cases[] = {
      {[&] { model.signature("serve"); }, "no signature 'serve'; it has sum"},
      {[&] { model.prune({"A"}, {"y"}); }, "no node 'A' to feed. Its inputs are: a, b, n"},
      {[&] { model.prune({}, {"reel"}); }, "no node 'reel' to fetch.*Similar names: real"},
      {[&] { model.prune({"a", "b", "n"}, {"y:1"}); }, "'y' has no output 1: it has 1"},
      {[&] { model.prune({"b"}, {"y"}); }, "missing: a, n"},
      {[&] { model.prune({"y"}, {"second"}); }, "AcmeFirst .node first., AcmeSecond .node second"},
      {[&] { session.run({"y"}, {{"n", steps}}); }, "missing: a, b"},
      {[&] { sum({{"a", two}}); }, "no input 'a'; its inputs are 'left', 'right', 'steps'"},
      {[&] { sum({{"right", two}}); }, "missing its inputs 'left', 'steps'"},
      {[&] { sum(two); }, "takes 3 tensors .'left', 'right', 'steps'., but got 1"},
      {[&] { sum(two, two, steps)["y"]; }, "no output 'y'; the outputs are 'total'"},
      {[&] { sum(Ones({1, 3}), two, steps); }, "shape=.1, 3.*shape=.2,.*input 'left'"},
      {[&] { sum(two, two, two); }, "float32.*int8.*input 'steps'"},
      {[&] { sum(two, two, 300); }, "input 'steps' of sum: .*300"},
      {[&] { sum(two, two, 0.5); }, "input 'steps' of sum: .*int8"},
      {[&] { sum({{"left", {{1}, {2, 3}}}}); }, "input 'left' of sum: .*non-rectangular"},
      {[&] { Runner(sum).bind_input("a", two); }, "'a'; the inputs are 'left', 'right', 'steps'"},
      {[&] { Runner(sum).bind_input("left", Ones({3})); }, "shape=.3,.*shape=.2,.*input 'left'"},
      {[&] { Runner(sum).prepare(); }, "inputs 'left', 'right', 'steps' are not bound"},
  };
  for (const auto& [call, pattern] : cases) {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::ContainsRegex(pattern)));
  }
}

}  // namespace
}  // namespace tracefn::test

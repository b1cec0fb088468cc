#include "tracefn/runtime/formats/checkpoint.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tracefn/runtime/formats/crc32c.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tests/support/model_copy.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::Pair;

const std::string kValue = "/.ATTRIBUTES/VARIABLE_VALUE";

absl::StatusOr<Array> Read(const std::string& folder, const std::string& key,
                           const std::string& slice = "") {
  ASSIGN_OR_RETURN(auto files, FolderFiles(folder + "/saved_model.pb"));
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(files, "variables/variables"));
  return checkpoint.Read(key, slice);
}

TEST(Crc32c, MatchesTheCheckValueAndTheTables) {
  EXPECT_EQ(ExtendCrc32c(0, "123456789"), 0xe3069283);
  EXPECT_EQ(ExtendCrc32cByTable(0, "123456789"), 0xe3069283);
  const Array random = RandomArray(DType::kUInt8, {100}, 1, 0, 256);
  const std::string_view bytes(static_cast<const char*>(random.data()), random.bytes());
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    EXPECT_EQ(ExtendCrc32c(ExtendCrc32c(0, bytes.substr(0, cut)), bytes.substr(cut)),
              ExtendCrc32cByTable(0, bytes));
  }
}

std::string WithTrailer(std::string block, char compression) {
  block.push_back(compression);
  const uint32_t crc = MaskCrc(ExtendCrc32c(0, block));
  return block.append(reinterpret_cast<const char*>(&crc), sizeof(crc));
}

// A table of one data block, which is shorter than 100 bytes.
std::string TableOf(const std::string& block, char compression) {
  const std::string index = "\0\1\2z\0"s + static_cast<char>(block.size()) + "\0\0\0\0"s;
  std::string footer = {0, 0, static_cast<char>(block.size() + 5), static_cast<char>(index.size())};
  footer.resize(40);
  return WithTrailer(block, compression) + WithTrailer(index, 0) + footer +
         "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
}

TEST(TableFile, ReadsSharedPrefixesAndSnappy) {
  const std::string entries = "\0\2\1kxv\1\1\1yw"s;
  const auto expected = ElementsAre(Pair("kx", "v"), Pair("ky", "w"));
  EXPECT_THAT(*ParseTableFile(TableOf(entries + "\0\0\0\0"s, 0)), expected);
  // 23 bytes: a literal of 12, a copy of 7 from one byte back, and a literal of 4.
  const std::string compressed = "\x17\x2c"s + entries + "\0\x0d\x01\x0c\2\0\0\0"s;
  EXPECT_THAT(ParseTableFile(TableOf(compressed, 1)).value_or(TableEntries()), expected);
}

TEST(TableFile, NamesMalformedBlocks) {
  for (const std::string& block :
       {"\0"s, "\x09\0\0\0"s, "\5\0\0\0\0\0\0"s, "\0\x7f\0\0\0\0\0"s, "\0\0\xff\0\0\0\0"s}) {
    EXPECT_TRUE(FailsWith(ParseTableFile(TableOf(block, 0)).status(), "malformed"));
  }
  EXPECT_TRUE(
      FailsWith(ParseTableFile(TableOf("\xff\xff\xff\xff\x0f", 1)).status(), "decompressed"));
}

TEST(Checkpoint, ReadsNumbersAndStrings) {
  const std::string folder = kSavedModels + "module";
  EXPECT_TRUE(Matches(*Read(folder, "kernel" + kValue), Parse("float32 [[1 2] [3 4]]")));
  EXPECT_TRUE(Matches(*Read(folder, "kernel" + kValue, "2 2 -:1,1"), Parse("float32 [[2] [4]]")));
  EXPECT_TRUE(Matches(*Read(folder, "calls" + kValue), Parse("int32 10")));
  EXPECT_TRUE(Matches(*Read(folder, "labels" + kValue), Parse("string ['no' '' 'yes']")));
  EXPECT_TRUE(FailsWith(Read(folder, "bias").status(), "tensor 'bias' of checkpoint"));
}

TEST(Checkpoint, JoinsAndCutsSlicesFromSeveralShards) {
  const std::string folder = kSavedModels + "session";
  Array all(DType::kFloat32, {200, 2});
  for (int i = 0; i < 400; ++i) all.mutable_elements<float>()[i] = static_cast<float>(i);
  EXPECT_TRUE(Matches(*Read(folder, "rows"), all));
  EXPECT_TRUE(Matches(*Read(folder, "rows", "200 2 100,100:0,2"), all.View({100, 2}, 200)));
  EXPECT_TRUE(Matches(*Read(folder, "rows", "200 2 99,2:1,1"), Parse("float32 [[199] [201]]")));
  EXPECT_TRUE(Matches(*Read(folder, "bias"), Parse("float32 [0.5 0.25]")));
  EXPECT_TRUE(FailsWith(Read(folder, "rows", "100 2 -:-").status(), "expects shape [100,2]"));
  for (const char* slice : {"200 2 199,2:-", "200 2 -", "200 2 -1,1:-", "200 x -:-", "200 2 1:-"}) {
    EXPECT_TRUE(FailsWith(Read(folder, "rows", slice).status(), "malformed")) << slice;
  }
}

TEST(Checkpoint, NoFlippedBitOrCutGivesAWrongValue) {
  const ModelCopy model("module");
  const std::string index = model.Read(kIndexFile);
  const std::string shard = model.Read(kOnlyShard);
  const auto read = [](const FileViews& files, const std::string& key) -> absl::StatusOr<Array> {
    ASSIGN_OR_RETURN(const auto checkpoint,
                     Checkpoint::Open(BorrowedFiles(files), "variables/variables"));
    return checkpoint.Read(key + kValue);
  };
  const FileViews whole = {{kIndexFile, index}, {kOnlyShard, shard}};
  for (const std::string key : {"kernel", "labels"}) {
    const Array expected = *read(whole, key);
    for (const auto& [file, content] : whole) {
      for (size_t byte = 0; byte < content.size(); ++byte) {
        std::string flipped(content);
        flipped[byte] = static_cast<char>(flipped[byte] ^ 1 << byte % 8);
        for (const std::string_view damaged :
             {std::string_view(flipped), content.substr(0, byte)}) {
          FileViews files = whole;
          files[file] = damaged;
          const absl::StatusOr<Array> value = read(files, key);
          EXPECT_TRUE(value.ok() ? Matches(*value, expected) : FailsWith(value.status(), file));
        }
      }
    }
  }
}

TEST(Checkpoint, NamesAGitLfsPointer) {
  for (const std::string& file : {kIndexFile, kOnlyShard}) {
    const ModelCopy model("module");
    model.Write(file, "version https://git-lfs.github.com/spec/v1\n");
    EXPECT_TRUE(FailsWith(Read(model.path(), "kernel" + kValue).status(), "Git LFS"));
  }
}

TEST(ModelFiles, NoPathLeadsOutOfTheFolder) {
  const ModelCopy model("vocabulary");
  model.Write("../other.txt", "private");
  fs::create_symlink("../../other.txt", model.path("assets/out"));
  fs::create_directory_symlink("..", model.path("up"));
  fs::create_symlink("words.txt", model.path("assets/in"));
  ASSERT_EQ(mkfifo(model.path("pipe").c_str(), 0600), 0);
  const auto files = *FolderFiles(model.path("saved_model.pb"));
  EXPECT_EQ(*files->ReadAll("assets/../assets/in"), "zero\none\ntwo\n");
  for (const std::string& path : {"../other.txt"s, "assets/../../other.txt"s, "assets/out"s,
                                  "up/other.txt"s, model.path("../other.txt")}) {
    EXPECT_TRUE(FailsWith(files->ReadAll(path).status(), "leads out")) << path;
  }
  EXPECT_TRUE(FailsWith(files->ReadAll("pipe").status(), "not a regular file"));
  EXPECT_TRUE(FailsWith(files->ReadAll("assets").status(), "not a regular file"));
  EXPECT_TRUE(FailsWith(files->ReadAll("absent").status(), "cannot open absent"));
}

TEST(ModelFiles, OneThatIsReadWholeDoesNotStayOpen) {
  const ModelCopy model("vocabulary");
  const auto files = *FolderFiles(model.path("saved_model.pb"));
  const auto count_open = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = count_open();
  EXPECT_EQ(*files->ReadAll("assets/words.txt"), "zero\none\ntwo\n");
  EXPECT_EQ(count_open(), before);
}

TEST(ModelFiles, ACacheMayLinkEveryFile) {
  const ModelCopy model("vocabulary");
  for (const char* folder : {"../mirror/assets", "../snapshot/assets", "../blobs"}) {
    fs::create_directories(model.path(folder));
  }
  for (const std::string file : {"saved_model.pb", "assets/words.txt"}) {
    const std::string blob = "../blobs/" + std::to_string(file.size());
    model.Write(blob, model.Read(file));
    fs::create_symlink(model.path(blob), model.path("../snapshot/" + file));
    fs::create_symlink(model.path(file), model.path("../mirror/" + file));
  }
  for (const std::string cache : {"../mirror/", "../snapshot/"}) {
    fs::create_symlink(model.path(kIndexFile), model.path(cache + "assets/other"));
    const auto files = *FolderFiles(model.path(cache + "saved_model.pb"));
    EXPECT_EQ(files->ReadAll("assets/words.txt").value_or(cache), "zero\none\ntwo\n");
    EXPECT_TRUE(FailsWith(files->ReadAll("assets/other").status(), "leads out"));
  }
}

}  // namespace
}  // namespace tracefn::internal

#include <fcntl.h>
#include <gmock/gmock.h>

#include <cerrno>
#include <thread>

#include "tracefn/runtime/formats/checkpoint.h"
#include "tracefn/runtime/formats/checkpoint_writer.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/runtime/formats/object_graph.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"

namespace {

// Armed only in children: the call that brings the count to 0 fails with the error, or without one
// kills the process.
int calls_until_fault = 0;
int fault_error = 0;
bool has_symbolic_links = true;

bool Faults() {
  if (calls_until_fault == 0 || --calls_until_fault > 0) return false;
  if (fault_error == 0) std::raise(SIGKILL);
  errno = fault_error;
  return true;
}

}  // namespace

#ifdef __GLIBC__
// The steps of a replacement. These take the place of the C library's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int rename(const char* from, const char* to) noexcept {
  return Faults() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
extern "C" int symlink(const char* target, const char* link) noexcept {
  errno = EPERM;
  return !has_symbolic_links || Faults() ? -1 : symlinkat(target, AT_FDCWD, link);
}
extern "C" int unlink(const char* path) noexcept {
  return Faults() ? -1 : unlinkat(AT_FDCWD, path, 0);
}
// Only a loss of power could tell that this writes nothing.
extern "C" int fsync(int) { return Faults() ? -1 : 0; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

namespace tracefn::internal {
namespace {

using namespace std::string_literals;
using test::InChild;
using test::ScratchFolder;
using testing::AnyOf;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using Contents = std::map<std::string, std::string>;

TEST(TableFile, ReadsWhatItWritesInOneBlockOrMany) {
  for (const int count : {0, 1, 16, 17, 9000}) {
    TableEntries entries;
    for (int i = 0; i < count; ++i) entries[fmt::format("layer/{}/w", i)].assign(i % 150, 'v');
    EXPECT_EQ(ParseTableFile(TableFileBytes(entries)).value_or(TableEntries{{"", ""}}), entries);
  }
}

Contents Encode(const CheckpointTensors& tensors) {
  const EncodedCheckpoint encoded(tensors);
  Contents files;
  for (const NewFile& file : encoded.Files("c")) {
    std::string& content = files[file.path];
    for (const std::string_view piece : file.pieces) content += piece;
  }
  return files;
}

Checkpoint Open(const Contents& files) {
  return Checkpoint::Open(CopiedFiles({files.begin(), files.end()}), "c").value();
}

TEST(CheckpointWriter, KeepsEveryDTypeAndShape) {
  CheckpointTensors tensors = {
      {"complex64", MakeScalar(std::complex<float>(1, -3))},
      {"complex128", MakeScalar(std::complex<double>(1e-300, 2))},
      {"special", Parse("float32 [nan, inf, -0.0]")},
      {"empty", Parse("float32(0,3) []")},
      {"no strings", Parse("string(0,) []")},
      {"strings", MakeArray<std::string>({3}, {{""s, "a\0\xff"s, std::string(300, 'x')}})}};
  for (int number = 0; number < 32; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (!kRealTypes.contains(dtype) && dtype != DType::kBool) continue;
    tensors[std::string(NameOf(dtype))] = RandomArray(dtype, {2, 3}, number, 0, 100);
  }
  const Checkpoint checkpoint = Open(Encode(tensors));
  EXPECT_EQ(checkpoint.keys().size(), tensors.size());
  for (const auto& [key, tensor] : tensors) {
    EXPECT_TRUE(Identical(checkpoint.Read(key).value(), tensor)) << key;
  }
}

TEST(CheckpointWriter, GivesTensorFlowsEntriesForItsTensors) {
  const std::string index = ReadFile(kSavedModels + "module/" + kIndexFile).value();
  const std::string shard = ReadFile(kSavedModels + "module/" + kOnlyShard).value();
  const Checkpoint theirs = Open({{"c.index", index}, {"c.data-00000-of-00001", shard}});
  for (const std::string& key : theirs.keys()) {
    const Contents ours = Encode({{key, theirs.Read(key).value()}});
    EXPECT_THAT(shard, testing::HasSubstr(ours.at("c.data-00000-of-00001"))) << key;
    const TableEntries entries = ParseTableFile(ours.at("c.index")).value();
    EXPECT_EQ(entries.at(""), ParseTableFile(index)->at(""));
    const std::string checksum = entries.at(key).substr(entries.at(key).size() - 5);
    EXPECT_TRUE(ParseTableFile(index)->at(key).ends_with(checksum)) << key;
  }
}

TEST(CheckpointWriter, KnowsItsShards) {
  EXPECT_TRUE(IsShardOf("c-1", "c-1.data-00003-of-00012"));
  for (const char* other : {"c-1.index", "c-11.data-00000-of-00001", "c-1.data-00000-of-00001.bak",
                            "c-1.data-notes-of-today", "c"}) {
    EXPECT_FALSE(IsShardOf("c-1", other)) << other;
  }
}

TEST(ObjectGraph, RoundTripsAndRefusesDamage) {
  const TrackedObjects objects = {{{{"w", 1}, {"self", 0}}}, {{}, {{"VALUE", "w", "key"}}}};
  const std::string bytes = ObjectGraphBytes(objects);
  EXPECT_EQ(ObjectGraphBytes(ParseObjectGraph(bytes).value()), bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(FailsWith(ParseObjectGraph(bytes.substr(0, size)).status(), "damaged")) << size;
  }
  EXPECT_EQ(CheckpointKeyOf(ChildPath(ChildPath("", "a.b"), "c/d")),
            "a..b/c.Sd/.ATTRIBUTES/VARIABLE_VALUE");
}

// A version has the files `sub/data` and `graph`, and one that no other has.
Contents Version(const std::string& name) {
  return {{"sub/data", "data " + name}, {"sub/only_" + name, name}, {"graph", "graph " + name}};
}

absl::Status Put(const std::string& folder, const std::string& name) {
  const Contents contents = Version(name);
  std::vector<NewFile> files;
  for (const auto& [path, content] : contents) files.insert(files.begin(), {path, {content}});
  return ReplaceFiles(folder, files,
                      [](std::string_view path) { return path.starts_with("sub/only_"); });
}

// What a reader finds, through any links.
Contents Visible(const ScratchFolder& folder) {
  Contents visible;
  for (const char* path : {"graph", "sub/data", "sub/only_a", "sub/only_b", "sub/only_c"}) {
    if (const std::string text = folder.Read("m/"s + path); text != "<none>") visible[path] = text;
  }
  return visible;
}

TEST(ReplaceFiles, MakesFoldersAndLeavesOtherFilesAlone) {
  const ScratchFolder folder;
  ASSERT_TRUE(Put(folder / "deep/er/m/", "a").ok());
  EXPECT_EQ(folder.Contents("deep/er/m"), Version("a"));
  folder.Write("deep/er/m/sub/notes", "mine");
  folder.Write("deep/er/m/extra/notes", "mine too");
  std::filesystem::create_directory_symlink("deep/er/m", folder / "link");
  ASSERT_TRUE(Put(folder / "link", "b").ok());
  Contents expected = Version("b");
  expected.insert({{"sub/notes", "mine"}, {"extra/notes", "mine too"}});
  EXPECT_EQ(folder.Contents("deep/er/m"), expected);
  EXPECT_EQ(folder.Contents().size(), expected.size() + 1);
}

TEST(ReplaceFiles, RefusesWhatIsInTheWay) {
  const ScratchFolder folder;
  folder.Write("file", "mine");
  folder.Write("m/graph/notes", "mine");
  folder.Write("m/sub/data", "mine");
  folder.Write("linked/notes", "mine");
  std::filesystem::create_directory_symlink("../m/sub", folder / "linked/sub");
  const Contents before = folder.Contents();
  EXPECT_TRUE(FailsWith(Put(folder / "file", "a"), "Not a directory"));
  EXPECT_TRUE(FailsWith(Put(folder / "file/m", "a"), "Not a directory"));
  EXPECT_TRUE(FailsWith(Put(folder / "m", "a"), "m/graph"));
  EXPECT_TRUE(FailsWith(Put(folder / "linked", "a"), "sub: it is a symbolic link"));
  EXPECT_TRUE(FailsWith(Put("", "a"), "must not be empty"));
  EXPECT_TRUE(FailsWith(Put(folder / "m\0x"s, "a"), "null character"));
  EXPECT_EQ(folder.Contents(), before);
}

TEST(ReplaceFiles, CallsTakeTurns) {
  const ScratchFolder folder;
  std::vector<std::thread> threads;
  for (const char* name : {"a", "b", "c"}) {
    threads.emplace_back([&folder, name] {
      for (int i = 0; i < 3; ++i) EXPECT_EQ(Put(folder / "m", name), absl::OkStatus());
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(folder.Contents("m"), AnyOf(Version("a"), Version("b"), Version("c")));
}

#ifdef __GLIBC__
enum Outcome { kKilled = -SIGKILL, kUndisturbed = 0, kSucceeded = 1, kFailed = 2 };

int PutWithFault(const ScratchFolder& folder, const std::string& name, int call, int error) {
  return InChild([&] {
    calls_until_fault = call;
    fault_error = error;
    if (!Put(folder / "m", name).ok()) return kFailed;
    return calls_until_fault > 0 ? kUndisturbed : kSucceeded;
  });
}

TEST(ReplaceFiles, AKillOrAnErrorAtAnyStepLeavesOneWholeVersion) {
  for (const int error : {0, EIO}) {
    int call = 1;
    for (int outcome = kKilled; outcome != kUndisturbed; ++call) {
      SCOPED_TRACE(fmt::format("error {} in call {}", error, call));
      const ScratchFolder folder;
      ASSERT_TRUE(Put(folder / "m", "a").ok());
      outcome = PutWithFault(folder, "b", call, error);
      const Contents first = Visible(folder);
      if (outcome == kKilled) {
        EXPECT_THAT(first, AnyOf(Version("a"), Version("b")));
      } else {
        EXPECT_EQ(first, Version(outcome == kFailed ? "a" : "b"));
      }
      // So does one while the next call clears what it left.
      PutWithFault(folder, "c", 2, 0);
      EXPECT_EQ(Visible(folder), first);
      ASSERT_TRUE(Put(folder / "m", "c").ok());
      EXPECT_EQ(folder.Contents("m"), Version("c"));
    }
    EXPECT_GT(call, 15);
  }
}

TEST(ReplaceFiles, ANewFolderAppearsWholeOrNotAtAll) {
  const ScratchFolder folder;
  constexpr int kRename = 6;  // after the syncs of three files and two folders
  for (int call = 1; call <= kRename; ++call) {
    EXPECT_EQ(PutWithFault(folder, "a", call, EIO), kFailed);
    EXPECT_THAT(folder.Contents(), IsEmpty());
    EXPECT_EQ(PutWithFault(folder, "a", call, 0), kKilled);
    EXPECT_FALSE(std::filesystem::exists(folder / "m"));
  }
  ASSERT_TRUE(Put(folder / "m", "b").ok());
  EXPECT_THAT(folder.Contents(),
              ElementsAre(Pair("m/graph", "graph b"), Pair("m/sub/data", "data b"),
                          Pair("m/sub/only_b", "b")));
}

TEST(ReplaceFiles, WithoutSymbolicLinksItKeepsTheEarlierVersion) {
  const ScratchFolder folder;
  ASSERT_TRUE(Put(folder / "m", "a").ok());
  EXPECT_EQ(InChild([&] {
              has_symbolic_links = false;
              return FailsWith(Put(folder / "m", "b"), "save under another name") ? 0 : 1;
            }),
            0);
  EXPECT_EQ(folder.Contents("m"), Version("a"));
}
#endif

}  // namespace
}  // namespace tracefn::internal

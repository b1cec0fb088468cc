// Loads and saves that meet a failed allocation, a cancellation or a full disk.
#include <sys/syscall.h>

#include <cerrno>

#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/faults/faults.h"
#include "tracefn/tests/tracer/save/modules.h"

#ifdef __GLIBC__
namespace {
constinit thread_local int64_t free_bytes = -1;  // any number, while it is negative
}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t write(int descriptor, const void* bytes, size_t count) {
  if (free_bytes == 0) return errno = ENOSPC, -1;
  if (free_bytes > 0)
    free_bytes -= static_cast<int64_t>(count = std::min<size_t>(count, free_bytes));
  return syscall(SYS_write, descriptor, bytes, count);
}
// Thousands of saves would wait for the disk.
extern "C" int fsync(int) { return 0; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

namespace tracefn::test {
namespace {

using internal::kSavedModels;
using testing::AnyOf;

// In a process of its own, the faults also meet what the first load sets up.
void ExpectLoadRecovers(const std::string& path, const std::function<void(const Model&)>& check) {
  WithEachFault(
      [&](const Attempt& attempt) {
        Model model;
        if (attempt([&] { model = load(path); })) check(model);
      },
      {.unknown_field_leak = std::filesystem::is_directory(path)});
}

void CheckDense(const Model& model) {
  EXPECT_THAT(Floats(model.prune({"x"}, {"total"})(Ones({1, 2}))[0]), ElementsAre(11));
}

TEST(Faults, LoadingABinaryGraph) {
  ExpectLoadRecovers("fixtures/graph_def_v1/dense.pb", CheckDense);
}

TEST(Faults, LoadingATextGraph) {
  load("fixtures/graph_def_v1/dense.pbtxt");  // protobuf builds its descriptors, once and unsafely

  ExpectLoadRecovers("fixtures/graph_def_v1/dense.pbtxt", CheckDense);
}

TEST(Faults, LoadingASavedModel) {
  ExpectLoadRecovers(kSavedModels + "module/", [](const Model& model) {
    EXPECT_THAT(Floats(model.signature()(Ones({1, 2}))["y"]), ElementsAre(4, 6));
  });
}

TEST(Faults, LoadingAVocabulary) {
  ExpectLoadRecovers(kSavedModels + "vocabulary", [](const Model& model) {
    EXPECT_THAT(model.signature()(constant({"two", "many"}))[0].to_vector<int64_t>(),
                ElementsAre(2, -1));
  });
}

// Its variables are read from the checkpoint only now.
TEST(Faults, TheFirstCallOfALoadedModel) {
  const Tensor x = Ones({1, 2});
  WithEachFault([&](const Attempt& attempt) {
    const Model model = load(kSavedModels + "module");
    attempt([&] { model.signature()(x); });
    EXPECT_THAT(Floats(model.signature()(x)["y"]), ElementsAre(4, 6));
  });
}

// One way to store a layer under a name, and to get its weights back.
struct Format {
  const char* name;
  // The result saves, and makes nothing that a fault could meet before it enters the library.
  std::function<void()> (*saver)(const Dense& layer, const ScratchFolder& folder);
  Tensor (*read)(const ScratchFolder& folder);
};

Tensor Restored(const std::optional<std::string>& prefix) {
  const Dense layer(2, 2, 0);
  train::Checkpoint(layer).restore(prefix).assert_consumed();
  return layer(Batch());
}

const Format kFormats[] = {
    {"SavedModel",
     [](const Dense& layer, const ScratchFolder& folder) -> std::function<void()> {
       const saved_model::Signatures serve = OfRows(std::cref(layer)).get_concrete_function();
       return [&layer, serve, path = folder / "m"] { saved_model::save(layer, path, serve); };
     },
     [](const ScratchFolder& folder) { return load(folder / "m").signature()(Batch())[0]; }},
    // Each new Checkpoint counts from 1, and so replaces the earlier one's files.
    {"Checkpoint",
     [](const Dense& layer, const ScratchFolder& folder) -> std::function<void()> {
       return
           [checkpoint = train::Checkpoint(layer), path = folder / "c"] { checkpoint.save(path); };
     },
     [](const ScratchFolder& folder) { return Restored(train::latest_checkpoint(folder / "")); }}};

// A disk takes milliseconds to replace a file, and these tests do that thousands of times.
ScratchFolder FolderInMemory() {
  if (access("/dev/shm", W_OK) == 0) setenv("TEST_TMPDIR", "/dev/shm/", 1);
  return {};
}

class Saves : public testing::TestWithParam<int> {
 protected:
  // Whether the folder holds the earlier layer. If not, it must hold the later one.
  bool HoldsEarlier() const {
    const std::vector<float> result = Floats(format_.read(folder_));
    EXPECT_THAT(result, AnyOf(Near(earlier_(Batch())), Near(later_(Batch()))));
    return testing::Value(result, Near(earlier_(Batch())));
  }

  const Format& format_ = kFormats[GetParam()];
  const ScratchFolder folder_ = FolderInMemory();
  const Dense earlier_{2, 2, 1};
  const Dense later_{2, 2, -2};
};

TEST_P(Saves, AFaultLeavesOneWholeVersion) {
  format_.saver(earlier_, folder_)();
  const auto before = folder_.Contents();
  WithEachFault([&](const Attempt& attempt) {
    const bool saved = attempt(format_.saver(later_, folder_));
    if (!saved && folder_.Contents() == before) return;
    EXPECT_FALSE(HoldsEarlier() && saved);
    format_.saver(earlier_, folder_)();
    EXPECT_EQ(folder_.Contents(), before);
  });
}

#ifdef __GLIBC__
TEST_P(Saves, AFullDiskLeavesOneWholeVersionAndNoLitter) {
  format_.saver(earlier_, folder_)();
  const auto before = folder_.Contents();
  int refusals = 0;
  for (int64_t room = 0;; room += 1 + room / 8) {
    SCOPED_TRACE(fmt::format("{} free bytes", room));
    const std::function<void()> save = format_.saver(later_, folder_);
    free_bytes = room;
    try {
      save();
      free_bytes = -1;
      break;
    } catch (const Error& error) {
      free_bytes = -1;
      EXPECT_EQ(error.code(), ErrorCode::kResourceExhausted);
      EXPECT_THAT(error.what(), HasSubstr("No space left on device"));
      // The file that names the latest checkpoint is written once that is whole.
      if (testing::Value(error.what(), HasSubstr("/checkpoint:"))) {
        EXPECT_FALSE(HoldsEarlier());
        format_.saver(earlier_, folder_)();
      }
    }
    ++refusals;
    ASSERT_EQ(folder_.Contents(), before);
  }
  EXPECT_GT(refusals, 20);
  EXPECT_FALSE(HoldsEarlier());
}
#endif

INSTANTIATE_TEST_SUITE_P(Faults, Saves, testing::Range(0, 2),
                         [](const auto& info) { return kFormats[info.param].name; });

TEST(Faults, ARestoreChangesAllVariablesOrNone) {
  const ScratchFolder folder;
  const Dense stored(2, 2, 1);
  const std::optional<std::string> prefix = train::Checkpoint(stored).write(folder / "c");
  WithEachFault(
      [&](const Attempt& attempt) {
        const Dense layer(2, 2, 3);
        const auto before = ValuesOf(layer.variables());
        const train::Checkpoint checkpoint(layer);
        const bool restored = attempt([&] { checkpoint.restore(prefix); });
        EXPECT_EQ(ValuesOf(layer.variables()), restored ? ValuesOf(stored.variables()) : before);
      },
      {.unknown_field_leak = true});
}

}  // namespace
}  // namespace tracefn::test

#include "tracefn/tracer/checkpoint.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <atomic>
#include <filesystem>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/folder.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/internal/settings.h"
#include "tracefn/tracer/save/match.h"

namespace tracefn {

struct internal::RestoreReport {
  ~RestoreReport() {
    if (is_heard || match.unused.empty()) return;
    try {
      Warn(Unused() + ". If that is meant, call expect_partial() on what restore() returns.");
    } catch (...) {  // NOLINT(bugprone-empty-catch): a destructor has no one to tell
    }
  }

  std::string Unused() const {
    return fmt::format("{} has values that no variable took: {}", source, JoinSome(match.unused));
  }

  std::string source;  // "checkpoint PREFIX"; empty if there was none
  RestoreMatch match;
  std::atomic<bool> is_heard = false;
};

namespace train {

using namespace internal;

namespace {

namespace fs = std::filesystem;

// A CheckpointState in protobuf's text form.
constexpr char kStateFile[] = "checkpoint";
constexpr char kLatestField[] = "model_checkpoint_path";

std::string FolderOf(const fs::path& prefix) {
  return prefix.has_parent_path() ? prefix.parent_path() : ".";
}

void Write(const LiveObjects& objects, const std::string& prefix) {
  if (prefix.empty()) throw ValueError("the prefix of a checkpoint must not be empty");
  const std::string name = fs::path(prefix).filename();
  const EncodedCheckpoint checkpoint(objects.Snapshot());
  ThrowIfError(ReplaceFiles(FolderOf(prefix), checkpoint.Files(name),
                            [&](std::string_view path) { return IsShardOf(name, path); }));
}

void NoteAsLatest(const fs::path& prefix) {
  const std::string text = fmt::format("{0}: \"{1}\"\nall_{0}s: \"{1}\"\n", kLatestField,
                                       absl::CEscape(prefix.filename().native()));
  const NewFile files[] = {{kStateFile, {text}}};
  ThrowIfError(ReplaceFiles(FolderOf(prefix), files, [](std::string_view) { return false; }));
}

Variable MakeCounter(int64_t count) { return DetachedVariable(kSaveCounter, MakeScalar(count)); }

int64_t CountOf(const Variable& counter) {
  return ValueOrThrow(VariableAccess::cell(counter).Read()).elements<int64_t>()[0];
}

}  // namespace

LoadStatus LoadStatus::assert_consumed() const {
  assert_existing_objects_matched();
  if (!report_->match.unused.empty()) throw AssertionError(report_->Unused());
  return *this;
}

LoadStatus LoadStatus::assert_existing_objects_matched() const {
  report_->is_heard = true;
  if (report_->source.empty()) throw AssertionError("no checkpoint was given to restore");
  if (report_->match.unmatched.empty()) return *this;
  throw AssertionError(fmt::format("{} has no value for the variables at {}", report_->source,
                                   JoinSome(report_->match.unmatched)));
}

LoadStatus LoadStatus::assert_nontrivial_match() const {
  report_->is_heard = true;
  if (report_->match.restored > 0) return *this;
  assert_consumed();
  throw AssertionError(fmt::format("{} and its objects have no variables", report_->source));
}

LoadStatus LoadStatus::expect_partial() const {
  report_->is_heard = true;
  return *this;
}

Checkpoint::Checkpoint(std::vector<Entry> objects) : Checkpoint(std::move(objects), nullptr) {}

Checkpoint::Checkpoint(const Module& root, std::vector<Entry> objects)
    : Checkpoint(std::move(objects), &root) {}

Checkpoint::Checkpoint(std::vector<Entry> objects, const Module* root)
    : root_(root), entries_(std::move(objects)), save_counter_(MakeCounter(0)) {
  std::ranges::sort(entries_, {}, &Entry::name_);
  for (const Entry& entry : entries_) {
    if (entry.name_.empty()) throw ValueError("the objects of a Checkpoint need names");
    const Field::Kind kind = entry.field_().kind;
    if (kind != Field::Kind::kOther && kind != Field::Kind::kUnset) continue;
    throw ValueError(fmt::format(
        "'{}' of a Checkpoint is neither a variable nor a module, nor a container of them",
        entry.name_));
  }
  Objects(save_counter_);  // checks the names
}

LiveObjects Checkpoint::Objects(const Variable& counter) const {
  std::vector<Field> fields;
  for (const Entry& entry : entries_) fields.emplace_back(entry.field_()).name = entry.name_;
  if (counter.has_value()) fields.emplace_back(ToField(counter)).name = kSaveCounter;
  return LiveObjects(root_, std::move(fields));
}

// As in TensorFlow, there is no counter before the first save.
std::string Checkpoint::write(const std::string& file_prefix) const try {
  CheckNotTracing("Checkpoint::write");
  Write(Objects(CountOf(save_counter_) != 0 ? save_counter_ : Variable()), file_prefix);
  return file_prefix;
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

std::string Checkpoint::save(const std::string& file_prefix) const try {
  CheckNotTracing("Checkpoint::save");
  const auto count = static_cast<int64_t>(static_cast<uint64_t>(CountOf(save_counter_)) + 1);
  std::string prefix = fmt::format("{}-{}", file_prefix, count);
  Write(Objects(MakeCounter(count)), prefix);
  NoteAsLatest(prefix);
  ThrowIfError(VariableAccess::cell(save_counter_).Assign(MakeScalar(count)));
  return prefix;
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

LoadStatus Checkpoint::restore(const std::optional<std::string>& save_path,
                               const RestoreOptions& options) const {
  return Restore(save_path, options, save_counter_);
}

LoadStatus Checkpoint::read(const std::optional<std::string>& save_path,
                            const RestoreOptions& options) const {
  return Restore(save_path, options, Variable());
}

LoadStatus Checkpoint::Restore(const std::optional<std::string>& save_path,
                               const RestoreOptions& options, const Variable& counter) const try {
  CheckNotTracing("restoring a Checkpoint");
  auto report = std::make_shared<RestoreReport>();
  if (save_path) {
    const std::string prefix =
        SavedModelFile(*save_path) ? JoinPath(*save_path, kVariablesPrefix) : *save_path;
    report->source = "checkpoint " + prefix;
    report->match = RestoreObjects(Objects(counter), prefix, options);
  }
  return LoadStatus(std::move(report));
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

std::optional<std::string> latest_checkpoint(const std::string& checkpoint_dir) {
  const fs::path file = JoinPath(checkpoint_dir, kStateFile);
  if (!Exists(file)) return std::nullopt;
  const std::string text = ValueOrThrow(ReadFile(file));
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!absl::ConsumePrefix(&line, kLatestField) || !absl::ConsumePrefix(&line, ":")) continue;
    line = absl::StripAsciiWhitespace(line);
    std::string name;
    if (!absl::ConsumePrefix(&line, "\"") || !absl::ConsumeSuffix(&line, "\"") ||
        !absl::CUnescape(line, &name)) {
      break;
    }
    std::string prefix = JoinPath(checkpoint_dir, name);  // or an absolute name as it is
    return Exists(prefix + ".index") ? std::optional(std::move(prefix)) : std::nullopt;
  }
  throw DataLossError(fmt::format("{} is damaged: it has no {}", file.native(), kLatestField));
}

}  // namespace train
}  // namespace tracefn

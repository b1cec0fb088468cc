// Saves and restores the values of variables, in TensorFlow's format. See docs/saving.md.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/model.h"
#include "tracefn/tracer/module.h"

namespace tracefn {

namespace internal {
class LiveObjects;
struct RestoreReport;
}  // namespace internal

class AssertionError : public Error {
 public:
  explicit AssertionError(const std::string& message)
      : Error(ErrorCode::kFailedPrecondition, message) {}
};

namespace train {

// What a restore matched. If values of the checkpoint were left over, the last copy to go warns the
// log callback, unless expect_partial() or one of the asserts was called.
class LoadStatus {
 public:
  // These throw an AssertionError that lists what is amiss.
  //
  // Every value of the checkpoint went into a variable, and every variable got a value.
  LoadStatus assert_consumed() const;
  // Every variable got a value.
  LoadStatus assert_existing_objects_matched() const;
  // Some variable got a value.
  LoadStatus assert_nontrivial_match() const;

  LoadStatus expect_partial() const;

 private:
  friend class Checkpoint;

  explicit LoadStatus(std::shared_ptr<internal::RestoreReport> report)
      : report_(std::move(report)) {}

  std::shared_ptr<internal::RestoreReport> report_;
};

struct RestoreOptions {
  // Whether to go on without the values for variables that a module has not made yet.
  bool skip_unbuilt = false;
};

// Named objects whose variables are saved and restored together. A value is matched to its variable
// by the fields that lead to it, not by the variable's name. Copies share the save counter.
//
//   tf::train::Checkpoint checkpoint({{"model", mlp}, {"optimizer", adam}, {"step", step}});
class Checkpoint {
 public:
  // A module, a variable, a loaded model, or anything else that TRACEFN_FIELDS can list. Variables,
  // models and temporaries are kept. Other objects are referred to, and must outlive the
  // checkpoint.
  class Entry {
   public:
    template <typename T>
    Entry(std::string name, T&& object) : name_(std::move(name)) {
      using Plain = std::remove_cvref_t<T>;
      if constexpr (std::same_as<Plain, Model>) {
        field_ = [object] { return internal::ToField(object.variables()); };
      } else if constexpr (std::same_as<Plain, Variable> || !std::is_lvalue_reference_v<T>) {
        field_ = [kept = std::make_shared<Plain>(std::forward<T>(object))] {
          return internal::ToField(*kept);
        };
      } else {
        field_ = [&object] { return internal::ToField(object); };
      }
    }

   private:
    friend class Checkpoint;

    std::string name_;
    std::function<internal::Field()> field_;
  };

  // ValueError for a name that is empty or repeated, and for an object that can hold no variable.
  explicit Checkpoint(std::vector<Entry> objects);
  // The fields of `root` are at the top, as in the checkpoint of a SavedModel.
  explicit Checkpoint(const Module& root, std::vector<Entry> objects = {});
  explicit Checkpoint(const Module&& root, std::vector<Entry> objects = {}) = delete;

  // Writes PREFIX.index and PREFIX.data-00000-of-00001, and returns the prefix. If it fails or is
  // killed, an earlier checkpoint with that prefix is whole.
  std::string write(const std::string& file_prefix) const;
  // The same with the prefix PREFIX-N, where N counts the saves. It tells latest_checkpoint().
  std::string save(const std::string& file_prefix) const;

  // `save_path` is what write() or save() returned, or the folder of a SavedModel. With none,
  // nothing is restored. The save counter goes on from the stored one, and an optimizer gets the
  // slots that it has not made yet.
  //
  // If it throws, no variable has changed: ValueError for a value of another dtype or shape, an
  // OpError for a missing or damaged file, and FailedPreconditionError if there are values for
  // variables that a module has not made yet.
  LoadStatus restore(const std::optional<std::string>& save_path,
                     const RestoreOptions& options = {}) const;
  // The same, but it leaves the save counter alone.
  LoadStatus read(const std::optional<std::string>& save_path,
                  const RestoreOptions& options = {}) const;

  // An int64 scalar.
  const Variable& save_counter() const { return save_counter_; }

 private:
  Checkpoint(std::vector<Entry> objects, const Module* root);

  // With `counter` as the save counter, if it has a value.
  internal::LiveObjects Objects(const Variable& counter) const;
  LoadStatus Restore(const std::optional<std::string>& save_path, const RestoreOptions& options,
                     const Variable& counter) const;

  const Module* root_;
  std::vector<Entry> entries_;
  Variable save_counter_;
};

// The prefix of the last checkpoint that save() wrote to the folder, here or in TensorFlow. None if
// there is none, or it is gone.
std::optional<std::string> latest_checkpoint(const std::string& checkpoint_dir);

}  // namespace train
}  // namespace tracefn

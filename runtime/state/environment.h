// What all the functions of one loaded model share.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

class NodeState;

// The files of one model, on disk or in memory. Ops reach no others, and write none. A path is
// relative to the model's folder, as in "assets/vocabulary.txt"; one that leads out of it is an
// error.
class ModelFiles {
 public:
  virtual ~ModelFiles() = default;

  virtual absl::StatusOr<uint64_t> Size(std::string_view path) const = 0;
  // Fills `bytes`, or fails if the file ends before that.
  virtual absl::Status ReadAt(std::string_view path, uint64_t offset,
                              std::span<std::byte> bytes) const = 0;
  virtual absl::StatusOr<std::string> ReadAll(std::string_view path) const;
};

// Safe to use from many threads.
class Environment {
 public:
  explicit Environment(std::shared_ptr<const ModelFiles> files = nullptr)
      : files_(std::move(files)) {}

  // An error for a graph that came without a folder.
  absl::StatusOr<const ModelFiles*> files() const;

  // The resource of that name. `make` is called if there is none yet.
  absl::StatusOr<Handle> FindOrMake(const std::string& name,
                                    absl::FunctionRef<absl::StatusOr<Handle>()> make);
  std::vector<Handle> resources() const;  // by name

  // In a session, a random node goes on with one stream whatever is fetched. Otherwise each
  // function has its own, and StateOfDraw gives a new state each time.
  void ShareDraws();
  std::shared_ptr<NodeState> StateOfDraw(const std::string& key);

 private:
  const std::shared_ptr<const ModelFiles> files_;
  mutable std::mutex mutex_;
  std::map<std::string, Handle> resources_;
  bool shares_draws_ = false;
  std::map<std::string, std::shared_ptr<NodeState>> draws_;
};

}  // namespace tracefn::internal

// The random streams that the whole process shares. Eager and traced draws take their turns in
// them, which is why they agree. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "tracefn/ops/random/philox.h"

namespace tracefn::internal {

// TensorFlow's stand-in for a global seed, where an op has a seed and the program has none.
inline constexpr int64_t kDefaultGlobalSeed = 87654321;

// As TensorFlow brings any seed into an op's attribute.
int64_t TruncateSeed(int64_t seed);

// Restarts every stream. With no seed, draws come from entropy again.
void SetGlobalSeed(std::optional<int64_t> seed);
// How often that has been called.
uint64_t SeedEpoch();

// A stream that no other call gets, whatever the global seed. It takes no lock. A forked child
// gets other ones than its parent.
Philox FreshStream();
// For a draw without a seed of its own: TensorFlow's next eager stream, or else a fresh one.
Philox NextStream();
// The next `blocks` of the stream that all draws with this seed share.
Philox TakeFromStream(int64_t op_seed, uint64_t blocks);

// Remembers where the streams stand.
class StreamsSnapshot {
 public:
  StreamsSnapshot();
  void Restore() const;

 private:
  struct Saved;
  std::shared_ptr<const Saved> saved_;
};

}  // namespace tracefn::internal

#include "tracefn/ops/random/streams.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <limits>
#include <map>
#include <mutex>
#include <random>

#include "tracefn/runtime/state/quiet_lock.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kMaxSeed = std::numeric_limits<int32_t>::max();

// Eager TensorFlow picks op seeds with Python's random.Random(seed). That is a Mersenne Twister
// whose state is made from the seed's 32-bit words, as Matsumoto and Nishimura specified in 2002.
struct PythonSeeding {
  using result_type = uint32_t;

  void generate(auto* state, auto* end) const {
    const auto size = static_cast<uint32_t>(end - state);
    const auto spread = [&](uint32_t i) {
      return static_cast<uint32_t>(state[i - 1] ^ (state[i - 1] >> 30));
    };
    state[0] = 19650218;
    for (uint32_t i = 1; i < size; ++i) state[i] = 1812433253U * spread(i) + i;
    uint32_t at = 1;
    const auto mix = [&](uint32_t factor, uint32_t addend) {
      state[at] = static_cast<uint32_t>((state[at] ^ (spread(at) * factor)) + addend);
      if (++at < size) return;
      state[0] = state[size - 1];
      at = 1;
    };
    const uint32_t words[] = {Philox::Low(magnitude), Philox::High(magnitude)};
    const uint32_t count = words[1] != 0 ? 2 : 1;
    for (uint32_t i = 0; i < size; ++i) mix(1664525, words[i % count] + i % count);
    for (uint32_t i = 1; i < size; ++i) mix(1566083941, -at);
    state[0] = 0x80000000;
  }

  uint64_t magnitude;
};

struct Seeded {
  std::optional<int64_t> global_seed;
  std::mt19937 op_seeds;
  std::map<int64_t, uint64_t> used_blocks;  // by op seed

  Philox StreamOf(int64_t op_seed) const {
    const int64_t seed = TruncateSeed(global_seed.value_or(kDefaultGlobalSeed));
    // Two zeros would ask TensorFlow for entropy.
    if (seed == 0 && op_seed == 0) op_seed = kMaxSeed;
    return {static_cast<uint64_t>(seed), 0, static_cast<uint64_t>(op_seed)};
  }
};

struct Streams {
  Streams() {
    std::random_device device;
    entropy = {Philox::Join(device(), device()), 0, Philox::Join(device(), device())};
  }

  Philox entropy;
  std::atomic<uint64_t> fresh_streams = 0;
  std::atomic<bool> has_global_seed = false;
  QuietLock mutex;
  Seeded seeded;
};

Streams& TheStreams();

// Without this a child would draw the same "fresh" numbers as its parent and its siblings.
void RenewInChild() {
  Streams& streams = TheStreams();
  uint64_t words[2];
  if (getentropy(words, sizeof words) != 0) {
    words[0] = streams.entropy.key + static_cast<uint64_t>(getpid());
    words[1] = streams.entropy.counter_high;
  }
  streams.entropy = {words[0], 0, words[1]};
  streams.mutex.unlock();
}

Streams& TheStreams() {
  static auto* const streams = [] {
    auto* const made = new Streams;
    pthread_atfork([] { TheStreams().mutex.lock(); }, [] { TheStreams().mutex.unlock(); },
                   RenewInChild);
    return made;
  }();
  return *streams;
}

constinit std::atomic<uint64_t> seed_epoch = 0;

}  // namespace

int64_t TruncateSeed(int64_t seed) { return (seed % kMaxSeed + kMaxSeed) % kMaxSeed; }

void SetGlobalSeed(std::optional<int64_t> seed) {
  Streams& streams = TheStreams();
  const auto bits = static_cast<uint64_t>(seed.value_or(0));
  PythonSeeding seeding = {seed < 0 ? -bits : bits};
  const std::lock_guard lock(streams.mutex);
  streams.seeded = {seed, std::mt19937(seeding), {}};
  streams.has_global_seed = seed.has_value();
  ++seed_epoch;
}

uint64_t SeedEpoch() { return seed_epoch.load(std::memory_order_relaxed); }

Philox FreshStream() {
  Streams& streams = TheStreams();
  return {streams.entropy.key, 0, streams.entropy.counter_high + streams.fresh_streams++};
}

Philox NextStream() {
  Streams& streams = TheStreams();
  if (!streams.has_global_seed) return FreshStream();
  const std::lock_guard lock(streams.mutex);
  int64_t op_seed = 0;
  do {
    op_seed = static_cast<int64_t>(streams.seeded.op_seeds());
  } while (op_seed > kMaxSeed);
  return streams.seeded.StreamOf(TruncateSeed(op_seed));
}

Philox TakeFromStream(int64_t op_seed, uint64_t blocks) {
  Streams& streams = TheStreams();
  const std::lock_guard lock(streams.mutex);
  uint64_t& used = streams.seeded.used_blocks[op_seed];
  used += blocks;
  return streams.seeded.StreamOf(op_seed).Skipped(used - blocks);
}

struct StreamsSnapshot::Saved {
  uint64_t fresh_streams;
  Seeded seeded;
};

StreamsSnapshot::StreamsSnapshot() {
  Streams& streams = TheStreams();
  const std::lock_guard lock(streams.mutex);
  saved_ = std::make_shared<Saved>(Saved{streams.fresh_streams, streams.seeded});
}

void StreamsSnapshot::Restore() const {
  Streams& streams = TheStreams();
  const std::lock_guard lock(streams.mutex);
  streams.fresh_streams = saved_->fresh_streams;
  streams.seeded = saved_->seeded;
  streams.has_global_seed = saved_->seeded.global_seed.has_value();
}

}  // namespace tracefn::internal

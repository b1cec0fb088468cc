// The Philox 4x32-10 generator of Salmon, Moraes, Dror and Shaw (2011).
#pragma once

#include <array>
#include <cstdint>

namespace tracefn::internal {

// A place in a stream of 128-bit blocks. Each block is a function of the key and its own counter,
// so threads can fill parts of one output independently.
struct Philox {
  using Block = std::array<uint32_t, 4>;

  static constexpr uint32_t kRounds = 10;
  static constexpr uint32_t kFactors[] = {0xD2511F53, 0xCD9E8D57};
  static constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};

  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;

  Philox Skipped(uint64_t blocks) const {
    const uint64_t low = counter_low + blocks;
    return {key, low, counter_high + (low < blocks ? 1 : 0)};
  }

  Block Generate() const {
    Block x = {Low(counter_low), High(counter_low), Low(counter_high), High(counter_high)};
    uint32_t key0 = Low(key);
    uint32_t key1 = High(key);
#pragma GCC unroll 10
    for (uint32_t round = 0; round < kRounds; ++round) {
      const uint64_t product0 = uint64_t{kFactors[0]} * x[0];
      const uint64_t product1 = uint64_t{kFactors[1]} * x[2];
      x = {High(product1) ^ x[1] ^ key0, Low(product1), High(product0) ^ x[3] ^ key1,
           Low(product0)};
      key0 += kKeySteps[0];
      key1 += kKeySteps[1];
    }
    return x;
  }

  static uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
  static uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }
  static uint64_t Join(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }
};

}  // namespace tracefn::internal

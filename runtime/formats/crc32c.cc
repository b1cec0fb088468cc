#include "tracefn/runtime/formats/crc32c.h"

#include <array>
#include <cstring>

#if defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

namespace tracefn::internal {
namespace {

constexpr uint32_t kReversedPolynomial = 0x82f63b78;

// Table k gives the effect of a byte that k more bytes follow.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t state = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ (state & 1) * kReversedPolynomial;
      table[byte] = state;
    }
  }
  return tables;
}();

uint64_t TakeWord(std::string_view& bytes) {
  uint64_t word;
  std::memcpy(&word, bytes.data(), sizeof(word));
  bytes.remove_prefix(sizeof(word));
  return word;
}

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] uint32_t ExtendByWords(uint32_t crc, std::string_view& bytes) {
  std::string_view rest = bytes;
  uint64_t state = ~crc;
  while (rest.size() >= 8) state = __builtin_ia32_crc32di(state, TakeWord(rest));
  bytes = rest;
  return ~static_cast<uint32_t>(state);
}
#endif

}  // namespace

uint32_t ExtendCrc32cByTable(uint32_t crc, std::string_view bytes) {
  uint32_t state = ~crc;
  while (bytes.size() >= 8) {
    const uint64_t word = TakeWord(bytes) ^ state;
    state = 0;
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) state ^= kTables[7 - k][word >> (8 * k) & 0xff];
  }
  for (const char byte : bytes) state = state >> 8 ^ kTables[0][(state ^ byte) & 0xff];
  return ~state;
}

uint32_t ExtendCrc32c(uint32_t crc, std::string_view bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) crc = ExtendByWords(crc, bytes);
#elif defined(__ARM_FEATURE_CRC32)
  while (bytes.size() >= 8) crc = ~__crc32cd(~crc, TakeWord(bytes));
#endif
  return ExtendCrc32cByTable(crc, bytes);
}

}  // namespace tracefn::internal

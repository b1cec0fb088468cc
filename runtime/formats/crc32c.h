// The checksum of checkpoints: CRC-32C, with Castagnoli's polynomial.
#pragma once

#include <cstdint>
#include <string_view>

namespace tracefn::internal {

// The checksum of what `crc` covers followed by `bytes`. That of nothing is 0.
uint32_t ExtendCrc32c(uint32_t crc, std::string_view bytes);
// The same, as a CPU without the instruction computes it.
uint32_t ExtendCrc32cByTable(uint32_t crc, std::string_view bytes);

// Files store it masked, since the checksum of data that holds its own checksum is weak.
constexpr uint32_t MaskCrc(uint32_t crc) { return (crc >> 15 | crc << 17) + 0xa282ead8U; }

}  // namespace tracefn::internal

// The two 16-bit floats. They only store: arithmetic goes through float.
#pragma once

#include <bit>
#include <cstdint>

namespace tracefn {

// IEEE binary16. Conversion from float rounds to nearest, ties to even.
class Half {
 public:
  constexpr Half() = default;
  constexpr explicit Half(float value) : bits_(Round(value)) {}

  constexpr operator float() const {
    const uint32_t sign = (bits_ & 0x8000U) << 16;
    const uint32_t magnitude = bits_ & 0x7fffU;
    if (magnitude >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | magnitude << 13);
    if (magnitude >= 0x400U) return std::bit_cast<float>(sign | ((magnitude << 13) + kRebias));
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }

 private:
  static constexpr uint32_t kRebias = (127U - 15U) << 23;

  static constexpr uint16_t Round(float value) {
    const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000U;
    const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffffU;
    uint32_t rounded = 0;
    if (magnitude > 0x7f800000U) {
      rounded = 0x7e00U;
    } else if (magnitude >= std::bit_cast<uint32_t>(65520.0F)) {
      rounded = 0x7c00U;
    } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
      // Floats just above 0.5 are spaced like subnormal halves, so the addition rounds for us.
      rounded = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                std::bit_cast<uint32_t>(0.5F);
    } else {
      rounded = (magnitude - kRebias + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    return static_cast<uint16_t>(sign | rounded);
  }

  uint16_t bits_ = 0;
};

// The upper half of a float. Conversion from float rounds to nearest, ties to even.
class BFloat16 {
 public:
  constexpr BFloat16() = default;
  constexpr explicit BFloat16(float value) : bits_(Round(std::bit_cast<uint32_t>(value))) {}

  constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  static constexpr uint16_t Round(uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return static_cast<uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >>
                                 16);
  }

  uint16_t bits_ = 0;
};

}  // namespace tracefn

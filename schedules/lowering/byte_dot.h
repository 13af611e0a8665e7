// The instructions that multiply bytes.
#pragma once

namespace widen {

// How bytes are multiplied and added into 32 bits.
enum class ByteDot {
  kSingleI16,         // smlal
  kPairsOfI16,        // pmaddwd, or for short codes pmaddubsw
  kUnsignedBySigned,  // vpdpbusd
  kSignedBySigned,    // sdot
};

constexpr bool takes_unsigned_codes(ByteDot dot) {
  return dot == ByteDot::kPairsOfI16 || dot == ByteDot::kUnsignedBySigned;
}

}  // namespace widen

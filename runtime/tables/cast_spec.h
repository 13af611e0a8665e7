// What a cast's spec allows.
#pragma once

#include "runtime/tables/block_formats.h"

namespace widen {

// An activation and a gate take these types.
inline bool is_held_by_f32(const TypeInfo &type) {
  return !type.is_block() && holds(WIDEN_F32, type.type);
}

// The least magnitude whose group's scale, in a format that casts write, rounds to infinity in f16.
inline float block_overflow(widen_type type) {
  return 65520.0F * (block_format(type).low.bits == 8 ? 127 : 8);
}

}  // namespace widen

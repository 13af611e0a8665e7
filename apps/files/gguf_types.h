// The tensor types of GGUF files.
#pragma once

#include "runtime/tables/types.h"

namespace widen::files {

struct GgufType {
  uint32_t id;
  const char *name;
  int record_elements = 0, record_bytes = 0;  // 0 if unknown
  widen_type type = WIDEN_NO_TYPE;            // if Widen has it
};

constexpr GgufType readable_gguf_type(uint32_t id, widen_type type) {
  return {id, info(type).name, info(type).record_elements, info(type).bytes(), type};
}

inline constexpr GgufType kGgufTypes[] = {
    readable_gguf_type(0, WIDEN_F32),
    readable_gguf_type(1, WIDEN_F16),
    readable_gguf_type(2, WIDEN_Q4_0),
    readable_gguf_type(3, WIDEN_Q4_1),
    readable_gguf_type(6, WIDEN_Q5_0),
    readable_gguf_type(7, WIDEN_Q5_1),
    readable_gguf_type(8, WIDEN_Q8_0),
    {9, "q8_1"},  // ggml and the gguf package disagree on its size
    readable_gguf_type(10, WIDEN_Q2_K),
    readable_gguf_type(11, WIDEN_Q3_K),
    readable_gguf_type(12, WIDEN_Q4_K),
    readable_gguf_type(13, WIDEN_Q5_K),
    readable_gguf_type(14, WIDEN_Q6_K),
    {15, "q8_k", 256, 292},
    {16, "iq2_xxs", 256, 66},
    {17, "iq2_xs", 256, 74},
    {18, "iq3_xxs", 256, 98},
    {19, "iq1_s", 256, 50},
    readable_gguf_type(20, WIDEN_IQ4_NL),
    {21, "iq3_s", 256, 110},
    {22, "iq2_s", 256, 82},
    readable_gguf_type(23, WIDEN_IQ4_XS),
    readable_gguf_type(24, WIDEN_I8),
    readable_gguf_type(25, WIDEN_I16),
    readable_gguf_type(26, WIDEN_I32),
    readable_gguf_type(27, WIDEN_I64),
    readable_gguf_type(28, WIDEN_F64),
    {29, "iq1_m", 256, 56},
    readable_gguf_type(30, WIDEN_BF16),
    {34, "tq1_0", 256, 54},
    {35, "tq2_0", 256, 66},
    readable_gguf_type(39, WIDEN_MXFP4),
    {40, "nvfp4", 64, 36},
    {41, "q1_0", 128, 18},
    {42, "q2_0", 64, 18},
    readable_gguf_type(43, WIDEN_E4M3),
};

// An id that is not in the table has no name.
constexpr GgufType gguf_type(uint32_t id) {
  for (const GgufType &row : kGgufTypes) {
    if (row.id == id) return row;
  }
  return {id, nullptr};
}

}  // namespace widen::files

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime/core/execution.h"
#include "runtime/core/overlap.h"
#include "runtime/core/packed_weights.h"
#include "runtime/ops/entry_points.h"
#include "runtime/reference/convert.h"
#include "runtime/tables/gemm_variants.h"

namespace widen {
namespace {

// A matrix, or weights that were packed before.
struct Source {
  View matrix;
  PackedWeights packed;

  widen_type type() const { return packed.present() ? packed.header.type : matrix.type; }
  int64_t k() const { return packed.present() ? packed.header.k : matrix.shape[0]; }
  int64_t n() const { return packed.present() ? packed.header.n : matrix.shape[1]; }
};

widen_status open_source(const widen_pack_args &args, Source &source, widen_error *error) {
  WIDEN_TRY(make_view(args.b, "b", source.matrix, error, Blocks::kAllowed));
  if (source.matrix.present() == (args.source != nullptr)) {
    return WIDEN_INVALID(error, "give either b or source, and not both");
  }
  if (args.source != nullptr) {
    WIDEN_TRY(open_packed(args.source, args.source_size, "source", source.packed, error));
    return check_padding(source.packed, "source", error);
  }
  if (source.matrix.device != WIDEN_DEVICE_CPU) {
    return WIDEN_INVALID(error, "b is on a GPU; pack it on the host, and upload the result");
  }
  if (source.matrix.rank != 2) {
    return WIDEN_INVALID(error, "b has shape %s; only a [K, N] matrix can be packed",
                         shape_text(source.matrix).c_str());
  }
  WIDEN_TRY(check_records(source.matrix, 0, "b", error));
  if (source.matrix.elements() <= int64_t{1} << 56) return WIDEN_OK;
  return WIDEN_INVALID(error, "b has more than 2^56 elements, which is too many to pack");
}

// The layout depends on the types alone, so any kernel with these types will do.
widen_status select_packer(const Library &library, const widen_pack_args &args, widen_type b,
                           const widen_context &context, Selection &selection, widen_error *error) {
  for (const widen_type type : {args.a_type, args.accumulator}) {
    if (type == WIDEN_NO_TYPE || is_type(type)) continue;
    return WIDEN_INVALID(error, "a_type or accumulator is %d, which is none of %s", type,
                         type_names().c_str());
  }
  if (is_block(b)) return WIDEN_OK;  // which has one layout for all
  const Spec *only = library.count == 1 ? &library.kernels->spec : nullptr;
  const bool implied =
      only != nullptr && only->b == b && (args.a_type == 0 || args.a_type == only->a);
  Spec wanted;
  wanted.a = args.a_type != 0 ? args.a_type : implied ? only->a : b;
  wanted.b = b;
  wanted.acc = args.accumulator == 0 && implied ? only->acc : args.accumulator;
  WIDEN_TRY(complete(wanted, error));
  for (const Kernel *kernel = library.kernels; kernel < library.kernels + library.count; ++kernel) {
    const Spec &has = kernel->spec;
    if (has.kind == kGemm && has.a == wanted.a && has.b == b && has.acc == wanted.acc) {
      return select_code(*kernel, context.target, selection, error, context);
    }
  }
  return select_kernel(library, wanted, context.target, selection, error, context);
}

PackedHeader make_header(const Source &source, const Selection &selection) {
  // The reference reads any layout.
  const Geometry geometry = selection.code != nullptr ? selection.code->geometry
                                                      : Geometry{1, 1, kBlockPanelColumns, 1, 0};
  PackedHeader header{};
  header.version = packed_version(source.type());
  memcpy(header.magic, kPackedMagic, sizeof(kPackedMagic));
  header.type = source.type();
  header.panel_columns =
      geometry.packed_columns != 0 ? geometry.packed_columns : geometry.panel_columns;
  header.step_length = geometry.step_length;
  header.descending =
      selection.code != nullptr && uses_bf16_dot(selection.kernel->spec, geometry) ? 1 : 0;
  header.k = source.k();
  header.n = source.n();
  return header;
}

void pack_elements(const Source &source, const PackedHeader &header, int64_t panel, char *packed) {
  const int bytes = info(header.type).bytes();
  const int64_t first = panel * header.panel_columns;
  const int64_t columns = std::min<int64_t>(header.panel_columns, header.n - first);
  const auto for_each_element = [&](const auto &visit) {
    for (int64_t row = 0; row < header.k; ++row) {
      char *elements = packed + header.offset_of(row, first);
      for (int64_t column = 0; column < columns; ++column)
        visit(row, first + column, elements + column * header.step_length * bytes);
    }
  };
  memset(packed + sizeof(header) + panel * header.panel_elements() * bytes, 0,
         header.panel_elements() * bytes);
  if (source.packed.present()) {
    for_each_element([&](int64_t row, int64_t column, char *element) {
      memcpy(element, source.packed.at(row, column), bytes);
    });
  } else {
    pack_panel(header, panel, source.matrix, packed);
  }
  if (!is_integer(header.type)) return;
  auto *sums = reinterpret_cast<int64_t *>(packed + header.sums_offset());
  std::fill_n(sums + first, header.panel_columns, 0);
  for_each_element([&](int64_t /*row*/, int64_t column, const char *element) {
    sums[column] += reference::load_integer(header.type, element);
  });
}

// With K = 0, a bare header can describe 10^8 panels that hold nothing.
template <typename Body>
widen_status for_each_panel(const PackedHeader &header, const Execution &execution,
                            const Body &body, widen_error *error) {
  const int64_t elements = header.panels() * header.panel_elements();
  const auto task = [&](int64_t panel, Workspace) {
    body(panel);
    return true;
  };
  return execution.run(elements > 0 || is_integer(header.type) ? header.panels() : 0,
                       execution.threads_for(static_cast<double>(elements), 1 << 16), 0, task,
                       error);
}

int32_t least_exponent(const char *elements, int64_t count) {
  int32_t least = kNoExponent;
  for (int64_t index = 0; index < count; ++index) {
    uint16_t bits = 0;
    memcpy(&bits, elements + 2 * index, 2);
    if ((bits & 0x7FFF) != 0) least = std::min(least, bits >> 7 & 0xFF);
  }
  return least;
}

widen_status check_destination(const widen_pack_args &args, const Source &source, int64_t size,
                               widen_error *error) {
  if (reinterpret_cast<uintptr_t>(args.packed) % sizeof(int64_t) != 0) {
    return WIDEN_INVALID(error, "packed is not aligned to 8 bytes");
  }
  if (args.packed_capacity < static_cast<uint64_t>(size)) {
    return WIDEN_INVALID(error, "packed_capacity is %zu bytes, and these weights need %" PRId64,
                         args.packed_capacity, size);
  }
  WIDEN_TRY(check_data(source.matrix, "b", error));
  const View destination = byte_range(args.packed, size);
  if (!source.packed.present())
    return check_no_overlap(destination, as_bytes(source.matrix, 0), "b", error);
  return check_no_overlap(destination, byte_range(args.source, source.packed.header.size()),
                          "source", error);
}

widen_status check_unpacked(const View &b, const PackedWeights &weights, widen_error *error) {
  const PackedHeader &header = weights.header;
  if (b.device != WIDEN_DEVICE_CPU)
    return WIDEN_INVALID(error, "b is on a GPU; unpack on the host, and upload the result");
  if (b.type != header.type || b.rank != 2 || b.shape[0] != header.k || b.shape[1] != header.n) {
    return WIDEN_INVALID(error, "b is %s%s, but packed holds %s[%" PRId64 ", %" PRId64 "]",
                         info(b.type).name, shape_text(b).c_str(), info(header.type).name, header.k,
                         header.n);
  }
  WIDEN_TRY(check_records(b, 0, "b", error));
  WIDEN_TRY(check_data(b, "b", error));
  WIDEN_TRY(check_no_self_overlap(as_bytes(b, 0), error));
  return check_no_overlap(as_bytes(b, 0), byte_range(weights.data, header.size()), "packed", error);
}

}  // namespace

widen_status gemm_pack(const Library &library, const widen_pack_args *given, widen_error *error) {
  widen_pack_args args;
  WIDEN_TRY(read_sized(given, args, "widen_pack_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  Source source;
  WIDEN_TRY(open_source(args, source, error));
  Selection selection;
  WIDEN_TRY(select_packer(library, args, source.type(), execution.context(), selection, error));
  PackedHeader header = make_header(source, selection);
  if (args.packed == nullptr && args.packed_size == nullptr) {
    return WIDEN_INVALID(error, "packed and packed_size are both NULL, so there is nothing to do");
  }

  if (args.packed != nullptr) {
    WIDEN_TRY(check_destination(args, source, header.size(), error));
    char *packed = static_cast<char *>(args.packed);
    const int64_t elements = header.panels() * header.panel_elements();
    if (elements > 0) memset(packed + header.sums_offset() - sizeof(int64_t), 0, sizeof(int64_t));
    if (is_block(header.type) && source.packed.present()) {
      memcpy(packed, source.packed.data, header.size());
    } else {
      const auto fill = [&](int64_t panel) {
        is_block(header.type) ? pack_panel(header, panel, source.matrix, packed)
                              : pack_elements(source, header, panel, packed);
      };
      WIDEN_TRY(for_each_panel(header, execution, fill, error));
    }
    if (header.type == WIDEN_BF16) {
      header.least_exponent = least_exponent(packed + sizeof(header), elements);
    }
    header.checksum = header.right_checksum();
    memcpy(packed, &header, sizeof(header));
  }
  if (args.packed_size != nullptr) *args.packed_size = header.size();
  return WIDEN_OK;
}

widen_status gemm_unpack(const Library & /*library*/, const widen_unpack_args *given,
                         widen_error *error) {
  widen_unpack_args args;
  WIDEN_TRY(read_sized(given, args, "widen_unpack_args", error));
  Execution execution;
  WIDEN_TRY(execution.prepare(args.context, error));
  if (args.packed == nullptr) return WIDEN_INVALID(error, "packed is NULL");
  PackedWeights weights;
  WIDEN_TRY(open_packed(args.packed, args.packed_size, "packed", weights, error));
  WIDEN_TRY(check_padding(weights, "packed", error));
  View b;
  WIDEN_TRY(require_view(args.b, "b", b, error, Blocks::kAllowed));
  WIDEN_TRY(check_unpacked(b, weights, error));
  const auto copy = [&](int64_t panel) { unpack_panel(weights, panel, b); };
  return for_each_panel(weights.header, execution, copy, error);
}

}  // namespace widen

// libFuzzer targets for Widen's own parsers. WIDEN_FUZZ names one. A parser may refuse its input
// with std::invalid_argument or a status; what it accepts must survive being written and read
// again.
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>

#include "apps/files/npy.h"
#include "apps/files/safetensors.h"
#include "generators/spec_parser.h"
#include "runtime/entry_points.h"

namespace {

using namespace widen;
using namespace widen::files;

void require(bool holds) {
  if (!holds) abort();
}

// A second reading may not refuse.
template <typename Read>
auto again(const Read &read) noexcept {
  return read();
}

Array elements_of(const StoredTensor &stored) {
  const std::shared_ptr<char> unowned(const_cast<char *>(stored.payload.data()), [](char *) {});
  return decode(stored, unowned, stored.element_bytes == 1 ? WIDEN_E4M3 : WIDEN_BF16);
}

void require_same(const StoredTensor &stored, const Array &array) {
  require(stored.shape == array.shape && stored.payload == array.bytes());
}

void npy(std::string_view file) {
  const Array array = elements_of(parse_npy(file));
  const std::string written = npy_header(array.type, array.shape).append(array.bytes());
  require_same(again([&] { return parse_npy(written); }), array);
}

void safetensors(std::string_view file) {
  const Array array = elements_of(parse_safetensors(file, "x"));
  SafetensorsImage image = with_tensor(file, "copy", array);
  for (const std::string_view payload : image.payloads) image.header += payload;
  require_same(again([&] { return parse_safetensors(image.header, "copy"); }), array);
}

void spec(std::string_view text) {
  const Spec first = parse_spec(std::string(text));
  const Spec second = again([&] { return parse_spec(spec_text(first).c_str()); });
  require(memcmp(&first, &second, sizeof(Spec)) == 0);
}

// Repacks weights, with a library that has every type's reference and no more.
void packed(std::string_view bytes) {
  static Kernel kernel{};
  Library library{};
  library.make = [](const Spec &wanted, widen_error *) -> const Kernel * {
    kernel.spec = wanted;
    return &kernel;
  };
  const auto repack = [&](std::string_view source) {
    // Exactly as long as the source, and aligned, which a view of the fuzzer's data need not be.
    const std::vector<char> copy(source.begin(), source.end());
    size_t size = 0;
    widen_pack_args args{};
    args.struct_size = sizeof(args);
    args.source = copy.data();
    args.source_size = copy.size();
    args.packed_size = &size;
    if (gemm_pack(library, &args, nullptr) != WIDEN_OK || size > 1 << 20) return std::string();
    std::string result(size, '?');
    args.packed = result.data();
    args.packed_capacity = size;
    require(gemm_pack(library, &args, nullptr) == WIDEN_OK);
    return result;
  };
  const std::string once = repack(bytes);
  if (once.empty()) throw std::invalid_argument("refused");
  require(repack(once) == once);
}

}  // namespace

// Returns whether the parser accepted the input.
bool parse(std::string_view input) {
  static const std::map<std::string, void (*)(std::string_view)> kTargets = {
      {"npy", npy}, {"safetensors", safetensors}, {"spec", spec}, {"packed", packed}};
  const char *name = getenv("WIDEN_FUZZ");
  try {
    kTargets.at(name != nullptr ? name : "")(input);
    return true;
  } catch (const std::invalid_argument &) {
    return false;
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  parse({reinterpret_cast<const char *>(data), size});
  return 0;
}

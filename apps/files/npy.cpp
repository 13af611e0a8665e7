#include "apps/files/npy.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

namespace widen::files {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (rest_.substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(printable(token));
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) fail("its end");
  }

  // Items separated by commas, with an optional last one.
  template <typename ReadItem>
  void sequence(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  // The rest of a list whose bracket has been accepted.
  void skip_list() {
    for (size_t depth = 1; depth > 0;) {
      rest_.remove_prefix(std::min(rest_.find_first_of("[]'\""), rest_.size()));
      if (accept("[")) {
        ++depth;
      } else if (accept("]")) {
        --depth;
      } else {
        string();
      }
    }
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) fail("True or False");
    return false;
  }

  int64_t extent() {
    skip_space();
    int64_t value = 0;
    const auto [end, fault] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (fault != std::errc() || value < 0) fail("an extent of the shape");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2
    return value;
  }

  [[noreturn]] void fail(const std::string &wanted) const {
    throw std::invalid_argument("the .npy header is damaged: expected " + wanted + " at " +
                                printable(rest_.substr(0, 20)) + "; save the file again");
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

void set_type(std::string_view descr, StoredTensor &stored) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const StoredType *type = std::find_if(std::begin(kStoredTypes), std::end(kStoredTypes),
                                        [code](const StoredType &row) { return code == row.npy; });
  if (type == std::end(kStoredTypes)) {
    const std::string what = code.substr(0, 1) == "c"   ? "complex numbers, dtype "
                             : code.substr(0, 1) == "O" ? "pickled Python objects, dtype "
                                                        : "dtype ";
    stored.refusal = "it holds " + what + printable(descr) +
                     ", which Widen cannot read; save plain integers or floats of up to 64 bits, "
                     "as with astype(numpy.float32)";
  } else {
    stored.set_type(*type);
    stored.big_endian = descr[0] == '>';
    stored.is_raw = code[0] == 'V';
  }
  if (stored.is_raw || stored.element_bytes == 0) stored.type_name = descr;
  // ml_dtypes saves bf16 alone as V2, but many types as V1.
  if (code == "V1") stored.type = WIDEN_NO_TYPE;
}

StoredTensor read_header(HeaderReader header) {
  StoredTensor stored;
  std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
  header.sequence("{", "}", [&] {
    const HeaderReader before_key = header;
    const std::string_view key = header.string();
    if (missing.erase(key) == 0) before_key.fail("descr, fortran_order and shape, once each,");
    header.expect(":");
    if (key == "shape") {
      header.sequence("(", ")", [&] { stored.shape.push_back(header.extent()); });
    } else if (key == "fortran_order") {
      stored.fortran_order = header.boolean();
    } else if (header.accept("[")) {
      header.skip_list();
      set_type("structured", stored);
    } else {
      set_type(header.string(), stored);
    }
  });
  if (!missing.empty()) header.fail("the key " + printable(*missing.begin()));
  header.expect_end();
  return stored;
}

std::string_view take(std::string_view &file, uint64_t count) {
  require_bytes("the header", count, file.size());
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

}  // namespace

bool is_npy(std::string_view file) {
  return file.substr(0, kMagic.size()) == kMagic;
}

StoredTensor read_npy(std::string_view start, uint64_t size) {
  if (!is_npy(start)) throw std::invalid_argument("it is not a .npy file");
  std::string_view rest = start.substr(kMagic.size());
  const uint64_t version = read_unsigned(take(rest, 2).substr(0, 1));
  if (version < 1 || version > 3) {
    throw std::invalid_argument("it has .npy version " + std::to_string(version) +
                                ", and Widen reads versions 1 to 3");
  }
  const uint64_t length = read_unsigned(take(rest, version == 1 ? 2 : 4));
  StoredTensor stored = read_header(HeaderReader(take(rest, length)));
  int64_t bytes = 0;
  try {
    bytes = checked_bytes(stored.shape, stored.element_bytes);
  } catch (const std::invalid_argument &limit) {
    stored.refusal = limit.what();  // the rest of its archive can still be read
  }
  require_bytes("shape " + list_text(stored.shape), bytes, size - (start.size() - rest.size()));
  // As in numpy.load, whatever follows the first array is ignored.
  stored.payload = rest.substr(0, bytes);
  return stored;
}

std::string npy_header(const Array &array) {
  constexpr size_t kAlignment = 64;
  const StoredType &stored = stored_type(array.type, array.is_boolean);
  const std::string list = list_text(array.shape);
  std::string text = std::string("{'descr': '") +
                     (stored.bytes == 1 || stored.npy[0] == 'V' ? "|" : "<") + stored.npy +
                     "', 'fortran_order': False, 'shape': (" + list.substr(1, list.size() - 2) +
                     (array.rank() == 1 ? ",), }" : "), }");
  const std::string start = std::string(kMagic) + unsigned_bytes(1, 2);
  text.append(kAlignment - 1 - (start.size() + 2 + text.size()) % kAlignment, ' ') += '\n';
  return start + unsigned_bytes(text.size(), 2) + text;
}

}  // namespace widen::files

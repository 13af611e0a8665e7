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

constexpr std::string_view kStructured = "structured";

struct Header {
  std::string_view descr;
  StoredTensor stored;  // with no element_bytes, if Widen cannot read the type
};

[[noreturn]] void refuse_type(std::string_view descr) {
  const std::string_view kind = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0, 1);
  const std::string what = kind == "c"   ? "complex numbers, dtype "
                           : kind == "O" ? "pickled Python objects, dtype "
                                         : "dtype ";
  throw std::invalid_argument(
      "it holds " + (descr == kStructured ? "a structured dtype" : what + printable(descr)) +
      ", which Widen cannot read; save plain integers or floats of up to 64 bits, as with "
      "astype(numpy.float32)");
}

std::string_view read_descr(HeaderReader &header) {
  if (!header.accept("[")) return header.string();
  header.skip_list();
  return kStructured;
}

void set_type(std::string_view descr, StoredTensor &stored) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  stored.big_endian = descr.substr(0, 1) == ">";
  // ml_dtypes saves e5m2 as f1, and its other types as V1 and V2.
  if (code == "V1" || code == "V2" || code == "f1") {
    stored.element_bytes = code[1] - '0';
    if (code == "f1") stored.only_raw_type = WIDEN_E5M2;
    return;
  }
  const StoredType *type = std::find_if(std::begin(kStoredTypes), std::end(kStoredTypes),
                                        [code](const StoredType &row) { return code == row.npy; });
  if (type == std::end(kStoredTypes)) return;
  stored.type = type;
  stored.element_bytes = type->bytes;
}

Header read_header(HeaderReader header) {
  std::string_view descr;
  StoredTensor stored;
  std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
  header.sequence("{", "}", [&] {
    const HeaderReader before_key = header;
    const std::string_view key = header.string();
    if (missing.erase(key) == 0) before_key.fail("descr, fortran_order and shape, once each,");
    header.expect(":");
    if (key == "descr") {
      descr = read_descr(header);
    } else if (key == "shape") {
      header.sequence("(", ")", [&] { stored.shape.push_back(header.extent()); });
    } else {
      stored.fortran_order = header.boolean();
    }
  });
  if (!missing.empty()) header.fail("the key " + printable(*missing.begin()));
  header.expect_end();
  set_type(descr, stored);
  return {descr, stored};
}

std::string_view take(std::string_view &file, uint64_t count, const std::string &what) {
  require_bytes(what, count, file.size());
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view &file) {
  if (!is_npy(file)) throw std::invalid_argument("it is not a .npy file");
  const std::string_view start = take(file, kMagic.size() + 2, "the header");
  const uint64_t version = read_unsigned(start.substr(kMagic.size(), 1));
  if (version < 1 || version > 3) {
    throw std::invalid_argument("it has .npy version " + std::to_string(version) +
                                ", and Widen reads versions 1 to 3");
  }
  const uint64_t length = read_unsigned(take(file, version == 1 ? 2 : 4, "the header"));
  return read_header(HeaderReader(take(file, length, "the header")));
}

}  // namespace

bool is_npy(std::string_view file) {
  return file.substr(0, kMagic.size()) == kMagic;
}

StoredTensor parse_npy(std::string_view file) {
  auto [descr, stored] = take_header(file);
  if (stored.element_bytes == 0) refuse_type(descr);
  // As in numpy.load, whatever follows the first array is ignored.
  const int64_t bytes = checked_bytes(stored.shape, stored.element_bytes);
  stored.payload = take(file, bytes, "shape " + list_text(stored.shape));
  return stored;
}

ListedTensor list_npy(std::string_view start, uint64_t size) {
  std::string_view rest = start;
  const auto [descr, stored] = take_header(rest);
  if (stored.element_bytes > 0) {
    require_bytes("shape " + list_text(stored.shape),
                  checked_bytes(stored.shape, stored.element_bytes),
                  size - (start.size() - rest.size()));
  }
  const std::string type = stored.type != nullptr          ? listed_name(*stored.type)
                           : is_type(stored.only_raw_type) ? info(stored.only_raw_type).name
                                                           : std::string(descr);
  return {"", type, stored.shape};
}

std::string npy_header(widen_type type, const Shape &shape) {
  constexpr size_t kAlignment = 64;
  const StoredType &stored = stored_type(type);
  const std::string list = list_text(shape);
  std::string text = std::string("{'descr': '") +
                     (stored.bytes == 1 || is_raw_in_npy(type) ? "|" : "<") + stored.npy +
                     "', 'fortran_order': False, 'shape': (" + list.substr(1, list.size() - 2) +
                     (shape.size() == 1 ? ",), }" : "), }");
  const std::string start = std::string(kMagic) + unsigned_bytes(1, 2);
  text.append(kAlignment - 1 - (start.size() + 2 + text.size()) % kAlignment, ' ') += '\n';
  return start + unsigned_bytes(text.size(), 2) + text;
}

}  // namespace widen::files

// The front ends' one rule for the shape of a bias, of scales and of zero points.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include "apps/files/array.h"

namespace widen::harness {

// What the C interface takes: `given`, with axes of extent 1 added or dropped. `name` is that of
// the option, and `product` is [..., M, N]. Throws std::invalid_argument if it is ambiguous.
inline files::Shape vector_shape(const std::string &name, const files::Shape &given,
                                 const files::Shape &product, bool a_is_vector, bool b_is_vector) {
  using files::list_text;
  using files::Shape;
  const auto fits = [](const Shape &shape, const Shape &to) {
    return shape.size() <= to.size() &&
           std::equal(shape.rbegin(), shape.rend(), to.rbegin(),
                      [](int64_t has, int64_t wanted) { return has == wanted || has == 1; });
  };
  const auto without = [](Shape shape, int from_end) {
    shape.erase(shape.end() + from_end);
    return shape;
  };
  if (given.size() < 2) return given;
  const bool of_rows = name.find("a_") == 0 || name.find("--a-") == 0;
  const int across = of_rows ? -1 : -2;

  // First comes NumPy's reading, in which the result has no axis for a vector's missing one.
  Shape result = a_is_vector ? without(product, -2) : product;
  if (b_is_vector) result.pop_back();
  Shape matrix = given;
  if (b_is_vector) matrix.push_back(1);
  if (a_is_vector) matrix.insert(matrix.end() - 1, 1);
  const bool broadcasts = fits(given, result);
  if (broadcasts && matrix.end()[across] == 1) return without(matrix, across);

  // Checkpoints keep scales as one row or one column, and the C interface takes [batches, length].
  const Shape wanted = without(product, across);
  const bool is_column = given.back() == 1 && given.end()[-2] != 1;
  const bool is_bias = name.find("bias") != std::string::npos;
  Shape line = without(given, is_column ? -1 : -2);
  if (is_column ? !is_bias && !fits(given, wanted) && fits(line, wanted)
                : given.end()[-2] == 1 && fits(line, wanted)) {
    return line;
  }
  if (!is_column && !broadcasts && fits(given, wanted)) return given;
  Shape plain = product;
  plain.end()[across] = 1;
  throw std::invalid_argument(name + " has shape " + list_text(given) +
                              ", but takes a value for each " + (of_rows ? "row" : "column") +
                              ": a vector, or " + list_text(plain) +
                              (is_bias ? "; add any other shape as C" : ""));
}

}  // namespace widen::harness

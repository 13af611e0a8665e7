// What the files of widen._core share.
#pragma once

#include "apps/python/arguments.h"
#include "runtime/ops/entry_points.h"

namespace widen::python {

// Null until a call needs a kernel that the catalogue lacks.
inline decltype(Library::make) make_kernel = nullptr;

template <typename Args>
using Entry = widen_status (*)(const Library &, const Args *, widen_error *);

template <typename Args>
widen_status call(Entry<Args> entry, const Args &args, widen_error *error) {
  const Library library{kCatalogue.kernels, kCatalogue.count, make_kernel};
  const Unlocked unlocked;
  return entry(library, &args, error);
}

// Completes the spec. A product's default follows its epilogue, so that a scaled sum of bytes is
// not rounded to an integer unasked.
inline widen_status choose_result_type(Spec &spec, widen_error *error) {
  const bool follows_epilogue = spec.kind == kGemm && spec.out == WIDEN_NO_TYPE;
  WIDEN_TRY(complete(spec, error));
  if (follows_epilogue && is_float(epilogue_type(spec))) spec.out = epilogue_type(spec);
  return WIDEN_OK;
}

// out = name(x, y), where only pow heeds y.
void elementary(const nb::str &name, nb::handle first, nb::handle second, nb::handle result);
// None if the call is declined.
nb::object shortcut(const nb::tuple &signature, const nb::tuple &operands, const nb::dict &options);

}  // namespace widen::python

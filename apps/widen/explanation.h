// The phrases that `widen explain` uses for every operation.
#pragma once

#include <string>
#include <vector>

#include "runtime/tables/spec.h"

namespace widen::cli {

std::string type_name(widen_type type);
// A label, and beside it one line for each part.
std::string labelled(const std::string &label, const std::vector<std::string> &parts);

std::string roundoff_text(widen_type type);  // u = 2^-24
std::string narrowing(widen_type out);
// The labelled line. `why_default` is given unless the spec asks for another type.
std::string explain_accumulator(const Spec &spec, const std::string &why_default);

}  // namespace widen::cli

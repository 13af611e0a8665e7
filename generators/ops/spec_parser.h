// Reads specs, types and targets from text. Bad text throws std::invalid_argument, whose message
// names the cause and lists what would be valid.
#pragma once

#include <string>
#include <vector>

#include "runtime/tables/spec.h"
#include "runtime/tables/targets.h"

namespace widen {

widen_type parse_type(const std::string &name);

// Sets one key. A flag takes "", "yes" or "no".
void set_key(Spec &spec, const std::string &key, const std::string &value);

// The spec with its defaults filled in.
Spec completed(Spec spec);

// "gemm b=f16 a=f16 alpha", completed.
Spec parse_spec(const std::string &text);

// A list separated by commas, of targets, families and "host". The result is in table order.
std::vector<widen_target> parse_targets(const std::string &list);

}  // namespace widen

#include "apps/widen/explanation.h"

namespace widen::cli {

std::string type_name(widen_type type) {
  return info(type).name;
}

std::string labelled(const std::string &label, const std::vector<std::string> &parts) {
  std::string text;
  for (const std::string &part : parts) {
    text += Text().add("%-13s", text.empty() ? label.c_str() : "").c_str() + part + "\n";
  }
  return text;
}

std::string roundoff_text(widen_type type) {
  return "u = 2^-" + std::to_string(info(type).fraction_bits() + 1);
}

std::string narrowing(widen_type out) {
  const TypeInfo &type = info(out);
  const std::string beyond = !type.is_float() ? "saturating, with NaN as 0"
                             : type.saturates ? "saturating finite values"
                                              : "overflowing to infinity";
  return "round once to " + type_name(out) + ", to nearest even, " + beyond;
}

std::string explain_accumulator(const Spec &spec, const std::string &why_default) {
  const widen_type usual = default_accumulator(spec);
  const std::string why =
      spec.acc == usual
          ? why_default
          : "as asked; it holds every operand value (the default is " + type_name(usual) + ")";
  return labelled("Accumulator", {type_name(spec.acc) + ", " + why});
}

}  // namespace widen::cli

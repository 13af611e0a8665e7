#include "apps/widen/front_end.h"

#include <CLI/CLI.hpp>

namespace widen::cli {

const FrontEnd &front_end(Kind kind) {
#define WIDEN_ROW(kind, name) &kind##FrontEnd,
  constexpr const FrontEnd *kFrontEnds[] = {WIDEN_OPERATIONS(WIDEN_ROW)};
#undef WIDEN_ROW
  return *kFrontEnds[kind];
}

std::shared_ptr<Request> request_for(Kind kind) {
  std::shared_ptr<Request> request(front_end(kind).new_request());
  request->spec.kind = kind;
  return request;
}

std::string add_operations(CLI::App &parent, Usage FrontEnd::*usage,
                           void (*fill)(CLI::App &command, Kind kind, const char *examples)) {
  parent.require_subcommand(1);
  std::string examples;
  for (int32_t number = 0; number < kKindCount; ++number) {
    const auto kind = static_cast<Kind>(number);
    const Usage &its = front_end(kind).*usage;
    if (its.description == nullptr) continue;
    fill(*parent.add_subcommand(kKindNames[kind], its.description), kind, its.examples);
    examples += its.examples;
  }
  return examples;
}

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

const char *activation_text(widen_activation activation) {
  constexpr const char *kTexts[kAnyActivation + 1] = {"no activation",
                                                      "ReLU",
                                                      "GELU, within 3 u |x| of the erf form",
                                                      "SiLU, with an exp that is within 2 ulp",
                                                      "GELU, within 3 u |x| of the tanh form",
                                                      "tanh, within 2 ulp",
                                                      "the sigmoid, within 3 ulp",
                                                      "exp, within 2 ulp",
                                                      "the call's activation"};
  return kTexts[activation];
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

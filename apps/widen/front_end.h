// All that the command line knows of an operation: its files and flags, and the words about it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/harness/exact/oracle.h"
#include "apps/harness/problem.h"
#include "apps/widen/commands.h"
#include "apps/widen/inputs.h"
#include "generators/compiler/pipelines.h"
#include "runtime/tables/spec.h"

namespace widen::cli {

// A call as `run` and `check` are asked for it.
struct Request {
  virtual ~Request() = default;

  Spec spec;     // has its kind, and then the keys that flags set
  Array result;  // load() allocates it

  // As in options.h, these write into the request.
  virtual void add_options(CLI::App &command) = 0;
  // As the flags name them. A raw result may have one of these types.
  virtual Types operand_types() const { return {}; }
  // Reads the files. The problem lives as long as the request, and writes into `result`.
  virtual const harness::Problem &load(const widen_context &context) = 0;
  // Once the problem has run.
  virtual void warn() const {}
  // Of the loaded problem, if the operation has `check`.
  virtual std::unique_ptr<exact::Oracle> oracle() const { return nullptr; }
};

// The help of a subcommand. Without a description, the operation lacks that command.
struct Usage {
  const char *description = nullptr;
  const char *examples = "";
};

struct FrontEnd {
  Usage run, check, tune;
  Request *(*new_request)();
  // Labelled lines: the accumulator and why, the order of operations, and the error or the limit.
  std::string (*explain_arithmetic)(const Spec &spec);
  // Labelled lines about a pipeline of `code`, if there is anything to say.
  std::string (*explain_schedule)(const PipelineId &id, const TargetCode &code) = nullptr;
};

#define WIDEN_DECLARE(kind, name) extern const FrontEnd kind##FrontEnd;
WIDEN_OPERATIONS(WIDEN_DECLARE)
#undef WIDEN_DECLARE

const FrontEnd &front_end(Kind kind);

template <typename Own>
Request *new_request() {
  return new Own;
}
std::shared_ptr<Request> request_for(Kind kind);

// Adds a subcommand for each operation that has this usage, and has `fill` complete it. Returns the
// examples of them all.
std::string add_operations(CLI::App &parent, Usage FrontEnd::*usage,
                           void (*fill)(CLI::App &command, Kind kind, const char *examples));

// The phrases that `widen explain` uses for every operation.
std::string type_name(widen_type type);
// A label, and beside it one line for each part.
std::string labelled(const std::string &label, const std::vector<std::string> &parts);

std::string roundoff_text(widen_type type);  // u = 2^-24
std::string narrowing(widen_type out);
const char *activation_text(widen_activation activation);
// The labelled line. `why_default` is given unless the spec asks for another type.
std::string explain_accumulator(const Spec &spec, const std::string &why_default);

}  // namespace widen::cli

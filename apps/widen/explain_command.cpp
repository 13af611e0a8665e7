#include <CLI/CLI.hpp>
#include <iostream>
#include <sstream>

#include "apps/widen/front_end.h"
#include "apps/widen/options.h"
#include "generators/compiler/gpu_programs.h"
#include "generators/ops/spec_parser.h"

namespace widen::cli {
namespace {

struct ExplainRequest {
  SpecWords words;
  std::string target = "host";
  std::string variant;
  bool assembly = false;
};

// Of the loops that hold no other, the one with the most vector instructions. A GEMM's is among
// those of its segments' sums of bytes, or else of its block sums.
std::string inner_loop(const std::string &assembly) {
  std::istringstream lines(assembly);
  std::string best;
  std::string label;
  std::string body;
  std::pair<int, int> rank;
  std::pair<int, int> best_rank = {0, -1};
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind(".LBB", 0) == 0) {
      label = line.substr(0, line.find(':'));
      body = label + ":\n";
      const auto is_of = [&](const char *loop) { return line.find(loop) != std::string::npos; };
      rank = {is_of("for_segment_sum") ? 2 : static_cast<int>(is_of("for_block_sum")), 0};
    }
    if (line.size() < 2 || line[0] != '\t' || line[1] == '.') continue;
    line = CLI::detail::rtrim(
        line.erase(std::min({line.size(), line.find(" # "), line.find(" // ")})));
    body += line + "\n";
    if (line.find("mm") != std::string::npos || line.find("\tv") != std::string::npos)
      ++rank.second;
    const bool loops = !label.empty() && line.substr(line.find_last_of(" \t") + 1) == label;
    if (loops && rank > best_rank) std::tie(best, best_rank) = std::pair{body, rank};
  }
  return best.empty() ? assembly : best;
}

int choose_variant(const Spec &spec, const TargetCode &code, const std::string &wanted,
                   std::string &names) {
  int chosen = -1;
  for (int variant = 0; variant < kMaxVariants; ++variant) {
    if (!code.has(variant)) continue;
    const std::string name =
        (is_gpu(code.target) ? gpu_variant_name : variant_name)(spec.kind, variant);
    names += (names.empty() ? "" : ", ") + name;
    if (chosen < 0 && (wanted.empty() || present_variant_name(wanted) == name)) chosen = variant;
  }
  if (chosen >= 0) return chosen;
  throw std::invalid_argument("this kernel has no variant '" + wanted + "'; it has " + names);
}

void explain_code(const ExplainRequest &request, const Spec &spec, widen_target target,
                  std::ostream &text) {
  const bool on_gpu = is_gpu(target);
  if (on_gpu) require_gpu_code(spec, target);
  const TargetCode code = plan_code(spec, target);
  std::string names;
  const PipelineId id =
      pipeline_of(spec, target, choose_variant(spec, code, request.variant, names));
  if (const auto explain = front_end(spec.kind).explain_schedule) text << explain(id, code);
  text << "Variants     " << names << "\n\nLoop nest of ";
  if (on_gpu) {
    text << "a block of " << gpu_variant_name(spec.kind, id.variant) << ":\n" << gpu_loop_nest(id);
    if (request.assembly) text << "\nKernel:\n" << gpu_assembly(id);
  } else {
    text << variant_name(spec.kind, id.variant) << ":\n" << pipeline_loop_nest(id);
    if (request.assembly) text << "\nInner loop:\n" << inner_loop(pipeline_assembly(id));
  }
}

void explain(const ExplainRequest &request) {
  const Spec spec = request.words.spec();
  const widen_target target = parse_targets(request.target).back();
  std::ostringstream text;
  text << spec_text(spec).c_str() << "\n\n"
       << front_end(spec.kind).explain_arithmetic(spec) << "Target       "
       << target_info(target).name << '\n';
  if (target != WIDEN_TARGET_REFERENCE) explain_code(request, spec, target, text);
  std::cout << text.str();
}

}  // namespace

void add_explain_command(CLI::App &app) {
  const auto request = std::make_shared<ExplainRequest>();
  CLI::App *command = app.add_subcommand("explain", "Describe a kernel's arithmetic and schedule");
  command->footer(
      "Examples:\n"
      "  widen explain gemm a=f16 b=f16\n"
      "  widen explain gemm --a u8 --b i8 --target x86-avx512-dot --variant short --asm");
  add_spec_words(*command, request->words);
  add_text(*command, "--target", "TARGET",
           "Any target, also one that this machine lacks (default: host)", request->target);
  add_text(*command, "--variant", "NAME", "The pipeline to show (default: the first)",
           request->variant);
  command->add_flag("--asm", request->assembly, "Also print the assembly of the inner loop");
  command->callback([request] { explain(*request); });
}

}  // namespace widen::cli

// From a spec and a target to compiled pipelines. Shows no Halide type, and throws
// std::runtime_error on failure.
#pragma once

#include <string>
#include <vector>

#include "generators/compiler/systems.h"
#include "generators/compiler/tuned_spec.h"
#include "runtime/tables/kernel.h"

namespace widen {

// What a target's schedule makes of a spec, known without compiling. It has no pipelines yet.
TargetCode plan_code(const Spec &spec, widen_target target, const Schedule &tuning = {});

// One pipeline of a kernel.
struct PipelineId {
  Spec spec;
  widen_target target;
  int variant;
  // If this is an instruction set, the target's schedule is compiled for it, with dot instructions
  // imitated.
  widen_target modelled_on = WIDEN_TARGET_HOST;
  Schedule tuning{};
};

// That which a kernel runs for one of its variants. Kernels share it where their code would be
// equal.
PipelineId pipeline_of(const Spec &spec, widen_target target, int variant,
                       const Schedule &tuning = {});

const char *variant_name(Kind kind, int variant);
// Tuning files and command lines may hold the name that a variant, or its predecessor, had.
std::string present_variant_name(const std::string &name);

// Spec, target and variant, as in widen_gemm_a_f16_b_f16_out_f32_x86_avx2_short.
std::string pipeline_symbol(const PipelineId &id);

// Tells apart any two pipelines whose code could differ.
std::string pipeline_key(const PipelineId &id, const Destination &to = {});

// The bytes of an object that needs nothing but libc. It defines a Pipeline, whose name is the
// symbol, the destination's suffix and _argv.
std::string compile_pipeline(const PipelineId &id, const Destination &to = {});

std::string pipeline_assembly(const PipelineId &id);
std::string pipeline_loop_nest(const PipelineId &id);

}  // namespace widen

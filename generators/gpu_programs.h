// The GPU side of pipelines.h.
#pragma once

#include <string>

#include "generators/pipelines.h"

namespace widen {

Level plan_gpu_level(const Spec &spec, widen_target target);

const char *gpu_variant_name(Kind kind, int variant);

// A gpu::Program, followed by its PTX or SPIR-V.
std::string gpu_program(const PipelineId &id);

// Writes the pipeline that returns that program, for the CPUs of `family`.
void compile_gpu_pipeline(const PipelineId &id, const std::string &family,
                          const std::filesystem::path &object);

}  // namespace widen

// The GPU side of pipelines.h.
#pragma once

#include <string>

#include "generators/compiler/pipelines.h"

namespace widen {

TargetCode plan_gpu_code(const Spec &spec, widen_target target);
// Throws std::invalid_argument if the target is a GPU, and would have no code for the spec.
void require_gpu_code(const Spec &spec, widen_target target);

const char *gpu_variant_name(Kind kind, int variant);

// The part of a GEMM's output that one thread sums, and one block.
struct GpuTile {
  int thread_rows, thread_columns, rows, columns;
  bool is_possible;
};
GpuTile gpu_tile(const PipelineId &id);

// A gpu::Program, followed by its PTX or SPIR-V.
std::string gpu_program(const PipelineId &id);

// As text. SPIR-V needs spirv-dis.
std::string gpu_assembly(const PipelineId &id);
std::string gpu_loop_nest(const PipelineId &id);

// The object file of the pipeline that returns that program.
std::string compile_gpu_pipeline(const PipelineId &id, const Destination &to);

}  // namespace widen

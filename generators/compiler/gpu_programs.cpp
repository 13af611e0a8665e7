#include "generators/compiler/gpu_programs.h"

#include <stdexcept>

#include "generators/compiler/loop_nest.h"
#include "generators/compiler/process.h"
#include "generators/ops/kinds.h"
#include "schedules/gpu/gemm/tile.h"
#include "schedules/gpu/kernel.h"

namespace widen {
namespace {

// Embeds bytes in a pipeline, and makes it store their address, which no Func can name.
class StoreAddress : public Halide::Internal::IRMutator {
 public:
  explicit StoreAddress(std::string &bytes)
      : bytes_(reinterpret_cast<uint8_t *>(bytes.data()), static_cast<int>(bytes.size())) {}

 private:
  using IRMutator::visit;

  Halide::Internal::Stmt visit(const Halide::Internal::Store *store) override {
    using namespace Halide::Internal;
    const Halide::Expr buffer =
        Variable::make(Halide::type_of<halide_buffer_t *>(), bytes_.name() + ".buffer", bytes_);
    const Halide::Expr address =
        Call::make(Halide::Handle(), Call::buffer_get_host, {buffer}, Call::Extern);
    return Store::make(store->name, Halide::reinterpret<uint64_t>(address), store->index,
                       store->param, store->predicate, store->alignment);
  }

  Halide::Buffer<uint8_t> bytes_;
};

const gpu::Machine &machine_of(widen_target target) {
  return target == WIDEN_TARGET_CUDA ? gpu::kCudaMachine : gpu::kVulkanMachine;
}

// Returns Program::tile.
std::pair<int, int> define(gpu::Kernel &kernel, const PipelineId &id) {
  return kind_info(id.spec.kind).schedule_gpu(kernel, id.variant, id.tuning);
}

}  // namespace

TargetCode plan_gpu_code(const Spec &spec, widen_target target) {
  const auto plan = kind_info(spec.kind).plan_gpu;
  if (plan == nullptr || what_needs_a_cpu(spec, target) != nullptr) return {target, {}, 0, {}};
  return plan(spec, target);
}

void require_gpu_code(const Spec &spec, widen_target target) {
  if (!is_gpu(target) || plan_gpu_code(spec, target).variants != 0) return;
  throw std::invalid_argument(std::string("target ") + target_info(target).name + " takes no " +
                              what_is_lacking(spec, target) + "; use a CPU");
}

const char *gpu_variant_name(Kind kind, int variant) {
  return kind_info(kind).gpu_variant_names[variant];
}

GpuTile gpu_tile(const PipelineId &id) {
  const gpu::Machine &machine = machine_of(id.target);
  const gpu::GemmTile tile =
      choose_tile(id.spec, machine, static_cast<gpu::GemmVariant>(id.variant), id.tuning);
  return {tile.rows.each, tile.columns.each, tile.rows.extent(), tile.columns.extent(),
          is_possible(tile, id.spec, machine)};
}

std::string gpu_program(const PipelineId &id) try {
  gpu::Kernel kernel(id.spec, machine_of(id.target));
  const auto [columns, rows] = define(kernel, id);
  return kernel.compile(pipeline_symbol(id), columns, rows);
} catch (const Halide::Error &error) {
  throw std::runtime_error("Halide could not compile " + pipeline_symbol(id) + ": " + error.what());
}

std::string gpu_assembly(const PipelineId &id) {
  const std::string text = gpu_program(id).substr(sizeof(gpu::Program));
  if (id.target == WIDEN_TARGET_CUDA) return text.substr(0, text.size() - 1);  // its terminator
  const TemporaryFolder folder;
  write_text_file(folder.path() / "kernel.spv", text);
  return run_tool({"spirv-dis", folder.path() / "kernel.spv"}, "spirv-tools");
}

std::string gpu_loop_nest(const PipelineId &id) {
  gpu::Kernel kernel(id.spec, machine_of(id.target));
  define(kernel, id);
  return loop_nest(Halide::Pipeline(kernel.work));
}

std::string compile_gpu_pipeline(const PipelineId &id, const Destination &to) {
  std::string program = gpu_program(id);
  Halide::Func address;
  address() = Halide::cast<uint64_t>(0);
  address.add_custom_lowering_pass(new StoreAddress(program));
  const Halide::Target target(to.family + "-64-" + to.system->halide_name(to.family) +
                              "-no_runtime-no_asserts-no_bounds_query");
  return written_by([&](const std::string &file) {
    address.compile_to_object(file, {Halide::Param<void *>("scratch")},
                              pipeline_symbol(id) + to.suffix, target);
  });
}

}  // namespace widen

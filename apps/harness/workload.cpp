#include "apps/harness/workload.h"

#include <stdexcept>

#include "runtime/core/view.h"

namespace widen::harness {

Runner::Runner(const Problem &problem, const Library &library, const widen_context &context)
    : problem_(problem), target_(context.target) {
  if (is_gpu(target_)) gpu_ = std::make_unique<GpuMemory>(context);
  call_or_throw(&Problem::prepare, problem, library, context, gpu_.get(), call_);
}

Timer Runner::timer(const Library &library) const {
  return Timer([this, &library](int64_t calls) {
    widen_error error{};
    widen_status status = WIDEN_OK;
    if (gpu_) gpu::kept_temporaries = &gpu_->temporaries;
    for (; calls > 0 && status == WIDEN_OK; --calls) status = call_(library, &error);
    if (gpu_) gpu::kept_temporaries = nullptr;
    require_ok(status, error);
    if (gpu_) gpu_->wait();
  });
}

void Runner::run(const Library &library) const {
  if (gpu_) gpu_->send(problem_.out.memory());
  timer(library).time(1);
  if (gpu_) gpu_->fetch(problem_.out.memory());
}

double Runner::ratio_to_cublas(const Library &library) const {
  const std::function<bool()> start =
      target_ == WIDEN_TARGET_CUDA ? problem_.cublas(*gpu_) : nullptr;
  if (!start) return 0;
  const Timer peer([&](int64_t calls) {
    for (; calls > 0; --calls) {
      if (!start()) throw std::runtime_error("cublasGemmEx failed");
    }
    gpu_->wait();
  });
  std::vector<double> ratios(3);
  for (double &ratio : ratios) {
    ratio = peer.median(0.03).seconds / timer(library).median(0.03).seconds;
  }
  return ranked(ratios, 1);
}

std::string share_text(double share, const char *whole) {
  return share > 0 ? Text().add(", %.2f of %s", share, whole).c_str() : "";
}

Workload reading(std::shared_ptr<const Problem> problem, const Tensor &in,
                 const std::string &detail) {
  return {std::move(problem), shape_text(in.shape().data(), in.rank()).c_str() + detail,
          static_cast<double>(storage_bytes(in.type(), element_count(in.shape()))), "GB/s"};
}

}  // namespace widen::harness

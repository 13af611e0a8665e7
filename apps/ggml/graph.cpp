#include "apps/ggml/graph.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <shared_mutex>

#include "apps/ggml/operations.h"
#include "apps/ggml/threads.h"
#include "apps/ggml/weights.h"

namespace widen::ggml {
namespace {

struct Owned {
  ggml_op op;
  const Operation &operation;
};
constexpr Owned kOwned[] = {{GGML_OP_MUL_MAT, kMulMat},
                            {GGML_OP_MUL_MAT_ID, kMulMatId},
                            {GGML_OP_FLASH_ATTN_EXT, kAttention},
                            {GGML_OP_SET_ROWS, kSetRows},
                            {GGML_OP_ROPE, kRope},
                            {GGML_OP_SOFT_MAX, kSoftMax},
                            {GGML_OP_RMS_NORM, kRmsNorm},
                            {GGML_OP_NORM, kLayerNorm},
                            {GGML_OP_UNARY, kActivation},
                            {GGML_OP_GLU, kActivation}};

// Null for a node that is left to ggml.
const Operation *operation_of(const ggml_tensor &node) {
  const auto is_own = [&](const Owned &each) { return each.op == node.op; };
  const Owned *owned = std::find_if(std::begin(kOwned), std::end(kOwned), is_own);
  if (owned == std::end(kOwned) || !owned->operation.takes(node)) return nullptr;
  // A model that was loaded before Widen has weights in ggml's own packed layouts.
  const bool is_readable = std::all_of(std::begin(node.src), std::end(node.src), [](auto *source) {
    return source == nullptr || source->buffer == nullptr ||
           source->buffer->buft == packed_buffer_type() ||
           ggml_backend_buffer_is_host(source->buffer);
  });
  return is_readable ? &owned->operation : nullptr;
}

class Graph {
 public:
  Graph(const ggml_cgraph &graph, bool is_reference) : copy_(graph) {
    for (int index = 0; index < graph.n_nodes; ++index) {
      ggml_tensor *node = graph.nodes[index];
      const bool is_view = node->op >= GGML_OP_RESHAPE && node->op <= GGML_OP_TRANSPOSE;
      if (is_view || node->op == GGML_OP_NONE || ggml_is_empty(node)) continue;
      const Operation *operation = is_reference ? nullptr : operation_of(*node);
      for (ggml_tensor *source : node->src) {
        if (source == nullptr || !is_packed(*source)) continue;
        if (operation == nullptr || !takes_packed(*node, *source)) unpack_for_good(*source);
      }
      if (is_packed(*node)) unpack_for_good(*node);
      nodes_.push_back(operation ? &steps_.emplace_back(*this, *node, *operation).custom : node);
    }
    copy_.nodes = nodes_.data();
    copy_.n_nodes = static_cast<int>(nodes_.size());
  }

  ggml_status run_on(ggml_backend_t plain) {
    const std::shared_lock reading(packing_lock);
    const ggml_status status = plain->iface.graph_compute(plain, &copy_);
    return failure_ != GGML_STATUS_SUCCESS ? failure_ : status;
  }

 private:
  struct Step {
    Step(Graph &whole, ggml_tensor &original, const Operation &own)
        : graph(whole), node(original), operation(own), place(whole.nodes_.size()) {
      const ggml_custom_op_params parameters = {run_step, GGML_N_TASKS_MAX, this};
      custom.op = GGML_OP_CUSTOM;
      custom.flags = node.flags;
      std::fill_n(custom.ne, GGML_MAX_DIMS, 1);
      memcpy(custom.op_params, &parameters, sizeof(parameters));
    }

    Team team;
    Graph &graph;
    ggml_tensor &node;
    const Operation &operation;
    size_t place;
    ggml_tensor custom{};
  };

  // Each of ggml's threads calls this, and they meet at a barrier afterwards.
  static void run_step(ggml_tensor *, int thread, int threads, void *user) {
    Step &step = *static_cast<Step *>(user);
    if (thread != 0) return step.team.help(thread);
    try {
      step.operation.run(step.node, step.team.lead(threads), step.graph.shared_);
    } catch (const std::bad_alloc &) {
      step.graph.fail(step, GGML_STATUS_ALLOC_FAILED, "out of memory");
    } catch (const std::exception &error) {
      step.graph.fail(step, GGML_STATUS_FAILED, error.what());
    }
    step.team.dismiss();
  }

  void fail(const Step &step, ggml_status status, const char *cause) {
    GGML_LOG_ERROR("Widen: %s of '%s' failed: %s\n", ggml_op_desc(&step.node), step.node.name,
                   cause);
    failure_ = status;
    // Later nodes would read what was never written.
    static ggml_tensor nothing{};
    std::fill(nodes_.begin() + step.place + 1, nodes_.end(), &nothing);
  }

  ggml_cgraph copy_;
  std::vector<ggml_tensor *> nodes_;
  std::deque<Step> steps_;
  Shared shared_;
  ggml_status failure_ = GGML_STATUS_SUCCESS;
};

}  // namespace

ggml_status compute(const ggml_cgraph &graph, ggml_backend_t plain, bool is_reference) {
  try {
    return Graph(graph, is_reference).run_on(plain);
  } catch (const std::bad_alloc &) {
    GGML_LOG_ERROR("Widen: out of memory\n");
    return GGML_STATUS_ALLOC_FAILED;
  }
}

bool takes_packed(const ggml_tensor &node, const ggml_tensor &source) {
  return (node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID) && &source == node.src[0] &&
         &source != node.src[1] && source.view_src == nullptr && kMulMat.takes(node) &&
         !decodes_weights(node);
}

}  // namespace widen::ggml

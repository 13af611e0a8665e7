#include "schedules/cpu/attention/attention.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "schedules/cpu/rows.h"
#include "schedules/gpu/kernel.h"

namespace widen {

// Out(column, position, head) = softmax(Q K' x Scale + Mask) V, or one step of that for one band.
class AttentionGenerator : public KernelGenerator<AttentionGenerator, kAttention> {
 public:
  void configure() {
    read_parameters();
    step_ = AttentionStep(variant(), {}).computes;
    variant() == kWhole ? declare_whole() : declare_step();
  }

  void generate() {
    bind_inputs();
    inputs_.spec = spec();
    inputs_.conversions = conversions();
    Func out("Out");
    variant() == kWhole ? generate_whole(out) : generate_step(out);
    *out_ = out;
    for (int axis = 0; axis < out.dimensions(); ++axis) out_->dim(axis).set_min(0);
    if (variant() == kQuotients) out_->dim(0).set_stride(Expr());
    if (variant() == kWhole) require_matching_extents();
    if (Halide::Pipeline pipeline = get_pipeline(); step_ == kScores) align_spills(pipeline);
    if (rare_) skip_unless(get_pipeline(), rare_->first, rare_->second);
    add_lowering_passes();
  }

 private:
  void declare_whole() {
    const Spec &has = spec();
    add_buffer(inputs_.q, "Q", has.query, 3);
    add_buffer(inputs_.k, "K", has.key, 3);
    add_buffer(inputs_.v, "V", has.value, 3);
    if (has.mask != 0) add_buffer(inputs_.mask, "Mask", has.mask, 3);
    if (has.sinks != 0) add_buffer(inputs_.sinks, "Sinks", has.sinks, 1);
    add_scalar(inputs_.scale, "Scale", Float(32));
    if (has.softcap != 0) add_scalar(inputs_.softcap, "Softcap", Float(32));
    add_scalar(inputs_.causal, "Causal", Bool());
    out_ = add_output<Buffer<>>("Out", storage_type(has.out), 3);
  }

  void declare_step() {
    const Spec &has = spec();
    if (step_ == kScores) {
      add_buffer(inputs_.q, "Q", has.query, 3);
      add_buffer(inputs_.k, "K", has.key, 2);
      declare_prefetch();
      add_scalar(reads_words_, "ReadsWords", Bool());
      add_scalar(inputs_.scale, "Scale", Float(32));
      out_ = add_output<Buffer<>>("Out", Float(32), 2);
    } else if (variant() == kBiases) {
      add_buffer(earlier_, "Scores", WIDEN_F32, 1);
      if (is_float(has.mask)) add_buffer(inputs_.mask, "Mask", has.mask, 1);
      if (is_float(has.mask)) add_scalar(inputs_.has_mask, "HasMask", Bool());
      if (has.softcap != 0) add_scalar(inputs_.softcap, "Softcap", Float(32));
      if (has.softcap != 0) add_scalar(inputs_.has_softcap, "HasSoftcap", Bool());
      out_ = add_output<Buffer<>>("Out", Float(32), 1);
    } else if (variant() == kWeights) {
      add_buffer(earlier_, "Scores", WIDEN_F32, 1);
      add_scalar(sink_, "Sink", Float(32));
      out_ = add_output<Buffer<>>("Out", Float(32), 1);
      inverse_ = add_output<Buffer<>>("Inverse", Float(32), 0);
    } else if (step_ == kSums) {
      add_buffer(earlier_, "Weights", WIDEN_F32, 2);
      add_buffer(inputs_.v, "V", has.value, 2);
      declare_prefetch();
      add_scalar(v_scale_, "VScale", Float(32));
      out_ = add_output<Buffer<>>("Out", Float(32), 2);
    } else {
      add_buffer(earlier_, "Sums", WIDEN_F32, 3);
      add_buffer(inverses_, "Inverses", WIDEN_F32, 1);
      add_scalar(is_scaled_, "IsScaled", Bool());
      add_scalar(inputs_.heads, "Heads", Int(32));
      out_ = add_output<Buffer<>>("Out", storage_type(has.out), 3);
    }
  }

  void declare_prefetch() {
    add_scalar(prefetch_.ahead, "Ahead", Int(64));
    add_scalar(prefetch_.is_stream, "IsStream", Bool());
  }

  void generate_whole(const Func &out) {
    inputs_.head = {Var("head")};
    inputs_.heads = 1;
    inputs_.rows = extent_of(inputs_.q, 1);
    inputs_.keys = extent_of(inputs_.k, 1);
    inputs_.kv_head = inputs_.head.front() / (extent_of(inputs_.q, 2) / extent_of(inputs_.k, 2));
    inputs_.first_seen = inputs_.keys - inputs_.rows + 1;
    inputs_.has_mask = inputs_.has_softcap = Halide::Internal::const_true();
    rare_ = schedule_whole_attention(inputs_, machine(), out);
  }

  void generate_step(const Func &out) {
    const bool few = AttentionStep(variant(), {}).is_few;
    for (Halide::Parameter *any : {&inputs_.q, &inputs_.k, &inputs_.v}) {
      if (any->defined() && (!few || any == &inputs_.q)) any->set_stride_constraint(0, {});
    }
    for (Halide::Parameter *dense : {&earlier_, &inputs_.mask}) {
      if (dense->defined()) dense->set_stride_constraint(0, 1);
    }
    const AttentionSteps steps(inputs_, machine(), variant(), LoopLevel::root(), prefetch_);
    if (step_ == kScores) {
      inputs_.heads = extent_of(inputs_.q, 1);
      inputs_.rows = inputs_.heads * extent_of(inputs_.q, 2);
      inputs_.keys = extent_of(inputs_.k, 1);
      return steps.define_scores(few ? Halide::Internal::const_true() : reads_words_, out);
    }
    inputs_.keys = extent_of(earlier_, 0);
    if (variant() == kBiases) return steps.define_biases(earlier_, out);
    if (variant() == kQuotients)
      return steps.define_quotients(earlier_, inverses_, is_scaled_, out);
    if (variant() == kWeights) {
      const Func inverse("Inverse");
      steps.define_weights(earlier_, sink_, out, inverse);
      *inverse_ = inverse;
      return;
    }
    inputs_.rows = extent_of(earlier_, 1);
    steps.define_sums(earlier_, v_scale_, out);
  }

  // Reads are promised to be in bounds, so without the runtime nothing else would check these.
  void require_matching_extents() {
    const Halide::Parameter &q = inputs_.q;
    const Halide::Parameter &k = inputs_.k;
    inputs_.k.set_extent_constraint(0, extent_of(q, 0));
    for (const int axis : {1, 2}) {
      inputs_.v.set_extent_constraint(axis, extent_of(k, axis));
      out_->dim(axis).set_extent(extent_of(q, axis));
      if (spec().mask != 0) inputs_.mask.set_extent_constraint(axis, extent_of(q, axis));
    }
    if (spec().mask != 0) inputs_.mask.set_extent_constraint(0, inputs_.keys);
    if (spec().sinks != 0) inputs_.sinks.set_extent_constraint(0, extent_of(q, 2));
    if (spec().softcap != 0) {
      get_pipeline().add_requirement(
          bits_of(inputs_.softcap) >= bits_of(Expr(kLeastSoftcap)) &&
              bits_of(inputs_.softcap) <= bits_of(Expr(1 / kLeastSoftcap)),
          "Softcap must be from 1.2e-38 to 8.5e37");
    }
    out_->dim(0).set_extent(extent_of(inputs_.v, 0));
    get_pipeline().add_requirement(extent_of(k, 2) > 0 && extent_of(q, 2) % extent_of(k, 2) == 0,
                                   "the KV heads of K do not divide the heads of Q");
    get_pipeline().add_requirement(
        extent_of(q, 0) > 0 && inputs_.keys > 0 && inputs_.keys <= kLongestRow,
        "K must have from 1 to 2^24 keys, and they may not be empty");
  }

  int step_ = kWhole;
  std::optional<std::pair<Func, Func>> rare_;
  AttentionInputs inputs_;
  AttentionSteps::Prefetch prefetch_;
  Halide::Parameter earlier_, inverses_;  // the first is the result of the step before
  Expr reads_words_, is_scaled_, v_scale_, sink_;
  Output<Buffer<>> *out_ = nullptr, *inverse_ = nullptr;
};

static Spec attention_part_read_by(const Spec &spec, int variant) {
  const int step = AttentionStep(variant, {}).computes;
  const bool scores = step == kScores;
  Spec part;
  part.kind = kAttention;
  part.query = scores ? spec.query : WIDEN_F32;
  if (scores) part.key = spec.key;
  if (variant == kBiases && is_float(spec.mask)) part.mask = spec.mask;
  if (variant == kBiases) part.softcap = spec.softcap;
  if (step == kSums) part.value = spec.value;
  if (variant == kQuotients) part.out = spec.out;
  return part;
}

KindInfo describe_attention() {
  return {.plan = plan_attention,
          .variant_names = {"scores", "few-scores", "weights", "sums", "few-sums", "quotients",
                            "two-scores", "two-sums", "biases"},
          .part_read_by = attention_part_read_by,
          .plan_gpu =
              [](const Spec &spec, widen_target target) {
                const int last = spec.mask != 0 ? int{gpu::kGatheredSums} : kFewSums;
                return TargetCode{target, {}, (2U << last) - 1, {}};
              },
          .gpu_variant_names = {"scores", "few-scores", "weights", "sums", "few-sums", "visible",
                                "gathered-sums"},
          .schedule_gpu = gpu::schedule_attention};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::AttentionGenerator, attention)

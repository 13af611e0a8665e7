#include "schedules/cpu/attention/attention.h"
#include "generators/ops/kernel_generator.h"
#include "generators/ops/kinds.h"
#include "schedules/gpu/kernel.h"

namespace widen {

static bool sums_v(int variant) {
  return variant == kSums || variant == kFewSums || variant >= kSkippingSums;
}

// Out(column, position, head) = softmax(Q K' x Scale + Mask) V, or one step of that for one band.
class AttentionGenerator : public KernelGenerator<AttentionGenerator, kAttention> {
 public:
  void configure() {
    read_parameters();
    const Spec &has = spec();
    const bool whole = variant() == kWhole;
    if (whole || scores()) {
      add_buffer(inputs_.q, "Q", has.query, 3);
      add_buffer(inputs_.k, "K", has.key, whole ? 3 : 2);
      if (!whole) add_scalar(reads_words_, "ReadsWords", Bool());
    } else {
      add_buffer(weights_, "Weights", WIDEN_F32, 2);
    }
    if (whole || sums()) add_buffer(inputs_.v, "V", has.value, whole ? 3 : 2);
    if (variant() >= kSkippingSums) add_scalar(v_scale_, "VScale", Float(32));
    if (variant() == kQuotients) {
      add_scalar(is_scaled_, "IsScaled", Bool());
      add_buffer(sums_, "Sums", WIDEN_F32, 3);
      add_scalar(inputs_.heads, "Heads", Int(32));
    }
    if (whole || variant() == kWeights) declare_weighing(whole);
    const bool finishes = whole || variant() == kQuotients;
    out_ = add_output<Buffer<>>("Out", finishes ? storage_type(has.out) : Float(32),
                                finishes || sums() ? 3 : 2);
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
    if (Halide::Pipeline pipeline = get_pipeline(); scores()) align_spills(pipeline);
    add_lowering_passes();
  }

 private:
  bool scores() const { return variant() == kScores || variant() == kFewScores; }
  bool sums() const { return sums_v(variant()); }

  void declare_weighing(bool whole) {
    if (spec().mask != 0) add_buffer(inputs_.mask, "Mask", spec().mask, 3);
    if (spec().mask != 0 && !whole) add_scalar(inputs_.has_mask, "HasMask", Bool());
    add_scalar(inputs_.scale, "Scale", Float(32));
    add_scalar(inputs_.causal, "Causal", Bool());
    if (whole) return;
    add_scalar(inputs_.first_seen, "FirstSeen", Int(32));
    add_scalar(inputs_.heads, "Heads", Int(32));
  }

  void generate_whole(const Func &out) {
    inputs_.head = {Var("head")};
    inputs_.heads = 1;
    inputs_.rows = extent_of(inputs_.q, 1);
    inputs_.keys = extent_of(inputs_.k, 1);
    inputs_.kv_head = inputs_.head.front() / (extent_of(inputs_.q, 2) / extent_of(inputs_.k, 2));
    inputs_.first_seen = inputs_.keys - inputs_.rows + 1;
    inputs_.has_mask = Halide::Internal::const_true();
    schedule_whole_attention(inputs_, machine(), out);
  }

  void generate_step(Func out) {
    const bool few =
        variant() == kFewScores || variant() == kFewSums || variant() == kFewSkippingSums;
    for (Halide::Parameter *any : {&inputs_.q, &inputs_.k, &inputs_.v, &inputs_.mask}) {
      if (any->defined() && (!few || any == &inputs_.q)) any->set_stride_constraint(0, {});
    }
    if (scores()) inputs_.heads = extent_of(inputs_.q, 1);
    inputs_.rows = scores() ? inputs_.heads * extent_of(inputs_.q, 2) : extent_of(weights_, 1);
    inputs_.keys = scores() ? extent_of(inputs_.k, 1) : extent_of(weights_, 0);
    // The runtime pads these.
    const auto reader = [](const Halide::Parameter &buffer) -> StepReader {
      return [buffer](const std::vector<Expr> &at) {
        return Halide::Internal::Call::make(buffer, at);
      };
    };
    const AttentionSteps steps(inputs_, machine(), few, LoopLevel::root());
    if (scores())
      return steps.define_scores(few ? Halide::Internal::const_true() : reads_words_, out);
    if (sums())
      return steps.define_sums(reader(weights_), variant() >= kSkippingSums, v_scale_, out);
    if (variant() == kWeights) return steps.define_weights(reader(weights_), out);

    const Var column("column");
    const Var head("head");
    const Var position("position");
    const Expr row = position * inputs_.heads + head;
    const Expr sum = steps.define_totals(reader(sums_), {out, head})({column, row});
    const Expr inverse = steps.define_inverses(reader(weights_), {out, head})({row});
    out(column, head, position) = inputs_.stored(
        select_exactly(is_scaled_, AttentionInputs::average_from_scaled(sum, inverse),
                       AttentionInputs::average(sum, inverse)));
    out.vectorize(column, machine().vector_bytes / 4, TailStrategy::GuardWithIf);
    out.specialize(out.output_buffer().dim(0).stride() == 1);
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
    out_->dim(0).set_extent(extent_of(inputs_.v, 0));
    get_pipeline().add_requirement(extent_of(k, 2) > 0 && extent_of(q, 2) % extent_of(k, 2) == 0,
                                   "the KV heads of K do not divide the heads of Q");
    get_pipeline().add_requirement(
        extent_of(q, 0) > 0 && inputs_.keys > 0 && inputs_.keys <= kLongestRow,
        "K must have from 1 to 2^24 keys, and they may not be empty");
  }

  AttentionInputs inputs_;
  Halide::Parameter weights_, sums_;
  Expr reads_words_, is_scaled_, v_scale_ = 1;
  Output<Buffer<>> *out_ = nullptr;
};

static Spec attention_part_read_by(const Spec &spec, int variant) {
  const bool scores = variant == kScores || variant == kFewScores;
  Spec part;
  part.kind = kAttention;
  part.query = scores ? spec.query : WIDEN_F32;
  if (scores) part.key = spec.key;
  if (variant == kWeights) part.mask = spec.mask;
  if (sums_v(variant)) part.value = spec.value;
  if (variant == kQuotients) part.out = spec.out;
  return part;
}

KindInfo describe_attention() {
  const std::vector<const char *> names = {"scores",        "few-scores",       "weights",
                                           "sums",          "few-sums",         "quotients",
                                           "skipping-sums", "few-skipping-sums"};
  return {.plan = plan_attention,
          .variant_names = names,
          .part_read_by = attention_part_read_by,
          .plan_gpu =
              [](const Spec &, widen_target target) {
                return TargetCode{target, {}, (1U << kQuotients) - 1, {}};
              },
          .gpu_variant_names = names,
          .schedule_gpu = gpu::schedule_attention};
}

}  // namespace widen

HALIDE_REGISTER_GENERATOR(widen::AttentionGenerator, attention)

/* Usage: results TARGET THREADS < SPECS. Prints a checksum of each spec's results, and the spec. */
#include "seeded.h"

static widen_context *context;
static char spec[256];

/* NULL if the spec lacks the key, and empty for a flag. */
static const char *value_of(const char *key) {
  static char value[32];
  const size_t length = strlen(key);
  for (const char *word = strchr(spec, ' '); word != NULL; word = strchr(word + 1, ' ')) {
    if (strcspn(word + 1, " =") != length || strncmp(word + 1, key, length) != 0) continue;
    value[0] = '\0';
    sscanf(word + 1 + length, "=%31s", value);
    return value;
  }
  return NULL;
}

static widen_type type_of(const char *key) {
  return value_of(key) != NULL ? type_named(value_of(key)) : WIDEN_NO_TYPE;
}

static void add_epilogue(widen_gemm_args *args, int round) {
  static const double alpha = 0.7, beta = -1.3, scale = 0x1p-12, least = -9, most = 21.5;
  static const int64_t out_zero = 100;
  const int64_t *shape = args->out.shape;
  args->c = seeded(type_of("c"), 2, shape, kNearOne);
  args->bias = seeded(type_of("bias"), 1, shape + 1, kNearOne);
  args->b_scale = seeded(type_of("b-scale"), 1, shape + 1, kNearOne);
  /* Any larger, an integer bias would leave nothing of the sum to see. */
  for (int64_t at = 0; args->bias.type == WIDEN_I32 && at < shape[1]; ++at) {
    ((int32_t *)args->bias.data)[at] /= 1 << 16;
  }
  if (value_of("a-zero") != NULL) args->a_zero = seeded(args->a.type, 1, shape, kNearOne);
  if (value_of("alpha") != NULL) args->alpha = &alpha;
  if (value_of("c") != NULL) args->beta = &beta;
  if (value_of("scale") != NULL) args->scale = &scale;
  if (value_of("out-zero") != NULL) args->out_zero = &out_zero;
  if (value_of("activation") != NULL) args->activation = round % 3;
  if (value_of("clamp") != NULL) {
    args->clamp_min = &least;
    args->clamp_max = &most;
  }
}

/* Each shape takes B row-major, transposed and packed. */
static void gemms(void) {
  static const int64_t kShapes[][3] = {{8, 8, 8},     {1, 130, 700}, {5, 67, 259},
                                       {53, 71, 601}, {70, 3, 300},  {9, 20, 2100}};
  for (int round = 0; round < 18; ++round) {
    const int64_t m = kShapes[round / 3][0], n = kShapes[round / 3][1], k = kShapes[round / 3][2];
    const int64_t a_shape[] = {3, m, k}, b_shape[] = {k, n}, out_shape[] = {m, n};
    const int64_t transposed[] = {1, k};
    widen_gemm_args args = {.struct_size = sizeof(args), .context = context};
    args.batch_reduce = value_of("batch-reduce") != NULL && round % 2 == 1;
    args.a = seeded(type_of("a"), 2 + args.batch_reduce, a_shape + !args.batch_reduce, kNearOne);
    args.b = seeded(type_of("b"), 2, b_shape, kNearOne);
    args.out = seeded(type_of("out"), 2, out_shape, kNearOne);
    add_epilogue(&args, round + round / 3);
    if (round % 3 == 1) args.b.strides = transposed;
    if (round % 3 == 2) pack_into(&args, (widen_pack_args){.b = args.b});
    must(widen_gemm(&args, &error));
    add_to_checksum(args.out);
  }
}

static void casts(void) {
  const int64_t count = 70001;
  for (enum Values values = kNearOne; values <= kAnyBits; ++values) {
    widen_cast_args args = {.struct_size = sizeof(args), .context = context};
    args.in = seeded(type_of("in"), 1, &count, values);
    args.out = seeded(type_of("out"), 1, &count, values);
    must(widen_cast(&args, &error));
    add_to_checksum(args.out);
  }
}

static void reductions(void) {
  static const char *const kOps[] = {"",    "sum", "prod",   "mean",   "sumsq",
                                     "min", "max", "argmin", "argmax", "cumsum"};
  static const int64_t kShapes[][2] = {{5, 9}, {300, 77}, {2, 70001}};
  for (int round = 0; round < 7; ++round) {
    const int64_t *shape = kShapes[round / 2 % 3];
    const int32_t axis = round % 2;
    widen_reduce_args args = {.struct_size = sizeof(args), .context = context};
    while (strcmp(kOps[args.op], value_of("op")) != 0) ++args.op;
    args.axes = &axis;
    args.axis_count = 1;
    args.in = seeded(type_of("in"), 2, shape, round == 6 ? kAnyBits : kNearOne);
    args.out = args.op == WIDEN_REDUCE_CUMSUM
                   ? seeded(type_of("out"), 2, shape, kNearOne)
                   : seeded(type_of("out"), 1, shape + 1 - axis, kNearOne);
    must(widen_reduce(&args, &error));
    add_to_checksum(args.out);
  }
}

int main(int count, char **words) {
  if (count != 3) return 2;
  must(widen_context_create(atoi(words[2]), &context, &error));
  context->target = atoi(words[1]);
  while (scanf(" %255[^\n]", spec) == 1) {
    state = checksum = 0;
    (spec[0] == 'g' ? gemms : spec[0] == 'c' ? casts : reductions)();
    printf("%016" PRIx64 " %s\n", checksum, spec);
  }
  widen_context_destroy(context);
  return 0;
}

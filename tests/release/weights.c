/* Usage: weights TARGET TYPE [FILE]. Prints the checksum of a seeded product. FILE holds its B,
 * packed, which is used as it is unless the call asks for a repack. */
#include "seeded.h"

int main(int count, char **words) {
  if (count < 3) return 2;
  const widen_type type = type_named(words[2]);
  const widen_type sum = type == WIDEN_F64 ? type : type == WIDEN_I8 ? WIDEN_I32 : WIDEN_F32;
  const int64_t a_shape[] = {7, 5}, b_shape[] = {5, 70}, out_shape[] = {7, 70};
  const widen_context context = {.struct_size = sizeof(context), .target = atoi(words[1])};
  widen_gemm_args args = {.struct_size = sizeof(args), .context = &context};
  args.b = seeded(type, 2, b_shape, kNearOne);
  args.a = seeded(type, 2, a_shape, kNearOne);
  args.out = seeded(sum, 2, out_shape, kNearOne);
  if (count > 3) {
    static int64_t stored[4096];
    FILE *file = fopen(words[3], "rb");
    memset(&args.b, 0, sizeof(args.b));
    args.packed_b = stored;
    args.packed_b_size = fread(stored, 1, sizeof(stored), file);
    fclose(file);
  }
  widen_status status = widen_gemm(&args, &error);
  if (status == WIDEN_NEEDS_REPACK) {
    pack_into(&args, (widen_pack_args){.source = args.packed_b, .source_size = args.packed_b_size});
    status = widen_gemm(&args, &error);
  }
  must(status);
  add_to_checksum(args.out);
  printf("%016" PRIx64 "\n", checksum);
  return 0;
}

// Runs a fuzz target on the files named, without libFuzzer, and prints how many it accepted.
#include <cstdio>

#include "apps/files/file_io.h"

bool parse(std::string_view input);

int main(int argc, char **argv) {
  int accepted = 0;
  for (int i = 1; i < argc; ++i) accepted += parse(widen::files::File(argv[i]).bytes()) ? 1 : 0;
  printf("%d\n", accepted);
}

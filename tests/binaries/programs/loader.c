/* Runs the main of a shared library twice, and unloads the library in between. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int round = 0; round < 2 && argc == 2; ++round) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (library == NULL) return puts(dlerror());
    int (*run)(void) = NULL;
    *(void **)&run = dlsym(library, "main");
    if (run() != 0 || dlclose(library) != 0) return 1;
  }
  return 0;
}

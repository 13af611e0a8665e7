/* The rest of the driver that Halide's own runtime asks for. */
#include <string.h>

#include "emulator.h"

int cuCtxPushCurrent_v2(void *context);
int cuLibraryGetKernel(const void **kernel, const char *library, const char *name);

int cuDeviceGetCount(int *count) {
  *count = 1;
  return 0;
}

int cuCtxCreate_v2(void **context) {
  static char only;
  return cuCtxPushCurrent_v2(*context = &only);
}

int cuCtxGetApiVersion(void *context, unsigned *version) {
  *version = 3020;
  return context == NULL;
}

int cuModuleLoadDataEx(const void **module, const void *code) {
  *module = code;
  return 0;
}

int cuModuleGetFunction(const void **function, const char *module, const char *name) {
  return cuLibraryGetKernel(function, module, name);
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  return memcpy(to, from, bytes) == NULL;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

#define SUCCEEDS(name) \
  int name(void) {     \
    return 0;          \
  }
SUCCEEDS(cuCtxDestroy_v2)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuProfilerStop)

/* These must exist, but are not called. */
#define UNSUPPORTED(name) \
  int name(void) {        \
    return 801;           \
  }
UNSUPPORTED(cuDeviceTotalMem_v2)
UNSUPPORTED(cuMemcpy3D_v2)
UNSUPPORTED(cuMemcpyDtoDAsync_v2)
UNSUPPORTED(cuMemcpyDtoD_v2)
UNSUPPORTED(cuModuleLoadData)

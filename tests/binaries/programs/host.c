/* Usage: host SCENE. Calls libwiden.a as programs do that handle their own threads, and prints how
 * many threads the process then has, and the fewest CPUs that any of them may run on. */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "widen.h"

enum { kSize = 512 };
static float ones[kSize * kSize], out[kSize * kSize];
static widen_context *context;

static void multiply(void) {
  const int64_t shape[] = {kSize, kSize};
  const widen_gemm_args args = {.struct_size = sizeof(args),
                                .context = context,
                                .a = {.data = ones, .type = WIDEN_F32, .rank = 2, .shape = shape},
                                .b = {.data = ones, .type = WIDEN_F32, .rank = 2, .shape = shape},
                                .out = {.data = out, .type = WIDEN_F32, .rank = 2, .shape = shape}};
  memset(out, 0, sizeof(out));
  if (widen_gemm(&args, NULL) != WIDEN_OK || out[0] != kSize || out[kSize * kSize - 1] != kSize)
    exit(1);
}

static void *multiply_while_pinned(void *unused) {
  cpu_set_t usual, one;
  sched_getaffinity(0, sizeof(usual), &usual);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  multiply();
  sched_setaffinity(0, sizeof(usual), &usual);
  return unused;
}

static int count_threads(int *fewest_cpus) {
  int threads = 0;
  *fewest_cpus = CPU_SETSIZE;
  DIR *folder = opendir("/proc/self/task");
  for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
    cpu_set_t set;
    const int thread = atoi(entry->d_name);
    if (thread == 0 || sched_getaffinity(thread, sizeof(set), &set) != 0) continue;
    ++threads;
    if (CPU_COUNT(&set) < *fewest_cpus) *fewest_cpus = CPU_COUNT(&set);
  }
  closedir(folder);
  return threads;
}

int main(int count, char **words) {
  const char *scene = words[count - 1];
  int cpus = 0;
  for (int at = 0; at < kSize * kSize; ++at) ones[at] = 1;
  if (strstr(scene, "own-pool") != NULL) widen_context_create(2, &context, NULL);
  if (strstr(scene, "pinned-main") != NULL) multiply_while_pinned(NULL);
  if (strstr(scene, "pinned-thread") != NULL) {
    pthread_t thread;
    pthread_create(&thread, NULL, multiply_while_pinned, NULL);
    pthread_join(thread, NULL);
  }
  if (strstr(scene, "idle") != NULL) {
    multiply();
    while (count_threads(&cpus) > 1) usleep(10000);
  }
  multiply();
  const int threads = count_threads(&cpus);
  printf("%d threads on %d CPUs\n", threads, cpus);
  if (strstr(scene, "exit") != NULL) pthread_exit(NULL);
  return 0;
}

#include "benchmarks/limiter_bench/worker.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "node/limiter/clock.h"
#include "tests/limiter/cuda_api.h"

// Each round needs the last one's result, so the work is fixed, however long the kernel is paused.
// The store, which keeps the loop alive, is given no address and never happens.
static const char kPtx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry spin(.param .u32 rounds, .param .u64 out) {\n"
    "  .reg .u32 left, value;\n"
    "  .reg .u64 address;\n"
    "  .reg .pred more, wanted;\n"
    "  ld.param.u32 left, [rounds];\n"
    "  ld.param.u64 address, [out];\n"
    "  mov.u32 value, %tid.x;\n"
    "again:\n"
    "  mad.lo.u32 value, value, value, left;\n"
    "  sub.u32 left, left, 1;\n"
    "  setp.ne.u32 more, left, 0;\n"
    "  @more bra again;\n"
    "  setp.eq.and.u64 wanted, address, 1, !more;\n"
    "  setp.eq.and.u32 wanted, value, 0, wanted;\n"
    "  @wanted st.global.u32 [address], value;\n"
    "  ret;\n"
    "}\n";

static struct Driver cu;
static CUfunction kernel;
static CUstream stream;

static void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "limiter-bench: %s failed with CUDA error %d\n", call, result);
  exit(2);
}
#define CALL(name, ...) check(cu.name(__VA_ARGS__), #name)

// Through cuGetProcAddress where the limiter has a part, as the CUDA runtime goes.
static void start_cuda(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == NULL) {
    fprintf(stderr, "limiter-bench: %s\n", dlerror());
    exit(2);
  }
#define BY_NAME(symbol, ...) cu.symbol = dlsym(library, #symbol);
  WRAPPED_CALLS(BY_NAME)
  OTHER_CALLS(BY_NAME)
  MORE_CALLS(BY_NAME)
  if (cu.cuGetProcAddress == NULL || cu.cuGraphInstantiateWithFlags == NULL)
    check(CUDA_ERROR_NOT_FOUND, "finding a driver of CUDA 11.4 or later");
  CALL(cuGetProcAddress, "cuLaunchKernel", (void**)&cu.cuLaunchKernel, 11040, 0);
  CALL(cuGetProcAddress, "cuMemAlloc", (void**)&cu.cuMemAlloc_v2, 11040, 0);
  CUcontext context = NULL;
  CUmodule module = NULL;
  CALL(cuInit, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CALL(cuCtxSetCurrent, context);
  CALL(cuModuleLoadData, &module, kPtx);
  CALL(cuModuleGetFunction, &kernel, module, "spin");
  CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
}

static void launch(unsigned rounds, int64_t count) {
  CUdeviceptr nowhere = 0;
  void* arguments[] = {&rounds, &nowhere};
  while (count-- > 0) CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, NULL);
}

static void describe(void) {
  CUuuid uuid;
  char name[128];
  int version = 0;
  CALL(cuDeviceGetUuid, &uuid, 0);
  CALL(cuDeviceGetName, name, sizeof name, 0);
  CALL(cuDriverGetVersion, &version);
  printf("GPU");
  for (int byte = 0; byte < 16; ++byte) {
    const bool dash = byte == 0 || (byte >= 4 && byte <= 10 && byte % 2 == 0);
    printf("%s%02x", dash ? "-" : "", (unsigned char)uuid.bytes[byte]);
  }
  printf(" %s, CUDA %d.%d", name, version / 1000, version % 1000 / 10);
  FILE* release = fopen("/sys/module/nvidia/version", "re");
  if (release != NULL && strstr(name, "stand-in") == NULL && fscanf(release, "%127s", name) == 1)
    printf(", driver %s", name);
  if (release != NULL) fclose(release);
  printf("\n");
}

// The fastest of several runs, since a disturbance can only add time.
static double kernel_time(unsigned rounds, int64_t count, int runs) {
  int64_t least = INT64_MAX;
  while (runs-- > 0) {
    const int64_t began = clock_now();
    launch(rounds, count);
    CALL(cuStreamSynchronize, stream);
    least = earlier(least, clock_now() - began);
  }
  return (double)least / (double)count;
}

static void calibrate(int64_t wanted) {
  const int64_t count = earlier(100 * kMillisecond / wanted, 800);
  double rounds = 10000;
  for (int step = 0; step < 3; ++step)
    rounds *= (double)wanted / kernel_time((unsigned)rounds, count, 2);
  printf("%u %.0f\n", (unsigned)rounds, kernel_time((unsigned)rounds, count, 10));
}

// Work is counted from a second after the start, and goes on after the end for a neighbour's sake.
static void keep_busy(bool synced, unsigned rounds, int64_t time, int64_t length) {
  const int64_t start = clock_now();
  enum { kBatches = 32 };
  CUevent events[kBatches];
  for (int each = 0; each < kBatches; ++each)
    CALL(cuEventCreate, &events[each], CU_EVENT_DISABLE_TIMING);
  const int64_t batch = synced ? 1 : later(2 * kMillisecond / time, 1);
  int64_t times[] = {start + kSecond, start + kSecond + length};
  int64_t counts[2];
  int passed = 0;
  for (int64_t sent = 0, done = 0; passed < 2 || clock_now() < start + kSecond * 3 / 2 + length;) {
    launch(rounds, batch);
    if (synced) {
      CALL(cuStreamSynchronize, stream);
      ++done;
    } else {
      CALL(cuEventRecord, events[sent++ % kBatches], stream);
      if (sent - done == kBatches) CALL(cuEventSynchronize, events[done % kBatches]);
      while (done < sent && cu.cuEventQuery(events[done % kBatches]) == CUDA_SUCCESS) ++done;
    }
    if (passed < 2 && clock_now() >= times[passed]) {
      times[passed] = clock_now();
      counts[passed++] = done * batch;
    }
  }
  printf("%f\n", 100.0 * (double)((counts[1] - counts[0]) * time) / (double)(times[1] - times[0]));
}

static int compare(const void* a, const void* b) {
  return (*(const int64_t*)a > *(const int64_t*)b) - (*(const int64_t*)a < *(const int64_t*)b);
}

// The median of bursts that are too short to fill a queue.
static void time_launches(void) {
  enum { kBursts = 1001, kBurst = 100 };
  int64_t times[kBursts];
  for (int burst = 0; burst < kBursts; ++burst) {
    const int64_t began = clock_now();
    launch(1, kBurst);
    times[burst] = (clock_now() - began) / kBurst;
    CALL(cuStreamSynchronize, stream);
  }
  qsort(times, kBursts, sizeof *times, compare);
  printf("%ld\n", (long)times[kBursts / 2]);
}

static bool is_capped_at(size_t cap) {
  CUdeviceptr most = 0;
  CUdeviceptr more = 0;
  size_t left = 0;
  size_t total = 0;
  CALL(cuMemAlloc_v2, &most, cap / 4 * 3);
  CALL(cuMemGetInfo_v2, &left, &total);
  const bool refused = cu.cuMemAlloc_v2(&more, cap / 2) == CUDA_ERROR_OUT_OF_MEMORY &&
                       cu.cuMemAllocAsync(&more, cap / 2, stream) == CUDA_ERROR_OUT_OF_MEMORY;
  CALL(cuMemFree_v2, most);
  return refused && total == cap && left == cap / 4 &&
         cu.cuMemAllocAsync(&more, cap / 2, stream) == CUDA_SUCCESS;
}

// Each capture begins with work still running, and lasts for several of the limiter's samples.
static bool captures_hold(unsigned rounds, int64_t time) {
  enum { kCaptures = 50, kNodes = 10, kReplays = 4 };
  const int64_t began = clock_now();
  for (int each = 0; each < kCaptures; ++each) {
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    size_t nodes = 0;
    CALL(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch(rounds, kNodes);
    const struct timespec pause = as_timespec(5 * kMillisecond);
    nanosleep(&pause, NULL);
    if (cu.cuStreamEndCapture(stream, &graph) != CUDA_SUCCESS) return false;
    CALL(cuGraphGetNodes, graph, NULL, &nodes);
    if (nodes != kNodes) return false;
    CALL(cuGraphInstantiateWithFlags, &ready, graph, 0);
    for (int replay = 0; replay < kReplays; ++replay) CALL(cuGraphLaunch, ready, stream);
  }
  CALL(cuStreamSynchronize, stream);
  return clock_now() - began > time * kCaptures * kNodes * kReplays * 3 / 2;  // it was throttled
}

static void hold(size_t bytes, bool busy) {
  CUdeviceptr memory = 0;
  CALL(cuMemAlloc_v2, &memory, bytes);
  printf("holding\n");
  fflush(stdout);
  if (!busy) pause();
  for (;;) {
    launch(1000000, 16);
    CALL(cuStreamSynchronize, stream);
  }
}

int work(int count, char** arguments) {
  const char* job = arguments[0];
  int64_t numbers[3] = {0};
  for (int each = 1; each < count && each <= 3; ++each) numbers[each - 1] = atoll(arguments[each]);
  start_cuda();
  printf("ready\n");
  fflush(stdout);
  getchar();
  const bool synced = strcmp(job, "synced") == 0;
  if (synced || strcmp(job, "deep") == 0)
    keep_busy(synced, numbers[0], numbers[1], numbers[2] * kSecond);
  if (strcmp(job, "describe") == 0) describe();
  if (strcmp(job, "calibrate") == 0) calibrate(numbers[0] * 1000);
  if (strcmp(job, "launch") == 0) time_launches();
  if (strcmp(job, "memory") == 0) printf("%d\n", is_capped_at(numbers[0]));
  if (strcmp(job, "capture") == 0) printf("%d\n", captures_hold(numbers[0], numbers[1]));
  if (strcmp(job, "hold") == 0) hold(numbers[0], numbers[1] != 0);
  return 0;
}

// The pod that this process is in: its limits, and the account that its processes share.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "node/limiter/account_file.h"
#include "node/limiter/cuda_abi.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

// Defines a function that runs in a forked child, which has none of its parent's threads or memory
// on the GPU.
#define AFTER_FORK(name)                                           \
  static void name(void);                                          \
  __attribute__((constructor)) static void register_##name(void) { \
    pthread_atfork(NULL, NULL, name);                              \
  }                                                                \
  static void name(void)

enum { kWholeGpu = 1000, kNoGpu = -1, kUuidSize = 64, kNameSize = 128 };

// What the pod has of one GPU.
struct Share {
  char uuid[kUuidSize];
  uint64_t cap;  // 0 for none
  int request;   // both in thousandths
  int limit;
  struct AccountFile* time;  // null if time is not metered here, as on a whole GPU
};

struct Pod {
  const char* root;
  char name[kNameSize];
  int gpu_count;  // 0 if nothing is limited
  struct Share gpus[kMostLimitedGpus];
  struct AccountFile* account;  // of memory
};

// Read at the first use, so a program that never calls CUDA opens nothing.
const struct Pod* pod(void);

// For reading and writing; negative if that fails.
int open_pod_file(const char* root, const char* name);

// These give a position in Pod::gpus, or kNoGpu.
int gpu_with_uuid(const char* uuid);
int gpu_of_device(CUdevice device);

// The calling thread's.
struct Current {
  CUcontext context;
  CUdevice device;
  int gpu;
};
struct Current current(void);
// That of the stream, which need not be the thread's.
struct Current owner_of(CUstream stream);

// Says so on standard error, where a pod's log shows it.
void complain(const char* problem);

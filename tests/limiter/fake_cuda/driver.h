// A stand-in for libcuda.so.1, which follows the documentation in cuda.h. It reads:
//
//   FAKE_CUDA_FILE     the file through which processes share its GPUs
//   FAKE_CUDA_UUIDS    the GPUs' UUIDs, with commas between
//   FAKE_CUDA_SLICE    a time slice, in microseconds; 2000 unless set
//   FAKE_CUDA_VERSION  the version that it poses as; 13000 unless set
//   FAKE_CLOCK_FILE    see fake_clock/clock.h; without it the time is real
//
// No kernel's code is run. "spin" takes as many nanoseconds as its first argument says, and
// "wait_for_flag" runs until "set_flag" is launched.
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include "tests/limiter/fake_clock/clock.h"
#include "tests/limiter/fake_cuda/gpus.h"

enum { kMostQueued = 1024 };

struct CUctx_st {
  CUdevice device;
  bool active;
  int retained;
  int life;  // a primary context keeps its address through a reset
  CUstream legacy;
};

struct CUgraph_st {
  size_t nodes;
  int64_t work;
  uint64_t bytes;
};

struct CUstream_st {
  CUcontext context;  // null once that has ended
  int queue;
  bool blocking;
  int64_t ends[kMostQueued];  // of its last launches, in a ring
  uint64_t launches;
  CUgraph capture;
  CUstreamCaptureMode capture_mode;
  pthread_t capturer;
  bool invalidated;
};

#define TRY(call)                              \
  do {                                         \
    const CUresult tried_ = (call);            \
    if (tried_ != CUDA_SUCCESS) return tried_; \
  } while (0)

// Holds the process's one lock until the function returns. The functions below need it.
#define ENTER()                                                                    \
  __attribute__((cleanup(leave_driver))) const CUresult entered_ = enter_driver(); \
  TRY(entered_)
CUresult enter_driver(void);
void leave_driver(const CUresult* unused);

int posed_version(void);
CUresult check_device(CUdevice device);
CUresult current_context(CUcontext* context);

// For a stream that is about to be given work. Fails as using it would.
CUresult use_stream(CUstream* stream);
static inline CUstream per_thread(CUstream stream) {
  return stream != NULL ? stream : CU_STREAM_PER_THREAD;
}
// What cuda.h calls a potentially unsafe call: it invalidates the captures that prohibit it.
CUresult check_captures(void);
CUresult submit(CUstream stream, int64_t work);
// Lets go of the lock meanwhile.
void wait_for(CUdevice device, int queue, int64_t place);

void end_streams_of(CUcontext context);
void free_memory_of(CUcontext context);
// At each synchronization.
void release_idle_pools(void);
bool free_plain(CUdeviceptr address);
bool free_pooled(CUdeviceptr address);

static inline uint64_t round_up(uint64_t bytes, uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// Zeroed.
static inline void* new_object(size_t size) {
  void* object = calloc(1, size);
  if (object == NULL) abort();
  return object;
}

#include "node/limiter/stopwatch.h"

#include "node/limiter/clock.h"
#include "node/limiter/driver.h"
#include "node/limiter/lanes.h"

enum { kReadings = 8 };

struct Reading {
  int64_t time;
  int64_t call_time;  // of the launch on the CPU, in which the GPU may have stood idle
};

// Under the lanes' lock, which keeps contexts alive. While it runs, the launching thread has it.
static struct Stopwatch {
  enum { kResting, kArmed, kRunning, kStopped } state;
  CUcontext context;  // only the first that is seen is timed
  CUevent start, stop;
  int64_t call_time;
  struct Reading readings[kReadings];
  int64_t count;
  int countdown;  // read without the lock
} watches[kMostLimitedGpus];
static _Thread_local bool running_here;

static void end_run(struct Stopwatch* watch, bool timed) {
  running_here = false;
  lock_lanes();
  if (watch->state == kRunning) watch->state = timed ? kStopped : kResting;
  unlock_lanes();
}

void start_stopwatch(struct Current owner, CUstream stream) {
  struct Stopwatch* watch = &watches[owner.gpu];
  if (LOAD(watch->countdown) <= 0 ||
      __atomic_sub_fetch(&watch->countdown, 1, __ATOMIC_RELAXED) != 0)
    return;
  lock_lanes();
  if (watch->context == NULL) watch->context = owner.context;
  running_here = watch->context == owner.context;
  watch->state = running_here ? kRunning : kResting;
  unlock_lanes();
  if (!running_here) return;
  if (!record_event(&watch->start, 0, owner.context, stream)) end_run(watch, false);
  watch->call_time = -clock_now();
}

void stop_stopwatch(struct Current owner, CUstream stream, bool launched) {
  if (!running_here) return;
  struct Stopwatch* watch = &watches[owner.gpu];
  watch->call_time += clock_now();
  end_run(watch, launched && record_event(&watch->stop, 0, owner.context, stream));
}

void arm_stopwatch(int gpu, int launches) {
  struct Stopwatch* watch = &watches[gpu];
  lock_lanes();
  if (watch->state == kResting) {
    watch->state = kArmed;
    // The clock's low digits are random enough, and rand() is the program's.
    STORE(watch->countdown, 1 + (int)(clock_now() / 1000 % later(launches, 1)));
  }
  unlock_lanes();
}

static void take_reading(struct Stopwatch* watch) {
  float milliseconds = 0;
  const CUresult result = REAL(cuEventElapsedTime)(&milliseconds, watch->start, watch->stop);
  if (result != CUDA_ERROR_NOT_READY) watch->state = kResting;
  if (result != CUDA_SUCCESS) return;
  const int64_t time = earlier((int64_t)(milliseconds * (float)kMillisecond), TIME_SLICE);
  watch->readings[watch->count++ % kReadings] = (struct Reading){time, watch->call_time};
}

struct Cost read_stopwatch(int gpu) {
  struct Stopwatch* watch = &watches[gpu];
  lock_lanes();
  if (watch->state == kStopped) take_reading(watch);
  const int64_t count = earlier(watch->count, kReadings);
  struct Reading least = watch->readings[0];
  int64_t mean = 0;
  for (const struct Reading* each = watch->readings; each != watch->readings + count; ++each) {
    mean += each->time / count;
    least.time = earlier(least.time, each->time);
    least.call_time = earlier(least.call_time, each->call_time);
  }
  unlock_lanes();
  return (struct Cost){mean, later(least.time - least.call_time, 0)};
}

void drop_stopwatch_of(CUcontext context) {
  for (int gpu = 0; gpu < kMostLimitedGpus; ++gpu) {
    if (watches[gpu].context == context) watches[gpu] = (struct Stopwatch){0};
  }
}

AFTER_FORK(forget_stopwatches) {
  for (int gpu = 0; gpu < kMostLimitedGpus; ++gpu) watches[gpu] = (struct Stopwatch){0};
}

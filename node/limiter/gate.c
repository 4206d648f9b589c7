#include "node/limiter/gate.h"

#include "node/limiter/clock.h"
#include "node/limiter/driver.h"
#include "node/limiter/lanes.h"
#include "node/limiter/meter.h"
#include "node/limiter/stopwatch.h"
#include "node/limiter/watcher.h"

// How far ahead of its limit a pod may get.
#define LEEWAY (20 * kMillisecond)
#define FIRST_PATIENCE (250 * kMillisecond)
enum { kMostStalls = 5 };

static bool is_throttled(int gpu, int64_t now, bool already) {
  const struct Share* share = &pod()->gpus[gpu];
  const struct AccountBeacon* beacon = &share->time->beacon;
  const bool over_limit =
      share->limit < kWholeGpu && LOAD(beacon->limit_paid) > now + (already ? -LEEWAY : LEEWAY);
  return over_limit || (LOAD(traffic_on[gpu].owed) && LOAD(beacon->request_paid) > now);
}

static void count_throttled(struct AccountFile* account, int64_t from, int64_t to) {
  const int64_t counted = __atomic_exchange_n(&account->throttled_until, to, __ATOMIC_RELAXED);
  __atomic_add_fetch(&account->counters.throttled_ns, later(to - later(from, counted), 0),
                     __ATOMIC_RELAXED);
}

// A running kernel may itself be waiting for a later launch, so when work stalls, some are let
// through. The patience for that doubles, or kernels that outlast it would never be throttled.
static bool passes_a_stall(struct Traffic* traffic, int64_t now, int64_t since) {
  if (LOAD(traffic->passes) > 0) {
    __atomic_sub_fetch(&traffic->passes, 1, __ATOMIC_RELAXED);
  } else {
    const int stalls = LOAD(traffic->stalls);
    const bool unbound = LOAD(traffic->unbound);
    const int64_t patience =
        unbound ? FIRST_PATIENCE : later(FIRST_PATIENCE << stalls, 2 * LOAD(traffic->longest));
    if (!LOAD(traffic->busy) || now - since < patience) return false;
    STORE(traffic->passes, unbound ? kLaneLength : (1 << stalls) - 1);
    STORE(traffic->stalls, stalls + (stalls < kMostStalls));
  }
  STORE(traffic->passed, now);
  return true;
}

static void wait_for_turn(struct Current owner, CUstream stream) {
  struct Traffic* traffic = &traffic_on[owner.gpu];
  const int64_t began = clock_now();
  bool throttled = false;
  for (int64_t now = began; is_watching();) {
    const bool was_throttled = throttled;
    throttled = is_throttled(owner.gpu, now, throttled);
    if (throttled != was_throttled)
      __atomic_add_fetch(&traffic->waiting, throttled ? 1 : -1, __ATOMIC_RELAXED);
    if (was_throttled && !throttled && !LOAD(traffic->busy)) STORE(traffic->resumed, now);
    const bool has_room = lane_depth(owner, stream) < later(LOAD(traffic->depth), 2);
    if (!throttled && has_room) break;
    // Other streams may go on for ever, unless they are throttled too.
    if (passes_a_stall(traffic, now, throttled ? later(began, LOAD(traffic->advanced)) : began))
      break;
    rouse_watcher();
    const struct timespec pause = as_timespec(kMillisecond / 2);
    nanosleep(&pause, NULL);
    const int64_t woke = clock_now();
    if (throttled) count_throttled(pod()->gpus[owner.gpu].time, now, woke);
    now = woke;
  }
  if (throttled) __atomic_sub_fetch(&traffic->waiting, 1, __ATOMIC_RELAXED);
}

static bool is_metered(int gpu) {
  return shares_time(gpu) && (pod()->gpus[gpu].limit < kWholeGpu || !LOAD(traffic_on[gpu].alone));
}

// This spares a launch the calls that find its GPU.
static bool is_any_metered(void) {
  for (int gpu = 0; gpu < pod()->gpu_count; ++gpu) {
    if (is_metered(gpu)) return true;
  }
  return false;
}

struct Current begin_launch(CUstream stream) {
  const struct Current unmetered = {.gpu = kNoGpu};
  if (!is_any_metered()) return unmetered;
  start_watcher();
  if (is_capturing(stream)) return unmetered;  // it runs later, with its graph
  const struct Current owner = owner_of(stream);
  if (!is_metered(owner.gpu)) return unmetered;
  wait_for_turn(owner, stream);
  start_stopwatch(owner, stream);
  return owner;
}

CUresult end_launch(CUresult result, struct Current owner, CUstream stream) {
  if (owner.gpu == kNoGpu) return result;
  stop_stopwatch(owner, stream, result == CUDA_SUCCESS);
  if (result != CUDA_SUCCESS) return result;
  mark_launch(owner, stream);
  rouse_watcher();
  return result;
}

// Charges the pod for this process's time, on each GPU apart.
#pragma once

#include "node/limiter/pod.h"

// The meter and the launching threads share this without a lock.
extern struct Traffic {
  bool alone;        // no other pod is on the GPU
  bool owed;         // as in struct Company
  bool busy;         // this process has work on the GPU
  int64_t advanced;  // when some of that last finished, or there was none
  int depth;         // the launches that a stream may have queued
  int waiting;       // threads that are being throttled
  int64_t resumed;   // when the last of those went on
  bool unbound;      // it has no limit, and no busy neighbour
  int64_t longest;   // that its work has run without a launch ending, and then ended unaided
  int64_t passed;    // when a stall last let a launch through
  int stalls;        // since the GPU last had none of our work
  int passes;        // launches that the last stall still lets through
} traffic_on[kMostLimitedGpus];

static inline bool shares_time(int gpu) {
  return gpu != kNoGpu && pod()->gpus[gpu].time != NULL;
}

// These two are the watcher's. The second is false while there is nothing to meter.
void review_company(void);
bool sample_use(void);

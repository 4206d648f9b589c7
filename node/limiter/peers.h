// Reads the beacons of the pods on each of our GPUs. Only for the watcher's thread.
#pragma once

#include "node/limiter/pod.h"

// How long a process counts as busy after saying so.
#define BUSY_LEASE (250 * kMillisecond)

struct Turns {
  bool wanted;     // a process is busy
  int64_t length;  // of the busy ones' turns together
};

struct Company {
  struct Turns turns;  // of other pods
  bool owed;           // one of those pods is busy, and has had less than its request
};

// Looks for pods that have come or gone; false if there are none.
bool find_peers(int gpu);
struct Company read_peers(int gpu, int64_t now);

struct Turns turns_of(const struct AccountBeacon* beacon, int64_t now);

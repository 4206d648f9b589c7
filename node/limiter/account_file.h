// What the agent and the limiter share. The agent mounts these in each GPU container:
//
//   ROOT/lib/limits   read-only lines: "pod NAME", "request MILLI", "limit MILLI", and for each GPU
//                     "gpu UUID BYTES", which takes the request and the limit last given
//   ROOT/account      struct AccountFile, all zeros at first: time on the first GPU, memory on all
//   ROOT/accounts/N   the same from N = 1, for time on that later GPU
//   ROOT/locks        empty; process N locks byte N while it lives
//   ROOT/peers/       read-only: every account on the node, named GPU-UUID.NAME
//
// NAME is the pod's UID. A container with a demand of its own is POD-UID.CONTAINER, and to the
// limiter it is a pod by itself.
//
// A running pod keeps the library and the mounts that it started with, and reads its neighbours'
// accounts, so fields may only be added at the end.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): C includes this too

#define LIMITER_ROOT "/opt/cellshare"

enum { kMostLimitedGpus = 16, kMostLimitedProcesses = 256 };

// Times are nanoseconds of CLOCK_MONOTONIC.
struct AccountCounters {
  uint64_t throttled_ns;
  uint64_t refused[kMostLimitedGpus];
};

// All that neighbours read.
struct AccountBeacon {
  // The pod's GPU time would have been earned by these times, at the rate of its request and limit.
  int64_t request_paid;
  int64_t limit_paid;
  // By process. Each is renewed while it wants the GPU, so a dead one's expires.
  int64_t busy_until[kMostLimitedProcesses];
  // By process: how long it would keep the GPU if its turn came now.
  int32_t turn[kMostLimitedProcesses];
};

struct AccountFile {
  struct AccountCounters counters;
  struct AccountBeacon beacon;
  int64_t throttled_until;  // so that processes that wait together are counted once
  uint64_t bytes[kMostLimitedGpus][kMostLimitedProcesses];
};

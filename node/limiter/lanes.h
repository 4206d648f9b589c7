// Follows this process's work on its GPUs: each launch leaves an event behind it in its stream.
#pragma once

#include "node/limiter/pod.h"

enum { kLaneLength = 1024 };

// The launches in the stream that have not been seen to finish.
int lane_depth(struct Current owner, CUstream stream);
void mark_launch(struct Current owner, CUstream stream);

struct Progress {
  int finished;  // since the last call
  int unfinished;
};
// Only for the watcher's thread, where asking about an event disturbs no capture.
struct Progress check_lanes(int gpu);

void lock_lanes(void);
void unlock_lanes(void);
// While they are locked.
void drop_lanes_of(CUcontext context);

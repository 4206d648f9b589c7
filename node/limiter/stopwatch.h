// Times a launch now and then by the GPU's own clock, which leaves out its wait for the GPU.
// Each GPU has a stopwatch of its own.
#pragma once

#include "node/limiter/pod.h"

// Around each launch, on its thread.
void start_stopwatch(struct Current owner, CUstream stream);
void stop_stopwatch(struct Current owner, CUstream stream, bool launched);

// These two are the watcher's. The first picks one of the next `launches` at random.
void arm_stopwatch(int gpu, int launches);
// What a launch has lately cost, up to a slice; zeros until one has been timed.
struct Cost {
  int64_t mean;
  int64_t least;
} read_stopwatch(int gpu);

// While the lanes are locked.
void drop_stopwatch_of(CUcontext context);

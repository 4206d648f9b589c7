#include "node/limiter/lanes.h"

#include <pthread.h>
#include <stdlib.h>

#include "node/limiter/driver.h"

// One stream's events, in a ring. They finish in order. An empty lane passes to another stream.
struct Lane {
  CUcontext context;
  int gpu;
  const void* stream;
  unsigned oldest;
  unsigned end;
  bool recording;  // outside the lock, since that can block until a kernel ends
  struct Lane* next;
  CUevent events[kLaneLength];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct Lane* lanes;

void lock_lanes(void) {
  pthread_mutex_lock(&mutex);
}

void unlock_lanes(void) {
  pthread_mutex_unlock(&mutex);
}

static const void* identity_of(CUstream stream) {
  static _Thread_local char thread;
  return stream == CU_STREAM_PER_THREAD ? (void*)&thread : (void*)stream;
}

static bool is_empty(const struct Lane* lane) {
  return lane->oldest == lane->end && !lane->recording;
}

static struct Lane* new_lane(void) {
  struct Lane* lane = calloc(1, sizeof *lane);
  if (lane == NULL) return NULL;
  lane->next = lanes;
  lanes = lane;
  return lane;
}

static struct Lane* lane_of(struct Current owner, CUstream stream) {
  CUcontext context = owner.context;
  const void* identity = identity_of(stream);
  struct Lane* spare = NULL;
  for (struct Lane* lane = lanes; lane != NULL; lane = lane->next) {
    if (lane->context == context && lane->stream == identity) return lane;
    if ((lane->context == context || lane->context == NULL) && is_empty(lane)) spare = lane;
  }
  if (spare == NULL) spare = new_lane();
  if (spare == NULL) return NULL;
  spare->context = context;
  spare->gpu = owner.gpu;
  spare->stream = identity;
  return spare;
}

int lane_depth(struct Current owner, CUstream stream) {
  lock_lanes();
  const struct Lane* lane = lane_of(owner, stream);
  const int depth = lane != NULL ? (int)(lane->end - lane->oldest) : 0;
  unlock_lanes();
  return depth;
}

void mark_launch(struct Current owner, CUstream stream) {
  lock_lanes();
  struct Lane* lane = lane_of(owner, stream);
  // Another thread that is recording in this stream marks about the same place.
  if (lane == NULL || lane->recording) {
    unlock_lanes();
    return;
  }
  // In a full ring, the last event moves behind the new launch.
  const bool full = lane->end - lane->oldest == kLaneLength;
  CUevent* event = &lane->events[(lane->end - full) % kLaneLength];
  lane->recording = true;
  unlock_lanes();

  const bool recorded = record_event(event, CU_EVENT_DISABLE_TIMING, owner.context, stream);
  lock_lanes();
  lane->recording = false;
  if (recorded && !full && lane->context == owner.context) ++lane->end;
  unlock_lanes();
}

// After an error the work will never finish, which comes to the same.
static bool is_finished(const struct Lane* lane, unsigned number) {
  return REAL(cuEventQuery)(lane->events[number % kLaneLength]) != CUDA_ERROR_NOT_READY;
}

struct Progress check_lanes(int gpu) {
  struct Progress progress = {0, 0};
  lock_lanes();
  for (struct Lane* lane = lanes; lane != NULL; lane = lane->next) {
    if (lane->gpu != gpu) continue;
    unsigned finished = 0;
    for (unsigned most = lane->end - lane->oldest; finished < most;) {
      const unsigned middle = (finished + most + 1) / 2;
      if (is_finished(lane, lane->oldest + middle - 1)) {
        finished = middle;
      } else {
        most = middle - 1;
      }
    }
    lane->oldest += finished;
    progress.finished += (int)finished;
    progress.unfinished += (int)(lane->end - lane->oldest);
    if (is_empty(lane)) lane->oldest = lane->end = 0;  // so that few events are ever made
  }
  unlock_lanes();
  return progress;
}

void drop_lanes_of(CUcontext context) {
  for (struct Lane* lane = lanes; lane != NULL; lane = lane->next) {
    if (lane->context == context) *lane = (struct Lane){.next = lane->next};
  }
}

AFTER_FORK(forget_lanes) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  lanes = NULL;
}

// Streams, their capture, and events. The legacy stream's work is not ordered with the others'.
#include "tests/limiter/fake_cuda/driver.h"

// What a call costs its caller, in nanoseconds.
enum { kLaunchCost = 3000, kRecordCost = 1000 };

struct CUevent_st {
  CUcontext context;
  int life;
  int queue;
  int64_t place;
  int stamp;  // negative without timing
  CUstream captured_in;
};

static struct CUstream_st streams[kQueues];
static struct CUstream_st* const kStreamsEnd = streams + kQueues;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool has_own_clock(void) {
  return fake_clock_runs != NULL && fake_clock_runs();
}

static void spin(int64_t time) {
  if (has_own_clock()) {
    fake_clock_spend(time);
  } else {
    for (const int64_t end = clock_now() + time; clock_now() < end;) continue;
  }
}

// On the stand-in's own clock this is a sleep, which may hold no lock.
static void spend(int64_t time) {
  if (has_own_clock()) leave_driver(NULL);
  spin(time);
  if (has_own_clock()) enter_driver();
}

static CUstream new_stream(CUcontext context, bool blocking) {
  for (int queue = 0; queue < kQueues; ++queue) {
    if (streams[queue].context != NULL) continue;
    streams[queue] = (struct CUstream_st){.context = context, .queue = queue, .blocking = blocking};
    return &streams[queue];
  }
  abort();
}

static CUresult resolve(CUstream* stream) {
  static _Thread_local CUstream own;
  CUcontext context = NULL;
  if (*stream == NULL || *stream == CU_STREAM_LEGACY) {
    TRY(current_context(&context));
    if (context->legacy == NULL) context->legacy = new_stream(context, false);
    *stream = context->legacy;
  } else if (*stream == CU_STREAM_PER_THREAD) {
    TRY(current_context(&context));
    if (own == NULL || own->context != context) own = new_stream(context, true);
    *stream = own;
  }
  return (*stream)->context != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

// The legacy stream is unusable while a blocking stream of its context captures.
static CUstream capture_in_the_way(CUstream stream) {
  if (stream != stream->context->legacy) return NULL;
  for (CUstream each = streams; each != kStreamsEnd; ++each) {
    if (each->context == stream->context && each->blocking && each->capture != NULL) return each;
  }
  return NULL;
}

static CUresult invalidate(CUstream stream, CUresult error) {
  stream->invalidated = true;
  return error;
}

CUresult use_stream(CUstream* stream) {
  TRY(resolve(stream));
  CUstream other = capture_in_the_way(*stream);
  if (other != NULL) return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  return (*stream)->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult check_captures(void) {
  CUresult result = CUDA_SUCCESS;
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return result;
  for (CUstream each = streams; each != kStreamsEnd; ++each) {
    if (each->capture == NULL) continue;
    const bool prohibited = pthread_equal(each->capturer, pthread_self())
                                ? each->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                : each->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                      thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (prohibited) result = invalidate(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return result;
}

// The real driver spins throughout. This sleeps through most of a long wait, to spare the cores.
void wait_for(CUdevice device, int queue, int64_t place) {
  int64_t left = work_before(device, queue, place);
  if (left == 0) return;
  leave_driver(NULL);
  for (; left > 0; left = work_before(device, queue, place)) {
    if (left > kMillisecond / 2) {
      const struct timespec pause = as_timespec(left - kMillisecond / 3);
      nanosleep(&pause, NULL);
    } else {
      spin(later(left / 2, 1000));
    }
  }
  enter_driver();
}

CUresult submit(CUstream stream, int64_t work) {
  spend(kLaunchCost);
  if (stream->capture != NULL) {
    ++stream->capture->nodes;
    stream->capture->work += work;
    return CUDA_SUCCESS;
  }
  const CUdevice device = stream->context->device;
  int64_t* end = &stream->ends[stream->launches++ % kMostQueued];
  if (*end != 0) wait_for(device, stream->queue, *end);
  *end = enqueue(device, stream->queue, work);
  return CUDA_SUCCESS;
}

void end_streams_of(CUcontext context) {
  for (CUstream each = streams; each != kStreamsEnd; ++each) {
    if (each->context != context) continue;
    abandon_work(context->device, each->queue);
    *each = (struct CUstream_st){0};
  }
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER();
  CUcontext context = NULL;
  TRY(current_context(&context));
  *stream = new_stream(context, (flags & CU_STREAM_NON_BLOCKING) == 0);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  ENTER();
  TRY(resolve(&stream));
  *context = stream->context;
  return CUDA_SUCCESS;
}

static CUresult drain(CUstream stream) {
  if (stream->capture != NULL) return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const CUdevice device = stream->context->device;
  wait_for(device, stream->queue, enqueue(device, stream->queue, 0));
  release_idle_pools();
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER();
  TRY(use_stream(&stream));
  TRY(check_captures());
  return drain(stream);
}

CUresult cuCtxSynchronize(void) {
  ENTER();
  CUcontext context = NULL;
  TRY(current_context(&context));
  for (CUstream each = streams; each != kStreamsEnd; ++each) {
    if (each->context == context) TRY(drain(each));
  }
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  ENTER();
  const CUstreamCaptureMode before = thread_mode;
  thread_mode = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  ENTER();
  TRY(resolve(&stream));
  if (stream == stream->context->legacy) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture != NULL) return CUDA_ERROR_ILLEGAL_STATE;
  stream->capture = new_object(sizeof *stream->capture);
  stream->capture_mode = mode;
  stream->capturer = pthread_self();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER();
  TRY(resolve(&stream));
  if (stream->capture == NULL) return CUDA_ERROR_ILLEGAL_STATE;
  if (stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      !pthread_equal(stream->capturer, pthread_self()))
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  *graph = stream->invalidated ? NULL : stream->capture;
  stream->capture = NULL;
  stream->invalidated = false;
  return *graph != NULL ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  ENTER();
  TRY(resolve(&stream));
  if (capture_in_the_way(stream) != NULL) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *status = stream->invalidated       ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
            : stream->capture != NULL ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                      : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER();
  static int stamps;
  CUcontext context = NULL;
  TRY(current_context(&context));
  *event = new_object(sizeof **event);
  **event = (struct CUevent_st){.context = context, .life = context->life};
  (*event)->stamp = (flags & CU_EVENT_DISABLE_TIMING) != 0 ? -1 : stamps++ % kStamps;
  return CUDA_SUCCESS;
}

// An event ends with its context, and using it after that is undefined.
static void check_alive(CUevent event) {
  if (event->life != event->context->life) abort();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER();
  check_alive(event);
  TRY(use_stream(&stream));
  if (stream->context != event->context) return CUDA_ERROR_INVALID_CONTEXT;
  spend(kRecordCost);
  event->captured_in = stream->capture != NULL ? stream : NULL;
  event->queue = stream->queue;
  event->place = event->stamp < 0
                     ? enqueue(event->context->device, stream->queue, 0)
                     : enqueue_stamp(event->context->device, stream->queue, event->stamp);
  return CUDA_SUCCESS;
}

static CUresult may_ask_about(CUevent event) {
  check_alive(event);
  if (event->captured_in == NULL) return check_captures();
  event->captured_in->invalidated = event->captured_in->capture != NULL;
  return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult cuEventQuery(CUevent event) {
  ENTER();
  TRY(may_ask_about(event));
  return work_before(event->context->device, event->queue, event->place) > 0 ? CUDA_ERROR_NOT_READY
                                                                             : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER();
  TRY(may_ask_about(event));
  wait_for(event->context->device, event->queue, event->place);
  release_idle_pools();
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER();
  TRY(may_ask_about(start));
  TRY(may_ask_about(end));
  if (start->stamp < 0 || end->stamp < 0) return CUDA_ERROR_INVALID_VALUE;
  const int64_t from = stamped_time(start->context->device, start->stamp);
  const int64_t to = stamped_time(end->context->device, end->stamp);
  *milliseconds = (float)(to - from) / (float)kMillisecond;
  return from > 0 && to > 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

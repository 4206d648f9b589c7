// Starting the driver, its devices, and contexts.
#include <stdio.h>
#include <string.h>

#include "tests/limiter/fake_cuda/driver.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum { kNotStarted, kStarted, kForked } state;
static struct CUctx_st primaries[kDevices];
static _Thread_local CUcontext current, beneath;

CUresult enter_driver(void) {
  pthread_mutex_lock(&mutex);
  return state == kStarted ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

void leave_driver(const CUresult* unused) {
  (void)unused;
  pthread_mutex_unlock(&mutex);
}

// The child of a process that has used CUDA cannot.
static void after_fork(void) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  state = kForked;
}

CUresult cuInit(unsigned flags) {
  pthread_mutex_lock(&mutex);
  if (flags == 0 && state == kNotStarted && attach_gpus()) {
    state = kStarted;
    if (fake_clock_start != NULL) fake_clock_start();
    pthread_atfork(NULL, NULL, after_fork);
  }
  pthread_mutex_unlock(&mutex);
  ENTER();
  return CUDA_SUCCESS;
}

int posed_version(void) {
  const char* version = getenv("FAKE_CUDA_VERSION");
  return version != NULL ? atoi(version) : 13000;
}

CUresult cuDriverGetVersion(int* version) {
  *version = posed_version();
  return CUDA_SUCCESS;
}

CUresult check_device(CUdevice device) {
  return device >= 0 && device < kDevices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  snprintf(name, size, "stand-in driver");
  return check_device(device);
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  ENTER();
  TRY(check_device(device));
  memset(uuid, 0xa0 + device, sizeof *uuid);
  const char* text = getenv("FAKE_CUDA_UUIDS");
  if (text != NULL && device == 1) text = strchr(text, ',');
  if (text != NULL) text = strchr(text, '-');
  for (int byte = 0; text != NULL && byte < 16; ++byte, text += 2) {
    text += *text == '-';
    if (sscanf(text, "%2hhx", (unsigned char*)&uuid->bytes[byte]) != 1) break;
  }
  return CUDA_SUCCESS;
}

CUresult current_context(CUcontext* context) {
  *context = current;
  return current != NULL && current->active ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  ENTER();
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER();
  current = context;
  return CUDA_SUCCESS;
}

// One deep, which is all that the limiter needs.
CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER();
  beneath = current;
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  ENTER();
  *context = current;
  current = beneath;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER();
  CUcontext context = NULL;
  TRY(current_context(&context));
  *device = context->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  ENTER();
  TRY(check_device(device));
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  current = *context = new_object(sizeof **context);
  *current = (struct CUctx_st){.device = device, .active = true};
  return CUDA_SUCCESS;
}

static void end_context(CUcontext context) {
  end_streams_of(context);
  free_memory_of(context);
  context->active = false;
  context->legacy = NULL;
  ++context->life;
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  ENTER();
  if (context == NULL || !context->active || context == &primaries[context->device])
    return CUDA_ERROR_INVALID_CONTEXT;
  end_context(context);
  if (current == context) current = NULL;
  return CUDA_SUCCESS;
}

// Any context that was created serves as a green one.
CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  *context = (CUcontext)green;
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  return cuCtxDestroy_v2((CUcontext)green);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER();
  TRY(check_device(device));
  *context = &primaries[device];
  (*context)->device = device;
  (*context)->active = true;
  ++(*context)->retained;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  ENTER();
  TRY(check_device(device));
  *flags = 0;
  *active = primaries[device].active;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER();
  TRY(check_device(device));
  if (primaries[device].retained == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--primaries[device].retained == 0) end_context(&primaries[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  ENTER();
  TRY(check_device(device));
  end_context(&primaries[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return cuDevicePrimaryCtxReset_v2(device);
}

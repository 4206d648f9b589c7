#include "node/limiter/pod.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node/limiter/driver.h"

static struct Pod the_pod;
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

void complain(const char* problem) {
  dprintf(STDERR_FILENO, "cellshare limiter: %s\n", problem);
}

static bool read_limits(struct Pod* read) {
  char line[PATH_MAX];
  snprintf(line, sizeof line, "%s/lib/limits", read->root);
  FILE* file = fopen(line, "re");
  if (file == NULL) return false;
  struct Share share = {0};
  bool valid = true;
  while (fgets(line, sizeof line, file) != NULL && read->gpu_count < kMostLimitedGpus) {
    sscanf(line, "pod %127s", read->name);
    sscanf(line, "request %d", &share.request);
    sscanf(line, "limit %d", &share.limit);
    if (sscanf(line, "gpu %63s %" SCNu64, share.uuid, &share.cap) != 2) continue;
    read->gpus[read->gpu_count++] = share;
    valid = valid && share.request >= 0 && share.limit > 0;
  }
  fclose(file);
  return valid && read->gpu_count > 0;
}

int open_pod_file(const char* root, const char* name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", root, name);
  return open(path, O_RDWR | O_CLOEXEC);
}

// Null if that fails.
static struct AccountFile* map_account(const char* root, const char* name) {
  const int file = open_pod_file(root, name);
  if (file < 0) return NULL;
  // Touching a page past the file's end would kill the program.
  const off_t size = sizeof(struct AccountFile);
  void* account = lseek(file, 0, SEEK_END) >= size || ftruncate(file, size) == 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
  close(file);
  return account != MAP_FAILED ? account : NULL;
}

static void map_time_accounts(struct Pod* read) {
  for (int gpu = 0; gpu < read->gpu_count; ++gpu) {
    struct Share* share = &read->gpus[gpu];
    if (share->request >= kWholeGpu) continue;
    char name[32];
    snprintf(name, sizeof name, "accounts/%d", gpu);
    share->time = gpu == 0 ? read->account : map_account(read->root, name);
    if (share->time == NULL) complain("a GPU has no account, so time on it is not limited");
  }
}

static void read_pod(void) {
  const char* root = getenv("CELLSHARE_LIMITER_ROOT");  // for the tests and the benchmark
  struct Pod read = {.root = root != NULL ? root : LIMITER_ROOT};
  if (read_limits(&read)) read.account = map_account(read.root, "account");
  if (read.account != NULL) {
    map_time_accounts(&read);
    the_pod = read;
  } else {
    complain("its files cannot be read, so this process is not limited");
  }
}

const struct Pod* pod(void) {
  static bool is_read;  // the older libc has no pthread_once
  if (__atomic_load_n(&is_read, __ATOMIC_ACQUIRE)) return &the_pod;
  pthread_mutex_lock(&reading);
  if (!is_read) read_pod();
  __atomic_store_n(&is_read, true, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&reading);
  return &the_pod;
}

AFTER_FORK(end_reading) {
  reading = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

int gpu_with_uuid(const char* uuid) {
  for (int gpu = 0; gpu < pod()->gpu_count; ++gpu) {
    if (strcasecmp(pod()->gpus[gpu].uuid, uuid) == 0) return gpu;
  }
  return kNoGpu;
}

// By UUID, since CUDA_VISIBLE_DEVICES reorders the devices.
static int look_up_device(CUdevice device, bool* answered) {
  CUuuid uuid;
  *answered = REAL(cuDeviceGetUuid)(&uuid, device) == CUDA_SUCCESS;
  if (!*answered) return kNoGpu;
  char text[kUuidSize] = "GPU";
  char* end = text + 3;
  for (int byte = 0; byte < 16; ++byte) {
    const bool dash = byte == 0 || byte == 4 || byte == 6 || byte == 8 || byte == 10;
    end += sprintf(end, "%s%02x", dash ? "-" : "", (unsigned char)uuid.bytes[byte]);
  }
  return gpu_with_uuid(text);
}

int gpu_of_device(CUdevice device) {
  enum { kRemembered = 64, kShift = 2 };  // so that 0 is "not known yet"
  static int known[kRemembered];
  const bool small = device >= 0 && device < kRemembered;
  if (small && LOAD(known[device]) != 0) return LOAD(known[device]) - kShift;
  bool answered = false;
  const int gpu = look_up_device(device, &answered);
  if (small && answered) STORE(known[device], gpu + kShift);
  return gpu;
}

struct Current current(void) {
  struct Current now = {.gpu = kNoGpu};
  if (REAL(cuCtxGetCurrent)(&now.context) == CUDA_SUCCESS && now.context != NULL &&
      REAL(cuCtxGetDevice)(&now.device) == CUDA_SUCCESS) {
    now.gpu = gpu_of_device(now.device);
  }
  return now;
}

struct Current owner_of(CUstream stream) {
  struct Current owner = current();
  CUcontext context = NULL;
  if (REAL(cuStreamGetCtx)(stream, &context) != CUDA_SUCCESS || context == owner.context ||
      REAL(cuCtxPushCurrent_v2)(context) != CUDA_SUCCESS)
    return owner;
  owner = current();
  REAL(cuCtxPopCurrent_v2)(&context);
  return owner;
}

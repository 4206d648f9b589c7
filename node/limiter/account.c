#include "node/limiter/account.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

// Processes exclude each other by POSIX locks on a file that no other pod sees. The kernel drops
// those of a process that dies, in whichever container, and a child does not inherit them.
enum { kBooksByte = kMostLimitedProcesses };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int locks = -1;
static int seat = -1;

static int lock_byte(int command, short type, int byte) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  int result = 0;
  do {
    result = fcntl(locks, command, &lock);
  } while (result != 0 && errno == EINTR);
  return result != 0 ? -1 : lock.l_type;
}

static void open_books(void) {
  pthread_mutex_lock(&mutex);
  if (locks < 0) locks = open_pod_file(pod()->root, "locks");
  lock_byte(F_SETLKW, F_WRLCK, kBooksByte);
}

static void close_books(void) {
  lock_byte(F_SETLK, F_UNLCK, kBooksByte);
  pthread_mutex_unlock(&mutex);
}

static void clear_seat(int number) {
  for (int gpu = 0; gpu < pod()->gpu_count; ++gpu) {
    STORE(pod()->account->bytes[gpu][number], 0);
    struct AccountFile* time = pod()->gpus[gpu].time;
    if (time != NULL) STORE(time->beacon.busy_until[number], 0);
  }
}

int own_seat(void) {
  if (LOAD(seat) >= 0) return LOAD(seat);
  open_books();
  for (int number = 0; number < kMostLimitedProcesses && seat < 0; ++number) {
    if (lock_byte(F_SETLK, F_WRLCK, number) < 0) continue;
    clear_seat(number);
    STORE(seat, number);
  }
  close_books();
  return LOAD(seat);
}

static uint64_t sum_bytes(int gpu, bool of_the_living) {
  uint64_t sum = 0;
  for (int number = 0; number < kMostLimitedProcesses; ++number) {
    const uint64_t bytes = LOAD(pod()->account->bytes[gpu][number]);
    if (of_the_living && bytes > 0 && number != seat &&
        lock_byte(F_GETLK, F_WRLCK, number) == F_UNLCK) {
      clear_seat(number);
    } else {
      sum += bytes;
    }
  }
  return sum;
}

bool take_bytes(int gpu, uint64_t bytes) {
  const uint64_t cap = pod()->gpus[gpu].cap;
  if (bytes == 0) return true;
  if (bytes > cap || own_seat() < 0) return false;
  open_books();
  const bool fits = sum_bytes(gpu, false) <= cap - bytes || sum_bytes(gpu, true) <= cap - bytes;
  if (fits) force_bytes(gpu, bytes);
  close_books();
  return fits;
}

void force_bytes(int gpu, uint64_t bytes) {
  if (own_seat() >= 0)
    __atomic_add_fetch(&pod()->account->bytes[gpu][seat], bytes, __ATOMIC_RELAXED);
}

void return_bytes(int gpu, uint64_t bytes) {
  force_bytes(gpu, -bytes);
}

uint64_t bytes_in_use(int gpu) {
  open_books();
  const uint64_t sum = sum_bytes(gpu, true);
  close_books();
  return sum;
}

CUresult refuse(int gpu) {
  __atomic_add_fetch(&pod()->account->counters.refused[gpu], 1, __ATOMIC_RELAXED);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

AFTER_FORK(forget_seat) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  seat = -1;
  locks = -1;  // the child may go on to close it, and to use its number again
}

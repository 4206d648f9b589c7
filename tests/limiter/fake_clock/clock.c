// Stands in for the calls by which the limiter and the stand-in driver tell the time and wait.
#include "tests/limiter/fake_clock/clock.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "node/limiter/clock.h"
#include "tests/limiter/fake_clock/turns.h"

#define LIBC(name)                                                \
  __extension__({                                                 \
    static _Thread_local __typeof__(&(name)) found_;              \
    found_ != NULL ? found_ : (found_ = dlsym(RTLD_NEXT, #name)); \
  })

// Under names of their own, since libc's headers give the parameters reserved ones.
#define REPLACES(name) __asm__(#name) __attribute__((visibility("default")))
int tell_time(clockid_t clock, struct timespec* now) REPLACES(clock_gettime);
int sleep_late(const struct timespec* pause, struct timespec* left) REPLACES(nanosleep);
long call_kernel(long number, ...) REPLACES(syscall);
int start_seated(pthread_t* thread, const pthread_attr_t* kind, void* (*run)(void*), void* argument)
    REPLACES(pthread_create);

void fake_clock_start(void) {
  const char* path = getenv("FAKE_CLOCK_FILE");
  if (path == NULL) return;
  if (!attach_clock(path)) abort();
  take_seat(true);
}

bool fake_clock_runs(void) {
  return is_seated();
}

void fake_clock_spend(int64_t time) {
  sleep_for(time, NULL, 0);
}

void fake_clock_idle(bool idle) {
  if (is_seated()) set_idle(idle);
}

// As Linux wakes a sleeper: late, and unevenly. Samples would otherwise keep step with kernels.
static int64_t with_slack(const struct timespec* pause) {
  const uint64_t scattered = (uint64_t)shared_time() * 0x9e3779b97f4a7c15U >> 49;
  return pause->tv_sec * kSecond + pause->tv_nsec + 50000 + (int64_t)scattered;
}

int tell_time(clockid_t clock, struct timespec* now) {
  if (clock != CLOCK_MONOTONIC || !is_seated()) return LIBC(clock_gettime)(clock, now);
  *now = as_timespec(shared_time());
  return 0;
}

int sleep_late(const struct timespec* pause, struct timespec* left) {
  if (!is_seated()) return LIBC(nanosleep)(pause, left);
  sleep_for(with_slack(pause), NULL, 0);
  return 0;
}

long call_kernel(long number, ...) {
  void* words[6];
  va_list rest;
  va_start(rest, number);
  for (int word = 0; word < 6; ++word) words[word] = va_arg(rest, void*);
  va_end(rest);
  const int operation = number == SYS_futex && is_seated() ? (int)(intptr_t)words[1] : -1;
  if (operation == FUTEX_WAIT_PRIVATE) {
    sleep_for(with_slack(words[3]), words[0], (int)(intptr_t)words[2]);
  } else if (operation == FUTEX_WAKE_PRIVATE) {
    rouse(words[0]);
  } else {
    return LIBC(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  }
  return 0;
}

struct Start {
  void* (*run)(void*);
  void* argument;
  sem_t seated;
};

static void* run_seated(void* argument) {
  struct Start* start = argument;
  void* (*run)(void*) = start->run;
  argument = start->argument;
  take_seat(false);
  sem_post(&start->seated);
  sleep_for(0, NULL, 0);
  return run(argument);
}

// Waits until the thread has a seat, or the clock could run on without it.
int start_seated(pthread_t* thread, const pthread_attr_t* kind, void* (*run)(void*),
                 void* argument) {
  if (!is_seated()) return LIBC(pthread_create)(thread, kind, run, argument);
  struct Start start = {run, argument};
  sem_init(&start.seated, 0, 0);
  const int result = LIBC(pthread_create)(thread, kind, run_seated, &start);
  while (result == 0 && sem_wait(&start.seated) != 0) continue;
  return result;
}

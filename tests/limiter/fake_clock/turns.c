#include "tests/limiter/fake_clock/turns.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node/limiter/clock.h"

enum { kSeats = 128 };

struct Seat {
  pthread_mutex_t life;  // held by its thread, so the kernel tells of that one's end
  sem_t turn;
  enum { kIdle, kAwake, kAsleep } state;
  bool is_main;
  int64_t due;
};

static struct Clock {
  pthread_mutex_t mutex;
  int64_t now;  // 0 until the rest is ready
  int seat_count;
  struct Seat seats[kSeats];
}* shared;

static _Thread_local struct Seat* own;
static const int* awaited[kSeats];  // by this process's threads

static void make_mutex(pthread_mutex_t* mutex) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex, &kind);
}

bool attach_clock(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0 || ftruncate(file, sizeof *shared) != 0) return false;
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) return false;
  flock(file, LOCK_EX);
  if (shared->now == 0) {
    make_mutex(&shared->mutex);
    for (int seat = 0; seat < kSeats; ++seat) make_mutex(&shared->seats[seat].life);
    shared->now = 1000 * kSecond;  // so that an account's zeros are long ago
  }
  flock(file, LOCK_UN);
  return close(file) == 0;
}

int64_t shared_time(void) {
  return __atomic_load_n(&shared->now, __ATOMIC_RELAXED);
}

static void lock_clock(void) {
  if (pthread_mutex_lock(&shared->mutex) == EOWNERDEAD) pthread_mutex_consistent(&shared->mutex);
}

static void unlock_clock(void) {
  pthread_mutex_unlock(&shared->mutex);
}

// Succeeds if the seat has no living thread.
static bool claim(struct Seat* seat) {
  const int result = pthread_mutex_trylock(&seat->life);
  if (result == EOWNERDEAD) pthread_mutex_consistent(&seat->life);
  return result == 0 || result == EOWNERDEAD;
}

static void clear_if_dead(struct Seat* seat) {
  if (seat->state == kIdle || seat == own || !claim(seat)) return;
  seat->state = kIdle;
  pthread_mutex_unlock(&seat->life);
}

static void pass_turn(void) {
  struct Seat* next = NULL;
  bool wanted = false;
  for (struct Seat* seat = shared->seats; seat != shared->seats + shared->seat_count; ++seat) {
    clear_if_dead(seat);
    if (seat->state == kAwake) return;
    if (seat->state != kAsleep) continue;
    wanted |= seat->is_main;
    if (next == NULL || seat->due < next->due) next = seat;
  }
  if (!wanted) return;
  __atomic_store_n(&shared->now, next->due, __ATOMIC_RELAXED);
  next->state = kAwake;
  sem_post(&next->turn);
}

void take_seat(bool is_main) {
  lock_clock();
  int seat = 0;
  while (seat < kSeats && !claim(&shared->seats[seat])) ++seat;
  if (seat == kSeats) abort();
  shared->seat_count = (int)later(shared->seat_count, seat + 1);
  own = &shared->seats[seat];
  sem_init(&own->turn, 1, 0);
  own->is_main = is_main;
  own->state = kAwake;
  unlock_clock();
}

bool is_seated(void) {
  return own != NULL;
}

void set_idle(bool idle) {
  lock_clock();
  own->state = idle ? kIdle : kAwake;
  pass_turn();
  unlock_clock();
}

// A thread that ends passes the turn to nobody, so the main threads look again now and then.
static void await_turn(void) {
  for (;;) {
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon = as_timespec(soon.tv_sec * kSecond + soon.tv_nsec + 10 * kMillisecond);
    if ((own->is_main ? sem_timedwait(&own->turn, &soon) : sem_wait(&own->turn)) == 0) return;
    lock_clock();
    pass_turn();
    unlock_clock();
  }
}

void sleep_for(int64_t time, const int* word, int value) {
  lock_clock();
  if (word != NULL && __atomic_load_n(word, __ATOMIC_SEQ_CST) != value) {
    unlock_clock();
    return;
  }
  awaited[own - shared->seats] = word;
  own->due = shared->now + time;
  own->state = kAsleep;
  pass_turn();
  unlock_clock();
  await_turn();
}

void rouse(const int* word) {
  lock_clock();
  for (int seat = 0; seat < shared->seat_count; ++seat) {
    if (awaited[seat] == word) shared->seats[seat].due = shared->now;
  }
  unlock_clock();
}

#include "node/limiter/meter.h"

#include "node/limiter/account.h"
#include "node/limiter/clock.h"
#include "node/limiter/lanes.h"
#include "node/limiter/peers.h"
#include "node/limiter/stopwatch.h"

// How much of the past a pod may make up for.
#define MOST_CREDIT (200 * kMillisecond)
#define MOST_DEBT (600 * kSecond)
// Time beyond its request that nobody else was owed is not held against a pod for longer.
#define MOST_IDLE_DEBT (100 * kMillisecond)
// Enough queued work to keep the GPU fed, and little enough to stop soon.
#define LEAST_BACKLOG (10 * kMillisecond)

struct Traffic traffic_on[kMostLimitedGpus];

static struct Meter {
  int64_t sampled;
  int64_t last_work;
  int64_t last_company;
  int unfinished;
  int batch;  // launches that last finished between two samples
  struct Cost timed;
  int64_t overpaid;    // by the samples, against the least that the stopwatch allows
  double recent_time;  // these two fade together, and give a launch's cost however long it is
  double recent_launches;
} meters[kMostLimitedGpus];

static void pay(int64_t* paid, int64_t used, int rate, int64_t now, int64_t most_debt) {
  int64_t before = LOAD(*paid);
  int64_t after = 0;
  do {
    const int64_t from = earlier(later(before, now - MOST_CREDIT), now + most_debt);
    after = rate > 0 ? earlier(from + used * kWholeGpu / rate, now + most_debt) : now + most_debt;
  } while (
      !__atomic_compare_exchange_n(paid, &before, after, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static int64_t launch_cost(const struct Meter* meter) {
  return meter->recent_launches > 0 ? (int64_t)(meter->recent_time / meter->recent_launches) + 1
                                    : kSecond;
}

static bool has_company(const struct Meter* meter, int64_t now) {
  return now - meter->last_company < kSecond;
}

// Queued work cannot be called back, so a pod may queue only about what it can afford.
static int affordable_depth(const struct Meter* meter, const struct Share* share, int64_t now) {
  const struct AccountBeacon* beacon = &share->time->beacon;
  int64_t backlog = kSecond / 2;
  if (share->limit < kWholeGpu) {
    const int64_t credit = earlier(later(now - LOAD(beacon->limit_paid), 0), MOST_CREDIT);
    backlog = earlier(backlog, credit * share->limit / (kWholeGpu - share->limit));
  }
  if (has_company(meter, now)) {
    const int64_t credit = earlier(later(now - LOAD(beacon->request_paid), 0), MOST_CREDIT);
    backlog = earlier(backlog, credit * share->request / kWholeGpu);
  }
  return (int)earlier(2 + (LEAST_BACKLOG + backlog) / launch_cost(meter), kLaneLength);
}

static bool is_draining(struct Progress progress) {
  return progress.unfinished < progress.finished;
}

// How long the GPU stays with this process when its turn comes: a slice, or until its work ends.
static int64_t own_turn(int gpu, struct Progress progress, int64_t now) {
  struct Meter* meter = &meters[gpu];
  if (progress.finished > 0) meter->batch = progress.finished;
  const int launches = (int)later(progress.unfinished, meter->batch);
  meter->timed = read_stopwatch(gpu);
  if (has_company(meter, now) || is_draining(progress)) arm_stopwatch(gpu, launches);
  return meter->timed.mean > 0 ? earlier(later(launches, 1) * meter->timed.mean, TIME_SLICE)
                               : TIME_SLICE;
}

// Tells the pod's other processes and its neighbours; gives the turns of the former.
static int64_t announce(const struct Meter* meter, struct AccountBeacon* beacon,
                        struct Progress progress, int64_t turn, int64_t now) {
  const bool busy = progress.unfinished > 0;
  // A neighbour that took the short gaps between a run of kernels would keep the GPU for a slice.
  const bool in_a_gap = 2 * meter->timed.mean * progress.finished > now - meter->sampled;
  const int seat = own_seat();
  if (seat < 0) return turns_of(beacon, now).length;
  STORE(beacon->turn[seat], busy ? turn : 0);
  STORE(beacon->busy_until[seat], busy || in_a_gap ? now + BUSY_LEASE : 0);
  return later(turns_of(beacon, now).length - (busy ? turn : 0), 0);
}

// Moments are sampled, which is fair on average except around a wait, whose ends follow the
// samples. `part` is this process's share of a moment in which it has work.
static int64_t time_used(const struct Meter* meter, const struct Traffic* traffic, int64_t now,
                         struct Progress progress, double part) {
  const int64_t elapsed = later(now - later(meter->sampled, LOAD(traffic->resumed)), 0);
  const int64_t own = (int64_t)((double)elapsed * part);
  if (progress.unfinished > 0) return own;
  // A sample that comes very late says little of the time before it.
  if (elapsed > 5 * kMillisecond && meter->unfinished > 0)
    return earlier(own, progress.finished * launch_cost(meter));
  return LOAD(traffic->waiting) > 0 ? earlier(own / 2, meter->unfinished * launch_cost(meter)) : 0;
}

// On a crowded CPU a sample holds the launching thread up, and so finds short kernels ended.
static int64_t at_least_as_timed(struct Meter* meter, int64_t used, int64_t now,
                                 struct Progress progress) {
  if (!is_draining(progress)) return used;
  const int64_t least = earlier(progress.finished * meter->timed.least, now - meter->sampled);
  used = later(used, least - meter->overpaid);
  meter->overpaid = earlier(meter->overpaid + used - least, 20 * kMillisecond);
  return used;
}

static void note_progress(struct Traffic* traffic, struct Progress progress, bool dozed,
                          int64_t now) {
  const bool busy = progress.unfinished > 0;
  if (progress.finished > 0 && !dozed && now - LOAD(traffic->passed) > 100 * kMillisecond)
    STORE(traffic->longest,
          later(traffic->longest, earlier(now - traffic->advanced, 60 * kSecond)));
  if (!busy || progress.finished > 0 || dozed) STORE(traffic->advanced, now);
  STORE(traffic->busy, busy);
  if (busy) return;
  STORE(traffic->stalls, 0);
  STORE(traffic->passes, 0);
}

static bool sample_gpu(int gpu) {
  struct Meter* meter = &meters[gpu];
  struct Traffic* traffic = &traffic_on[gpu];
  const struct Share* share = &pod()->gpus[gpu];
  struct AccountBeacon* beacon = &share->time->beacon;
  const struct Progress progress = check_lanes(gpu);
  const int64_t now = clock_now();
  const bool busy = progress.unfinished > 0;
  const bool dozed = now - meter->last_work > 100 * kMillisecond && meter->unfinished == 0;
  if (busy || progress.finished > 0 || LOAD(traffic->waiting) > 0) meter->last_work = now;
  if (dozed && meter->last_work != now) return false;
  if (dozed) meter->sampled = now;

  const struct Company company = read_peers(gpu, now);
  if (company.turns.wanted) meter->last_company = now;
  const int64_t turn = own_turn(gpu, progress, now);
  const int64_t round = turn + announce(meter, beacon, progress, turn, now) + company.turns.length;
  const int64_t sampled = time_used(meter, traffic, now, progress, (double)turn / (double)round);
  const int64_t used = at_least_as_timed(meter, sampled, now, progress);
  pay(&beacon->limit_paid, used, share->limit, now, MOST_DEBT);
  pay(&beacon->request_paid, used, share->request, now, company.owed ? MOST_DEBT : MOST_IDLE_DEBT);

  const double fade = progress.finished > 0 ? 0.9 : 1;
  meter->recent_time = meter->recent_time * fade + (double)used;
  meter->recent_launches = meter->recent_launches * fade + progress.finished;
  meter->sampled = now;
  meter->unfinished = progress.unfinished;
  note_progress(traffic, progress, dozed, now);
  STORE(traffic->unbound, share->limit >= kWholeGpu && !has_company(meter, now));
  STORE(traffic->owed, company.owed);
  STORE(traffic->depth, affordable_depth(meter, share, now));
  return true;
}

bool sample_use(void) {
  bool active = false;
  for (int gpu = 0; gpu < pod()->gpu_count; ++gpu) active |= shares_time(gpu) && sample_gpu(gpu);
  return active;
}

void review_company(void) {
  for (int gpu = 0; gpu < pod()->gpu_count; ++gpu) {
    if (shares_time(gpu)) STORE(traffic_on[gpu].alone, !find_peers(gpu));
  }
}

AFTER_FORK(forget_meters) {
  for (int gpu = 0; gpu < kMostLimitedGpus; ++gpu) {
    traffic_on[gpu] = (struct Traffic){0};
    meters[gpu] = (struct Meter){0};
  }
}

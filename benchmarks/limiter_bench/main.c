// The same programs with and without the limiter, on the first GPU of whichever libcuda.so.1 loads.
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "benchmarks/limiter_bench/pods.h"
#include "benchmarks/limiter_bench/worker.h"

enum Length { kShort, kMiddle, kLong, kAbsent };
enum { kDeep, kSynced };

static struct Kernel {
  const char* name;
  int microseconds;
  char calibration[kLineSize];
} kernels[] = {{"50 µs", 50}, {"1 ms", 1000}, {"20 ms", 20000}};

struct Side {
  int request, limit;
  enum Length length;
  bool synced;
  double least, most;  // percent
  double idle;         // points by which it is known to fall short
};

// A pod that awaits each 50 µs kernel leaves a tenth of its time idle, in gaps too short for
// another to use. Limits of 0.3 and 0.7 then need more than the whole GPU. Falling short by that
// tenth is reported, but does not fail the run.
// clang-format off
static const struct Side kCases[][2] = {
    {{300, 300, kShort, kDeep, 27, 33}, {700, 700, kShort, kDeep, 67, 73}},
    {{300, 300, kMiddle, kDeep, 27, 33}, {700, 700, kMiddle, kDeep, 67, 73}},
    {{300, 300, kLong, kDeep, 27, 33}, {700, 700, kLong, kDeep, 67, 73}},
    {{300, 300, kShort, kDeep, 27, 33}, {700, 700, kLong, kDeep, 67, 73}},
    {{300, 300, kLong, kDeep, 27, 33}, {700, 700, kShort, kDeep, 67, 73}},
    {{100, 300, kMiddle, kDeep, 27, 33}, {100, 700, kMiddle, kDeep, 67, 73}},
    {{300, 300, kShort, kSynced, 27, 33, 3}, {700, 700, kShort, kSynced, 67, 73, 7}},
    {{300, 300, kMiddle, kSynced, 27, 33}, {700, 700, kMiddle, kSynced, 67, 73}},
    {{300, 300, kLong, kSynced, 27, 33}, {700, 700, kLong, kSynced, 67, 73}},
    {{300, 300, kMiddle, kSynced, 27, 33}, {700, 700, kLong, kSynced, 67, 73}},
    {{300, 300, kLong, kSynced, 27, 33}, {700, 700, kMiddle, kSynced, 67, 73}},
    {{300, 300, kShort, kSynced, 27, 33, 3}, {700, 700, kLong, kSynced, 67, 73}},
    {{300, 300, kLong, kSynced, 27, 33}, {700, 700, kShort, kSynced, 67, 73, 7}},
    {{300, 300, kShort, kSynced, 27, 33, 3}, {700, 700, kMiddle, kDeep, 67, 73}},
    {{300, 300, kLong, kSynced, 27, 33}, {500, 500, kShort, kSynced, 47, 53}},
    {{700, 1000, kMiddle, kDeep, 67, 100}, {200, 1000, kMiddle, kDeep, 17, 100}},
    {{700, 1000, kShort, kDeep, 67, 100}, {200, 1000, kLong, kDeep, 17, 100}},
    {{500, 1000, kShort, kSynced, 47, 100}, {200, 1000, kMiddle, kDeep, 17, 100}},
    {{500, 500, kShort, kDeep, 47, 53}, {.length = kAbsent}},
    {{500, 500, kLong, kDeep, 47, 53}, {.length = kAbsent}},
    {{500, 500, kShort, kSynced, 47, 53}, {.length = kAbsent}},
    {{200, 1000, kShort, kDeep, 98, 100}, {.length = kAbsent}},
    {{200, 1000, kLong, kDeep, 98, 100}, {.length = kAbsent}},
};
// clang-format on

static char uuid[64] = "none";
static int seconds = 30;
static int misses;

static const char* verdict(bool met) {
  misses += !met;
  return met ? "met" : "MISSED";
}

static int at_most(int most) {
  return seconds < most ? seconds : most;
}

static const char* calibration_of(enum Length length) {
  struct Kernel* kernel = &kernels[length];
  if (kernel->calibration[0] != '\0') return kernel->calibration;
  struct Pod pod = {0};
  snprintf(pod.job, sizeof pod.job, "calibrate %d", kernel->microseconds);
  run_pods(&pod, 1, uuid, false);
  sscanf(pod.result, "%32[0-9 ]", kernel->calibration);
  return kernel->calibration;
}

static struct Pod pod_for(const struct Side* side, int time) {
  struct Pod pod = {side->request, side->limit};
  snprintf(pod.job, sizeof pod.job, "%s %.32s %d", side->synced ? "synced" : "deep",
           calibration_of(side->length), time);
  return pod;
}

// Beside a neighbour that does nothing, a pod is metered even if its limit is 1.
static double run_one(struct Pod pod, bool neighbour, bool limited) {
  struct Pod pods[] = {pod, {100, 1000}};
  run_pods(pods, 1 + neighbour, uuid, limited);
  return atof(pods[0].result);
}

static void run_case(int number, const struct Side* sides) {
  const int count = sides[1].length != kAbsent ? 2 : 1;
  double shares[2][2];
  for (int limited = 0; limited < 2; ++limited) {
    struct Pod pods[2];
    const int time = !limited ? at_most(2) : count == 1 ? at_most(15) : seconds;
    for (int pod = 0; pod < count; ++pod) pods[pod] = pod_for(&sides[pod], time);
    run_pods(pods, count, uuid, limited);
    for (int pod = 0; pod < count; ++pod) shares[limited][pod] = atof(pods[pod].result);
  }
  for (int pod = 0; pod < count; ++pod) {
    const struct Side* side = &sides[pod];
    const double share = shares[1][pod];
    const bool met = share >= side->least && (share <= side->most || side->most == 100);
    const bool known = share < side->least && share >= side->least - side->idle;
    printf("| %d | %g | %g | %s, %s | %.1f | %.1f | %g to %g | %s |\n", number,
           side->request / 1000.0, side->limit / 1000.0, kernels[side->length].name,
           side->synced ? "each awaited" : "queued", shares[0][pod], share, side->least, side->most,
           known ? "short, by its own idle time" : verdict(met));
  }
}

// Turn about, and the best of three each, so that a drift or a disturbance does not count.
static void compare_speed(enum Length length, bool synced) {
  const struct Side side = {500, 1000, length, synced};
  double best[2] = {0, 0};
  for (int run = 0; run < 6; ++run) {
    const double share = run_one(pod_for(&side, at_most(2)), true, run % 2);
    if (share > best[run % 2]) best[run % 2] = share;
  }
  const double slower = 100 * (1 - best[1] / best[0]);
  printf("| Slower, %s, %s | %.2f%% | under 2%% | %s |\n", kernels[length].name,
         synced ? "each awaited" : "queued", slower, verdict(slower < 2));
}

static void check_overhead(void) {
  printf("\n| A pod that is not throttled | Figure | Target | |\n|---|---|---|---|\n");
  compare_speed(kShort, kDeep);
  compare_speed(kShort, kSynced);
  compare_speed(kMiddle, kSynced);
  const struct Pod launcher = {500, 1000, "launch"};
  const double bare = run_one(launcher, false, false);
  printf("| A launch without the limiter | %.0f ns | | |\n", bare);
  printf("| Added, alone on the GPU | %.0f ns | | |\n", run_one(launcher, false, true) - bare);
  printf("| Added, when metered | %.0f ns | | |\n", run_one(launcher, true, true) - bare);
}

static void check_memory(void) {
  struct Pod pod = {300, 300};
  snprintf(pod.job, sizeof pod.job, "memory %d", kCap);
  printf("\nA memory cap of %d MiB is reported and kept: %s\n", kCap >> 20,
         verdict(run_one(pod, false, true) == 1));
}

static void check_capture(void) {
  struct Pod pod = {300, 300};
  snprintf(pod.job, sizeof pod.job, "capture %.32s", calibration_of(kMiddle));
  printf("\nCaptures hold, and their graphs are throttled: %s\n",
         verdict(run_one(pod, false, true) == 1));
}

static const struct Check {
  const char* name;
  void (*run)(void);
} kChecks[] = {{"overhead", check_overhead}, {"memory", check_memory}, {"capture", check_capture}};
enum {
  kCaseCount = sizeof kCases / sizeof *kCases,
  kCheckCount = sizeof kChecks / sizeof *kChecks
};

static void meet_gpu(void) {
  struct Pod pod = {.job = "describe"};
  run_pods(&pod, 1, uuid, false);
  sscanf(pod.result, "%63s", uuid);
  printf("Measured on:%s", pod.result + strlen(uuid));
}

static int usage(FILE* to, int status) {
  fputs(
      "usage: limiter-bench [--seconds N] [--case CASE]...\n\n"
      "Needs an idle GPU, and libcellshare-limiter.so beside this program. Exits with 1 if a\n"
      "target is missed. All of it takes about 14 minutes.\n\n"
      "  --seconds N  how long two pods are measured for (default: 30)\n"
      "  --case CASE  only this one: its number, or overhead, memory or capture\n",
      to);
  return status;
}

// 0 unless it is a number from 1 to `most`.
static int number_in(const char* text, int most) {
  char* end = NULL;
  const long number = strtol(text, &end, 10);
  return *end == '\0' && number > 0 && number <= most ? (int)number : 0;
}

// A bit for each case, and after those one for each check; 0 if there is no such.
static unsigned bit_of(const char* name) {
  for (int check = 0; check < kCheckCount; ++check) {
    if (strcmp(name, kChecks[check].name) == 0) return 1U << (kCaseCount + check);
  }
  return 1U << number_in(name, kCaseCount) >> 1;
}

int main(int count, char** arguments) {
  if (count > 2 && strcmp(arguments[1], "--worker") == 0) return work(count - 2, arguments + 2);
  const struct option options[] = {{"seconds", required_argument, NULL, 's'},
                                   {"case", required_argument, NULL, 'c'},
                                   {"help", no_argument, NULL, 'h'},
                                   {0}};
  unsigned chosen = 0;
  for (int option = 0; (option = getopt_long(count, arguments, "h", options, NULL)) != -1;) {
    if (option == 'h') return usage(stdout, 0);
    if (option == 's') seconds = number_in(optarg, 3600);
    if (option == '?' || seconds == 0 || (option == 'c' && bit_of(optarg) == 0))
      return usage(stderr, 2);
    if (option == 'c') chosen |= bit_of(optarg);
  }
  if (optind < count) return usage(stderr, 2);
  if (chosen == 0) chosen = ~0U;

  meet_gpu();
  if (chosen % (1U << kCaseCount) != 0) {
    printf(
        "\nPercent of the GPU's time: the work done, at its speed alone, over up to %d s.\n\n"
        "| Case | Request | Limit | Kernels | Without | With | Target | |\n"
        "|---|---|---|---|---|---|---|---|\n",
        seconds);
  }
  for (int each = 0; each < kCaseCount; ++each) {
    if ((chosen >> each & 1) != 0) run_case(each + 1, kCases[each]);
  }
  for (int each = 0; each < kCheckCount; ++each) {
    if ((chosen >> (kCaseCount + each) & 1) != 0) kChecks[each].run();
  }
  return misses > 0;
}

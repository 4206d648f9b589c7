#include "benchmarks/limiter_bench/pods.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/limiter/account_file.h"

enum { kMostPods = 4 };

static char folder[PATH_MAX / 2];

static int remove_entry(const char* path, const struct stat* status, int kind, struct FTW* place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static void require(bool done, const char* what) {
  if (done) return;
  fprintf(stderr, "limiter-bench: cannot %s\n", what);
  nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  exit(2);
}

// Good until the next call but one.
__attribute__((format(printf, 1, 2))) static const char* inside(const char* format, ...) {
  static char paths[2][PATH_MAX];
  static int turn;
  char* path = paths[turn ^= 1];
  const int length = sprintf(path, "%s/", folder);
  va_list rest;
  va_start(rest, format);
  vsnprintf(path + length, PATH_MAX - length, format, rest);
  va_end(rest);
  return path;
}

static void write_files(const struct Pod* pod, int number, const char* uuid) {
  mkdir(inside("%d", number), 0700);
  mkdir(inside("%d/lib", number), 0700);
  FILE* limits = fopen(inside("%d/lib/limits", number), "we");
  FILE* account = fopen(inside("%d/account", number), "we");
  require(limits != NULL && account != NULL && mknod(inside("%d/locks", number), 0600, 0) == 0,
          "write a pod's files");
  fprintf(limits, "pod %d\nrequest %d\nlimit %d\ngpu %s %d\n", number, pod->request, pod->limit,
          uuid, kCap);
  require(ftruncate(fileno(account), sizeof(struct AccountFile)) == 0 && fclose(limits) == 0 &&
              fclose(account) == 0 && symlink("../peers", inside("%d/peers", number)) == 0 &&
              link(inside("%d/account", number), inside("peers/%s.%d", uuid, number)) == 0,
          "write a pod's files");
}

// Gives a link to it, since LD_PRELOAD cannot take a path with a space.
static const char* limiter(int number) {
  static const char name[] = "libcellshare-limiter.so";
  static char path[PATH_MAX + sizeof name];
  require(realpath("/proc/self/exe", path) != NULL, "find this program");
  memcpy(strrchr(path, '/') + 1, name, sizeof name);
  require(access(path, R_OK) == 0, "find libcellshare-limiter.so beside this program");
  require(symlink(path, inside("%d/lib/%s", number, name)) == 0, "write a pod's files");
  return inside("%d/lib/%s", number, name);
}

static void preload_first(const char* library) {
  const char* others = getenv("LD_PRELOAD");
  char* all = NULL;
  if (asprintf(&all, "%s %s", library, others != NULL ? others : "") < 0) _exit(2);
  setenv("LD_PRELOAD", all, 1);
}

static FILE* start_worker(struct Pod pod, int number, const char* preload) {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "start a worker");
  const pid_t child = fork();
  require(child >= 0, "start a worker");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    if (preload != NULL) preload_first(preload);
    setenv("CELLSHARE_LIMITER_ROOT", inside("%d", number), 1);
    char* words[8] = {"limiter-bench", "--worker", strtok(pod.job, " ")};
    for (int word = 3; word < 7; ++word) words[word] = strtok(NULL, " ");
    execv("/proc/self/exe", words);
    _exit(2);
  }
  close(ends[1]);
  return fdopen(ends[0], "r");
}

static void hear(FILE* worker, struct Pod* pod) {
  require(worker != NULL && fgets(pod->result, kLineSize, worker) != NULL,
          "go on without a worker");
}

void run_pods(struct Pod* pods, int count, const char* gpu_uuid, bool limited) {
  const char* temporary = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/limiter-bench-XXXXXX",
           temporary != NULL ? temporary : "/tmp");
  require(count <= kMostPods && mkdtemp(folder) != NULL && mkdir(inside("peers"), 0700) == 0,
          "make a temporary folder");
  FILE* workers[kMostPods] = {NULL};
  fflush(stdout);
  for (int pod = 0; pod < count; ++pod) {
    write_files(&pods[pod], pod, gpu_uuid);
    if (pods[pod].job[0] == '\0') continue;
    workers[pod] = start_worker(pods[pod], pod, limited ? limiter(pod) : NULL);
    hear(workers[pod], &pods[pod]);
  }
  for (int pod = 0; pod < count; ++pod) {
    if (workers[pod] != NULL) dprintf(fileno(workers[pod]), "\n");
  }
  for (int pod = 0; pod < count; ++pod) {
    if (workers[pod] == NULL) continue;
    hear(workers[pod], &pods[pod]);
    fclose(workers[pod]);
  }
  for (int status = 0; wait(&status) > 0;) require(status == 0, "go on: a worker ended badly");
  nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/limiter/fake_clock/clock.h"
#include "tests/limiter/probe/probe.h"

// As a daemon does.
static CUresult reuse_files(void) {
  for (int file = 3; file < 100; ++file) close(file);
  for (int file = 3; file < 10; ++file) tmpfile();
  return CUDA_SUCCESS;
}

static CUresult obey(const char* name, struct Order* order) {
  const struct Command* const lists[] = {kLookupCommands, kMemoryCommands, kWorkCommands};
  for (int list = 0; list < 3; ++list) {
    for (const struct Command* each = lists[list]; each->name != NULL; ++each) {
      if (strcmp(each->name, name) == 0) return each->obey(order);
    }
  }
  return strcmp(name, "reuse_files") == 0 ? reuse_files() : kMisuse;
}

// The child takes the commands until it is told to exit, and then the parent replies to that.
static CUresult fork_and_wait(struct Order* order) {
  const pid_t child = fork();
  int status = 0;
  if (child < 0 || (child > 0 && waitpid(child, &status, 0) != child)) return kMisuse;
  order->reply[0] = child == 0 ? getpid() : status;
  return CUDA_SUCCESS;
}

static bool hear(char* line, int size) {
  if (fake_clock_idle != NULL) fake_clock_idle(true);
  const bool heard = fgets(line, size, stdin) != NULL;
  if (fake_clock_idle != NULL) fake_clock_idle(false);
  return heard;
}

int main(void) {
  setvbuf(stdin, NULL, _IONBF, 0);  // a child must not read ahead
  for (char line[128]; hear(line, sizeof line);) {
    char name[32] = "";
    struct Order order = {0};
    sscanf(line, "%31s %31s %" SCNu64 " %" SCNu64, name, order.word, &order.first, &order.second);
    if (strcmp(name, "exit") == 0) break;
    printf("%d", strcmp(name, "fork") == 0 ? fork_and_wait(&order) : obey(name, &order));
    for (int number = 0; number < 4; ++number) printf(" %" PRIu64, order.reply[number]);
    printf("\n");
    fflush(stdout);
  }
  return EXIT_SUCCESS;
}

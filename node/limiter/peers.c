#include "node/limiter/peers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "node/limiter/clock.h"

enum { kMostPeers = 128 };

// They are read, never mapped: a pod that shortened its file would otherwise kill its neighbours.
static struct Peers {
  int files[kMostPeers];
  int count;
} peers_on[kMostLimitedGpus];

bool find_peers(int gpu) {
  struct Peers* peers = &peers_on[gpu];
  while (peers->count > 0) close(peers->files[--peers->count]);
  char text[PATH_MAX];
  snprintf(text, sizeof text, "%s/peers", pod()->root);
  DIR* folder = opendir(text);
  if (folder == NULL) return false;
  const size_t prefix = snprintf(text, sizeof text, "%s.", pod()->gpus[gpu].uuid);
  for (const struct dirent* entry = readdir(folder); entry != NULL && peers->count < kMostPeers;
       entry = readdir(folder)) {
    if (strncmp(entry->d_name, text, prefix) != 0 ||
        strcmp(entry->d_name + prefix, pod()->name) == 0)
      continue;
    const int file = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
    if (file >= 0) peers->files[peers->count++] = file;
  }
  closedir(folder);
  return peers->count > 0;
}

struct Turns turns_of(const struct AccountBeacon* beacon, int64_t now) {
  struct Turns turns = {false, 0};
  for (int seat = 0; seat < kMostLimitedProcesses; ++seat) {
    const int64_t until = LOAD(beacon->busy_until[seat]);
    if (until <= now || until >= now + 2 * BUSY_LEASE) continue;
    turns.wanted = true;
    turns.length += earlier(later(LOAD(beacon->turn[seat]), 0), TIME_SLICE);
  }
  return turns;
}

struct Company read_peers(int gpu, int64_t now) {
  const struct Peers* peers = &peers_on[gpu];
  struct Company company = {{false, 0}, false};
  struct AccountBeacon beacon;
  for (int peer = 0; peer < peers->count; ++peer) {
    if (pread(peers->files[peer], &beacon, sizeof beacon, offsetof(struct AccountFile, beacon)) !=
        sizeof beacon)
      continue;
    const struct Turns turns = turns_of(&beacon, now);
    company.turns.wanted |= turns.wanted;
    company.turns.length += turns.length;
    company.owed |= turns.wanted && beacon.request_paid < now;
  }
  return company;
}

// The child may go on to close these, and to use their numbers again.
AFTER_FORK(forget_peers) {
  for (int gpu = 0; gpu < kMostLimitedGpus; ++gpu) peers_on[gpu].count = 0;
}

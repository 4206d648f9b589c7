#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "topology/link_matrix.hpp"

namespace cellshare {

struct SetCandidate {
  int gpu = 0;
  std::int64_t penalty = 0;  // the caller's dislike, which outranks links
  int load = 0;              // decides between sets that are otherwise equal
  std::int64_t cost = 0;     // the caller's dislike, which links outrank
};

// Fields after `gpus` are in order of rank.
struct GpuSet {
  std::vector<int> gpus;
  std::int64_t penalty = 0;
  int score = 0;       // sum over the set's pairs
  int weakest = 0;     // its weakest pair; 0 for one GPU
  int boundaries = 0;  // NUMA and cell boundaries crossed
  std::int64_t cost = 0;
  int severed = 0;  // score of the links from the set to free GPUs outside it
  int load = 0;
};

// Sum of the links from `gpu` to the other GPUs of `peers`.
int links_to(const LinkMatrix& links, int gpu, std::span<const int> peers);

// The best `count` candidates; nothing if there are too few. Only `free` GPUs have links to sever.
// Exact whenever there are no more sets than 16 GPUs can give. Past that, a greedy search with
// swaps does a fixed amount of work, so the result does not depend on the machine's speed.
std::optional<GpuSet> best_set(const LinkMatrix& links, std::span<const SetCandidate> candidates,
                               std::span<const int> free, int count);

}  // namespace cellshare

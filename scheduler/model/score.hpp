#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace cellshare {

// How good a placement is. The terms are in order of rank: each one decides only between
// placements that are equal in all those above it.
struct Score {
  int heat = 0;            // use that no booking explains, in tens of percent
  int model_priority = 0;  // guaranteed pods only; higher is better
  int link = 0;            // sum over the pairs of GPUs; higher is better
  int weakest_link = 0;    // higher is better
  int boundaries = 0;      // NUMA and cell boundaries crossed
  int contention = 0;      // the load, for pods that go for the quietest GPU
  std::int64_t packing = 0;
  int severed_links = 0;
  int load = 0;

  // Lower is better.
  auto above_packing() const {
    return std::tuple(heat, -model_priority, -link, -weakest_link, boundaries, contention);
  }
  auto rank() const {
    return std::tuple_cat(above_packing(), std::tuple(packing, severed_links, load));
  }

  std::vector<std::pair<std::string, std::int64_t>> terms() const {
    return {{"heat", heat},
            {"modelPriority", model_priority},
            {"link", link},
            {"weakestLink", weakest_link},
            {"boundaries", boundaries},
            {"contention", contention},
            {"packing", packing},
            {"severedLinks", severed_links},
            {"load", load}};
  }
};

}  // namespace cellshare

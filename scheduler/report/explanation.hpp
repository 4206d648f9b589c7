#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/screen.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare {

struct Explanation {
  struct Miss {
    std::string node;
    std::vector<Obstacle> obstacles;
    double distance = 0;
  };

  struct Place {
    std::string node;
    std::vector<int> gpus;
    std::vector<std::pair<std::string, std::int64_t>> score;
    std::vector<std::string> why;
  };

  PodRef pod;
  std::string state;                  // waiting, bound, finished or dry-run
  std::string request;                // empty if it is invalid
  bool fits_alone = false;            // on some node, whatever its gang needs
  std::optional<Place> place;         // where it is, or would go now
  std::vector<Miss> misses;           // the nearest first
  Diagnosis diagnosis;                // with a cause only if it waits, or would
  std::vector<std::string> troubles;  // of its GPUs, its node or its gang
  std::vector<std::string> notes;
};

// What the engine has to say of a pod with a valid request and no node.
Explanation explain_waiting(const SharedEngine::Lock& engine, const Pod& pod, Time now);
// Adds those of a bound pod.
void note_troubles(const Ledger& ledger, Explanation& result);

void draw_explanation(const Explanation& explanation, bool all_nodes, Screen& screen);
// As JSON.
std::string write_explanation(const Explanation& explanation);

}  // namespace cellshare

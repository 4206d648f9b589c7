#pragma once

#include <string>
#include <vector>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/query.hpp"

namespace cellshare {

struct WaitReason {
  std::string name;
  std::string text;
};

struct WaitingView {
  PodRef pod;
  std::string created;
  std::string gang;
  bool gated = false;
  std::string request;
  std::vector<WaitReason> reasons;
  std::string cause;  // one sentence, as `explain` gives it
  std::vector<std::string> remedies;
};

struct WaitingList {
  std::size_t total = 0;
  std::size_t matching = 0;
  std::vector<WaitingView> pods;
};

// Takes the engine for one pod at a time.
WaitingList list_waiting(SharedEngine& shared, const OverviewQuery& query);

// Without its reasons.
WaitingView view_waiting(const Pod& pod);
}  // namespace cellshare

#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/diagnosis.hpp"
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

// Of one of Sidelines::diverted. Another scheduler may call our verbs, and so bring it to the
// queue.
bool is_diverted(const State& state, const std::string& uid);

// Finds why pods wait, once for those that are alike. For one pass, as it keeps its answers.
class WaitFinder {
 public:
  struct Finding {
    Diagnosis diagnosis;
    std::vector<WaitReason> reasons;
  };

  explicit WaitFinder(Audience audience) : audience_(audience) {}

  // Nothing if the pod waits no longer.
  std::optional<Finding> find(const SharedEngine::Lock& engine, const std::string& uid);

 private:
  const Finding& of_queued(const SharedEngine::Lock& engine, const PendingPod& waiting);

  Audience audience_;
  std::map<std::tuple<std::string, std::size_t, std::ptrdiff_t, Phase, bool>, Finding> known_;
};

}  // namespace cellshare

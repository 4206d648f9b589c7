#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "scheduler/model/pod.hpp"

namespace cellshare {

// Why a pod waits, and what to do about it.
struct Diagnosis {
  std::string reason;  // for programs
  std::string cause;   // one sentence, which names no pod of another namespace
  std::vector<std::string> remedies;

  bool operator==(const Diagnosis&) const = default;
};

// What keeps a pod out of our queue. Both are empty if nothing does.
struct Diversion {
  std::string gate;       // the first that is not ours
  std::string scheduler;  // that it names, if that would give it no GPU
  std::string our_scheduler;

  explicit operator bool() const { return !gate.empty() || !scheduler.empty(); }
};

// What explains a wait and decides nothing, and so is kept beside the engine.
struct Sidelines {
  struct Diverted {
    Pod pod;
    Diversion diversion;
  };

  std::map<std::string, Diverted> diverted;  // by UID
  // By job: the UIDs of the pods that disruption budgets kept it from evicting.
  std::map<std::string, std::set<std::string>> protected_pods;
  // In a copy of the cluster, by UID: what the server last said, which knows more.
  std::map<std::string, Diagnosis> told;
};

}  // namespace cellshare

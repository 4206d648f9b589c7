#pragma once

#include <optional>
#include <string>

#include "annotations/allocation.hpp"
#include "scheduler/model/constraints.hpp"
#include "scheduler/model/gang.hpp"
#include "scheduler/model/request.hpp"

namespace cellshare {

struct PodRef {
  std::string uid;
  std::string ns;
  std::string name;

  std::string full_name() const { return ns + '/' + name; }
};

// A pod that has no node yet.
struct Pod {
  PodRef ref;
  std::string version;     // its resourceVersion
  std::string created;     // RFC 3339 in UTC, which sorts by time
  std::string controller;  // its UID
  int priority = 0;        // Kubernetes' own
  bool may_preempt = true;
  bool has_preferences = false;     // soft ones, which only kube-scheduler's scoring honours
  bool has_copied_results = false;  // another pod's GPUs are named in its annotations
  bool told_gpu_size = false;       // its containers expect that, as under Aliyun's gpushare
  bool refused = false;             // kube-scheduler will not try it again unprompted
  bool nominated = false;  // kube-scheduler has preempted for it, and tries that node alone first
  bool gated = false;      // by us
  bool movable = false;    // says so, and has a controller that would make it again
  Request request;
  Gang gang;
  Labels labels;
  Constraints constraints;
  std::optional<Allocation> reserved;  // the room that a leader has been clearing for it
  std::string typed_models;            // for people
  std::string moved_from;              // of a bound pod, as in Allocation
  std::string problem;                 // why its request is invalid
};

// Equal for pods that fit the same places.
std::size_t shape_of(const Pod& pod);

}  // namespace cellshare

#pragma once

#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "scheduler/server/effects/pod_client.hpp"

namespace cellshare {

// Keeps one event on each waiting pod that says why it waits, for those who may read only its
// namespace. It has a thread of its own, and a fixed budget of writes and of the engine's time.
class WaitNotices {
 public:
  WaitNotices(kube::Api& api, Cluster& cluster);

 private:
  struct Record {
    Time look_at;
    Time written;          // zero until it is
    std::size_t hash = 0;  // of what was written
    int writes = 0;
    std::optional<NodeId> reserved_on;  // a change is told at once
    std::uint64_t round = 0;            // the last in which the pod was waiting
  };
  struct Due {
    PodRef pod;
    std::uint64_t heard = 0;
    Record* record = nullptr;
  };

  void run(const std::stop_token& stop);
  std::vector<Due> take_due();
  // Gives the time for which it held the engine.
  Time::duration tell_some(const std::stop_token& stop);

  Cluster& cluster_;
  PodClient pods_;
  std::unordered_map<std::string, Record> records_;  // by UID
  std::uint64_t round_ = 0;
  std::jthread thread_;
};

// What that event holds for programs.
struct WaitNotice {
  static constexpr const char* kReason = "Waiting";

  Diagnosis diagnosis;
  std::uint64_t heard = 0;  // as in Turn
  std::optional<Allocation> reserved;
};

// Nothing for any other event.
std::optional<WaitNotice> read_wait_notice(JsonView event);

}  // namespace cellshare

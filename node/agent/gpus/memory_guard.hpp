#pragma once

#include <chrono>
#include <map>

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// A pod that holds more of a GPU's memory than it booked.
struct Excess {
  const NodePod* pod;
  int gpu;
  std::int64_t booked;
  std::int64_t used;
  bool evict = false;  // otherwise it is only to be told
};

// Decides which pods to warn and to evict, so that each can have the memory that it booked.
class MemoryGuard {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // `patience` is how long a pod may stay far over. Samples come about every `interval`.
  MemoryGuard(std::filesystem::path proc, std::chrono::milliseconds patience,
              std::chrono::milliseconds interval);

  // Of a sample taken just now. At most one pod of a GPU is evicted at a time.
  std::vector<Excess> judge(const Hardware& hardware, const std::vector<GpuUse>& uses,
                            const std::vector<NodePod>& pods, Time now);

 private:
  struct Record {
    Time seen;  // over its booking
    std::optional<Time> told;
    std::optional<Time> far_since;
  };

  void judge_gpu(const GpuDevice& gpu, const GpuUse& use, const std::vector<NodePod>& pods,
                 Time now, std::vector<Excess>& found, bool is_instance = false);
  // True if it has been far over for long enough.
  bool follow(const Excess& excess, Time now, std::vector<Excess>& found);

  const std::filesystem::path proc_;
  const std::chrono::milliseconds patience_;
  const std::chrono::milliseconds longest_gap_;
  std::map<std::pair<std::string, int>, Record> records_;  // by pod UID and GPU
};

}  // namespace cellshare::agent

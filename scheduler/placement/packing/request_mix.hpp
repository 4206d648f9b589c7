#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/model/request.hpp"

namespace cellshare {

// The latest GPU requests, as a forecast of the next ones. Each counts for half as much once
// kHalfLife more have come.
class RequestMix {
 public:
  static constexpr std::size_t kKept = 8192;
  static constexpr double kHalfLife = 2000;

  // One demand, with its part of the pod's CPU and memory.
  struct Sample {
    int count = 0;
    int share = 0;
    std::int64_t memory_bytes = 0;
    std::int64_t cpu_milli = 0;
    std::int64_t host_bytes = 0;
    std::vector<std::string> models;
    int memory_part = 0;
  };

  void learn(const Request& request);
  // For the pods found at start-up, whose order means nothing: keeps a fair sample of them.
  void recall(const Request& request);

  void note_departure() { ++departures_; }
  // From 0, where no pod ever leaves, to 1, where at least half as many leave as come.
  double turnover() const;
  // How many requests it has been given.
  std::uint64_t seen() const { return seen_; }

  template <typename Visitor>
  void each(Visitor&& visit) const {
    double weight = 1;
    for (std::size_t age = 0; age < ring_.size(); ++age) {
      visit(ring_[(next_ + kKept - 1 - age) % kKept], weight);
      weight *= fade();
    }
  }

 private:
  // The first terms of 2^(-1 / kHalfLife).
  static constexpr double fade() { return 1 - 0.693147 / kHalfLife; }

  void add(Sample sample);

  std::vector<Sample> ring_;
  std::size_t next_ = 0;
  std::uint64_t seen_ = 0;
  double arrivals_ = 0;  // these two fade as the requests do
  double departures_ = 0;
};

}  // namespace cellshare

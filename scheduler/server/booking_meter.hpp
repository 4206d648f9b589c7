#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "scheduler/server/cluster.hpp"

namespace cellshare {

// Counts the GPU seconds that bound pods book, by namespace and model. Every replica counts all of
// them. A series starts from zero at its label `since` and never resets, and `run` says when the
// replica began, so that a reader can take each stretch of time from one replica. Thread-safe.
class BookingMeter {
 public:
  explicit BookingMeter(Cluster& cluster) : cluster_(cluster) {}

  // Call it often, from one thread, and only while the ledger follows the API server.
  void count();
  // As part of a Prometheus page.
  std::string metrics() const;

 private:
  using Key = std::pair<std::string, std::string>;  // namespace and model
  struct Account {
    double since = 0;
    double gpus_at_start = 0;
    double gpus = 0;
    double seconds = 0;
  };
  struct Run {
    double since = 0;  // by the wall clock
    Time began;
    Time counted;
    std::map<Key, Account> accounts;
  };

  std::map<Key, std::int64_t> booked_milli();

  Cluster& cluster_;
  Time due_;
  mutable std::mutex mutex_;
  std::optional<Run> run_;
};

}  // namespace cellshare

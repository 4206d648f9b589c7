#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/usage/prometheus.hpp"

namespace cellshare {

// In Unix time.
struct Period {
  double start = 0;
  double end = 0;

  double seconds() const { return end - start; }
  // In order. Prometheus is asked for a day at a time, so that no query meets its limits.
  std::vector<Period> days() const;
};

// What Prometheus has kept. Each call throws as Prometheus::query does.
class History {
 public:
  using Sink = Prometheus::SeriesSink;

  explicit History(const Prometheus& prometheus) : prometheus_(prometheus) {}

  // By Prometheus' clock.
  double now();
  void at(double time, const std::string& query, const Sink& sink);
  // Applies a function such as max_over_time to each day of the period. With a step, `series` may
  // be any expression.
  void daily(std::string_view function, std::string_view series, Period period, const Sink& sink,
             int step_seconds = 0);

  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  const Prometheus& prometheus_;
  std::set<std::string> warnings_;
};

// 0 if the label is absent, or no number.
double number_label(JsonView labels, const std::string& name);

}  // namespace cellshare

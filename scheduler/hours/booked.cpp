#include "scheduler/hours/booked.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/usage/idle_pods.hpp"

namespace cellshare {
namespace {

constexpr const char* kBookedSeconds = "cellshare_booked_gpu_seconds_total";
constexpr const char* kBookedAtStart = "cellshare_booked_gpus_at_start";
constexpr const char* kCountedSeconds = "cellshare_counted_seconds_total";
constexpr double kLongestScrape = 90;
constexpr double kLongestRestart = 300;

// One replica's counting, from its start to its last scrape.
struct CountingRun : Period {
  std::string label;
  std::map<NamespaceAndModel, double> booked;  // GPU seconds

  std::string select(std::string_view metric) const {
    return fmt::format("{}{{run={}}}", metric, json_string(label));
  }
};
using CountingRuns = std::map<std::string, CountingRun>;

NamespaceAndModel namespace_and_model(JsonView labels) {
  return {own_label(labels, "namespace"), own_label(labels, "model")};
}

CountingRuns read_runs(History& history, Period period, std::map<std::string, std::string>& teams) {
  CountingRuns runs;
  history.daily("max_over_time", kCountedSeconds, period, [&](JsonView labels, double seconds) {
    CountingRun& run = runs[labels["run"].string()];
    run.label = labels["run"].string();
    run.start = number_label(labels, "run");
    run.end = std::max(run.end, run.start + seconds);
  });
  // A change of team begins a new series, which carries on the count.
  std::map<std::string, std::pair<double, double>> latest;
  history.daily("max_over_time", kBookedSeconds, period, [&](JsonView labels, double seconds) {
    const auto run = runs.find(labels["run"].string());
    if (run == runs.end()) return;
    const NamespaceAndModel key = namespace_and_model(labels);
    run->second.booked[key] = std::max(run->second.booked[key], seconds);
    const std::pair when(run->second.end, seconds);
    if (when < latest[key.first]) return;
    latest[key.first] = when;
    teams[key.first] = own_label(labels, "team");
  });
  history.at(period.end, kBookedSeconds, [&](JsonView labels, double /*seconds*/) {
    teams[own_label(labels, "namespace")] = own_label(labels, "team");
  });
  return runs;
}

// Of those under way at that time, the one that lasts longest; else the next to begin.
const CountingRun* run_to_follow(const CountingRuns& runs, double time) {
  const auto rank = [&](const CountingRun& run) {
    return std::pair(std::max(run.start, time), -run.end);
  };
  const CountingRun* best = nullptr;
  for (const auto& [label, run] : runs) {
    if (run.end > time && (best == nullptr || rank(run) < rank(*best))) best = &run;
  }
  return best;
}

// Each series' lowest value on the first day that has any.
void read_first(History& history, const std::string& series, Period period,
                const History::Sink& sink) {
  bool found = false;
  for (const Period& day : period.days()) {
    history.daily("min_over_time", series, day, [&](JsonView labels, double value) {
      found = true;
      sink(labels, value);
    });
    if (found) return;
  }
}

// Leaves out what the run had counted by its first scrape in the period.
CountingRun rest_of(History& history, const CountingRun& run, Period period) {
  CountingRun rest = run;
  rest.start = run.end;
  read_first(history, run.select(kCountedSeconds), period, [&](JsonView, double seconds) {
    rest.start = std::min(rest.start, run.start + seconds);
  });
  if (rest.start == run.end) return {{run.end, run.end}};
  std::map<NamespaceAndModel, double> before;
  read_first(history, run.select(kBookedSeconds), period, [&](JsonView labels, double seconds) {
    if (number_label(labels, "since") > rest.start) return;
    double& least = before.try_emplace(namespace_and_model(labels), seconds).first->second;
    least = std::min(least, seconds);
  });
  for (const auto& [key, seconds] : before)
    rest.booked[key] = std::max(0.0, rest.booked[key] - seconds);
  return rest;
}

// No pod is bound while no scheduler runs, so those that it finds were there all along.
void add_restart(History& history, const CountingRun& run, Period down, double until,
                 BookedHistory& booked) {
  std::map<NamespaceAndModel, double> found;
  read_first(history, run.select(kBookedAtStart), {down.start, until},
             [&](JsonView labels, double gpus) { found[namespace_and_model(labels)] = gpus; });
  for (const auto& [key, gpus] : found) booked.seconds[key] += gpus * down.seconds();
}

}  // namespace

BookedHistory read_booked(History& history, Period period) {
  BookedHistory booked;
  const CountingRuns runs = read_runs(history, period, booked.teams);
  double time = period.start;
  while (const CountingRun* run = run_to_follow(runs, time)) {
    const bool under_way = run->start < time;
    const CountingRun part = under_way ? rest_of(history, *run, {time, period.end}) : *run;
    const Period gap{time, part.start};
    if (!under_way && !booked.counted.empty() && gap.seconds() <= kLongestRestart) {
      add_restart(history, *run, gap, period.end, booked);
    } else if (gap.seconds() > kLongestScrape) {
      booked.uncounted.push_back(gap);
    }
    for (const auto& [key, seconds] : part.booked) booked.seconds[key] += seconds;
    booked.counted.push_back({part.start, part.end});
    time = run->end;
  }
  if (period.end - time > kLongestScrape || booked.counted.empty())
    booked.uncounted.push_back({time, period.end});
  return booked;
}

}  // namespace cellshare

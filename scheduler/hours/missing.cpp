#include "scheduler/hours/missing.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "scheduler/report/wording.hpp"

namespace cellshare {
namespace {

using Sentences = std::vector<std::string>;

// How often the past is looked at: some three hundred times a day.
int step_in(Period period) {
  return static_cast<int>(std::clamp(period.seconds() / 288, 1.0, 300.0));
}

void note_uncounted(const BookedHistory& booked, Period period, Sentences& notes) {
  for (const Period& gap : booked.uncounted) {
    const bool at_start = gap.start == period.start && !booked.counted.empty();
    notes.push_back(fmt::format(
        "No scheduler's counts from {} to {} ({}): {}. Hours are too low, and teams may be "
        "unknown.",
        format_unix_time(gap.start), format_unix_time(gap.end), format_time_span(gap.seconds()),
        at_start ? "Prometheus keeps no data that old, or did not scrape cellshare yet"
                 : "it was down, or not scraped"));
  }
}

// The counters bridge such a gap, but for pods that end in it.
void note_unscraped(History& history, Period counted, Sentences& notes) {
  constexpr int kStep = 60;
  constexpr const char* kGap = "(time() * absent(cellshare_counted_seconds_total))";
  double seconds = 0;
  history.daily(
      "count_over_time", kGap, counted, [&](JsonView, double steps) { seconds += steps * kStep; },
      kStep);
  if (seconds <= 2 * kStep) return;
  Period gaps{counted.end, counted.start};
  const auto widen = [&](JsonView, double time) {
    gaps = {std::min(gaps.start, time), std::max(gaps.end, time)};
  };
  history.daily("min_over_time", kGap, counted, widen, kStep);
  history.daily("max_over_time", kGap, counted, widen, kStep);
  notes.push_back(fmt::format(
      "Prometheus has no scrapes for about {} between {} and {}. Pods that ended then are partly "
      "unmeasured, and peaks may be missed.",
      format_time_span(seconds), format_unix_time(gaps.start), format_unix_time(gaps.end)));
}

void note_absent_agents(History& history, Period period, Sentences& notes) {
  const int step = step_in(period);
  std::map<std::string, double> seconds;
  // As own_label does.
  const auto by_node = [](std::string_view metric) {
    return fmt::format(
        R"re(max by (node) (label_replace({}, "node", "$1", "exported_node", "(.+)")))re", metric);
  };
  const auto add = [&](JsonView labels, double steps) {
    seconds[labels["node"].string()] += steps * step;
  };
  history.daily("count_over_time",
                fmt::format("({} > 0 unless {})", by_node("cellshare_gpu_booked_share"),
                            by_node("cellshare_agent_gpu_healthy")),
                period, add, step);
  std::vector<std::string> nodes;
  nodes.reserve(seconds.size());
  for (const auto& [node, time] : seconds)
    nodes.push_back(fmt::format("{} for about {}", node, format_time_span(time)));
  if (nodes.empty()) return;
  notes.push_back(fmt::format("The agent was down, or not scraped, while GPUs were booked on {}.",
                              name_some(std::move(nodes))));
}

void note_unattributed(std::span<const PodHistory> pods, Sentences& notes) {
  constexpr double kWorthNoting = 0.05;
  std::map<std::string, std::vector<std::string>> by_node;
  for (const PodHistory& each : pods) {
    if (each.seconds.unmeasured() > each.seconds.booked * kWorthNoting)
      by_node[each.pod.node].push_back(each.pod.ns + '/' + each.pod.name);
  }
  for (auto& [node, names] : by_node) {
    notes.push_back(fmt::format(
        "The agent on {} could not tell the use of {}. It cannot on a shared AMD GPU, with MIG or "
        "MPS, or without hostPID.",
        node, name_some(std::move(names))));
  }
}

}  // namespace

std::string format_unix_time(double time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(static_cast<std::time_t>(time)));
}

std::string format_time_span(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f}s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f}m", seconds / 60);
  return seconds < 172800 ? fmt::format("{:.1f}h", seconds / 3600)
                          : fmt::format("{:.1f}d", seconds / 86400);
}

std::vector<std::string> find_missing(History& history, Period period, const BookedHistory& booked,
                                      std::span<const PodHistory> pods) {
  Sentences notes;
  note_uncounted(booked, period, notes);
  for (const Period& counted : booked.counted) note_unscraped(history, counted, notes);
  note_absent_agents(history, period, notes);
  note_unattributed(pods, notes);
  for (const std::string& warning : history.warnings())
    notes.push_back("Prometheus warns: " + warning);
  return notes;
}

}  // namespace cellshare

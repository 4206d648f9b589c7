#include "scheduler/hours/used.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "annotations/inventory.hpp"
#include "base/quantity.hpp"

namespace cellshare {
namespace {

constexpr std::array<std::pair<const char*, double GpuSeconds::*>, 3> kPodCounters{{
    {"cellshare_agent_pod_gpu_booked_seconds_total", &GpuSeconds::booked},
    {"cellshare_agent_pod_gpu_measured_seconds_total", &GpuSeconds::measured},
    {"cellshare_agent_pod_gpu_used_seconds_total", &GpuSeconds::used},
}};

// A pod has one count for each run of its agent, however many jobs scrape that.
using CountKey = std::pair<std::string, double>;
using PodCounts = std::map<CountKey, PodHistory>;

CountKey count_key(JsonView labels) {
  return {own_label(labels, "uid"), number_label(labels, "since")};
}

std::optional<GpuAsk> read_ask(JsonView labels) {
  const auto amount = [&](const char* name, std::int64_t most, int scale = 1) {
    return std::min(parse_quantity(labels[name].text(), scale).value_or(Quantity{}).value, most);
  };
  const GpuAsk ask{static_cast<int>(amount("gpu_count", 1 << 16)),
                   static_cast<int>(amount("gpu_request", 1000, 1000)),
                   amount("gpu_mem", kMostGpuBytes), amount("gpu_size", kMostGpuBytes)};
  return ask.count > 0 ? std::optional(ask) : std::nullopt;
}

PodCounts read_last_counts(History& history, Period period) {
  PodCounts counts;
  for (const auto& counter : kPodCounters) {
    history.daily("max_over_time", counter.first, period, [&](JsonView labels, double seconds) {
      const CountKey key = count_key(labels);
      if (counter.second == &GpuSeconds::booked && !counts.contains(key)) {
        counts[key] = {MeteredPod::of(labels), key.second, number_label(labels, "gpus"),
                       read_ask(labels)};
      }
      if (const auto count = counts.find(key); count != counts.end()) {
        double& most = count->second.seconds.*counter.second;
        most = std::max(most, seconds);
      }
    });
  }
  return counts;
}

// A count that began in the period is taken whole, where increase() would lose its first sample.
void subtract_earlier(History& history, Period period, PodCounts& counts) {
  std::set<CountKey> earlier;
  for (const auto& [key, count] : counts) {
    if (count.since < period.start) earlier.insert(key);
  }
  for (const Period& day : period.days()) {
    if (earlier.empty()) return;
    std::map<CountKey, std::map<std::string_view, double>> first;
    for (const auto& counter : kPodCounters) {
      history.daily("min_over_time", counter.first, day, [&](JsonView labels, double seconds) {
        if (!earlier.contains(count_key(labels))) return;
        double& least = first[count_key(labels)].try_emplace(counter.first, seconds).first->second;
        least = std::min(least, seconds);
      });
    }
    for (auto& [key, values] : first) {
      // The series of use begins only once something is measured.
      if (values[kPodCounters[1].first] == 0) values.erase(kPodCounters[2].first);
      for (const auto& [name, figure] : kPodCounters) counts[key].seconds.*figure -= values[name];
      earlier.erase(key);
    }
  }
}

void read_peaks(History& history, Period period, PodCounts& counts) {
  const auto read = [&](const char* metric, std::optional<double> PeakUse::*figure) {
    history.daily("max_over_time", metric, period, [&](JsonView labels, double value) {
      const auto count = counts.find(count_key(labels));
      if (count == counts.end()) return;
      count->second.peak.*figure = std::max(count->second.peak.*figure, {value});
    });
  };
  read("cellshare_agent_pod_gpu_peak_utilization", &PeakUse::utilization);
  read("cellshare_agent_pod_gpu_peak_memory_bytes", &PeakUse::bytes);
}

}  // namespace

void PeakUse::add(const PeakUse& more) {
  *this = {std::max(utilization, more.utilization), std::max(bytes, more.bytes)};
}

std::vector<PodHistory> read_used(History& history, Period period) {
  PodCounts counts = read_last_counts(history, period);
  subtract_earlier(history, period, counts);
  read_peaks(history, period, counts);
  std::vector<PodHistory> pods;
  for (auto& [key, count] : counts) {
    if (count.seconds.booked <= 0) continue;
    if (pods.empty() || pods.back().pod.uid != count.pod.uid) {
      pods.push_back(std::move(count));
    } else {
      pods.back().seconds.add(count.seconds);
      pods.back().peak.add(count.peak);
    }
  }
  return pods;
}

}  // namespace cellshare

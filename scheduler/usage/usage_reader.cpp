#include "scheduler/usage/usage_reader.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "scheduler/usage/presets.hpp"

namespace cellshare {
namespace {

// A value out of range is a sentinel or NaN. Pods on one GPU repeat its series: keep the highest.
bool keep_plausible(std::optional<double>& kept, double value, double highest) {
  const bool plausible = value >= 0 && value <= highest;
  if (plausible) kept = std::max(kept.value_or(0), value);
  return plausible;
}

double most_bytes(const GpuDevice& device) {
  // Exporters count reserved memory and round differently, so allow a little over the size.
  return static_cast<double>(device.memory_bytes > 0 ? device.memory_bytes / 10 * 11
                                                     : kMostGpuBytes);
}

}  // namespace

UsageReader::Readings UsageReader::read(const NodeSpecs& nodes, const UsageSettings& settings,
                                        const std::stop_token& stop,
                                        std::set<std::string>& answered) const {
  Readings readings;
  for (const auto& node : nodes) readings.emplace_back(node->gpus.size());
  const GpuFinder finder(nodes);
  for (const UsageSource& source : usage_sources(settings)) {
    bool present = false;
    prometheus_.query(source.utilization, stop, [&](JsonView labels, double value) {
      present = true;
      const auto at = finder.find(source, labels);
      if (at && keep_plausible(readings[at->node][at->gpu].percent, value, 100.5)) {
        answered.insert(source.name);
      }
    });
    if (!present || source.memory.empty()) continue;
    prometheus_.query(source.memory, stop, [&](JsonView labels, double value) {
      const auto at = finder.find(source, labels);
      if (!at) return;
      keep_plausible(readings[at->node][at->gpu].bytes, value,
                     most_bytes(nodes[at->node]->gpus[at->gpu].device));
    });
  }
  return readings;
}

UsageReport UsageReader::poll(const NodeSpecs& nodes, const UsageSettings& settings,
                              const std::stop_token& stop) {
  UsageReport report;
  Readings readings;
  try {
    readings = read(nodes, settings, stop, report.sources);
  } catch (const std::runtime_error& error) {
    report = {.failure = error.what()};
  }

  const Time now = std::chrono::steady_clock::now();
  if (report.failure.empty()) answered_ = now;
  report.taken = answered_;
  auto earlier = std::exchange(windows_, {});
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    auto& windows = windows_[nodes[node]->name] = std::move(earlier[nodes[node]->name]);
    const std::size_t count = nodes[node]->gpus.size();
    if (windows.size() != count) windows.assign(count, {});
    auto& samples = report.samples.emplace_back(count);
    for (std::size_t gpu = 0; gpu < count; ++gpu) {
      auto& [percent, bytes] = windows[gpu];
      if (report.failure.empty()) {
        percent.record(readings[node][gpu].percent, now, settings);
        bytes.record(readings[node][gpu].bytes, now, settings);
      }
      if (const auto mean = percent.mean(now, settings)) {
        samples[gpu].utilization = std::min(kWholeGpu, static_cast<int>(std::lround(*mean * 10)));
      }
      if (const auto mean = bytes.mean(now, settings)) {
        samples[gpu].memory_bytes = std::llround(*mean);
      }
    }
  }
  return report;
}

std::string name_unmeasured(const NodeSpecs& nodes, const UsageReport& report) {
  constexpr std::size_t kMostNamed = 20;
  std::vector<std::string> names;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    std::vector<int> indices;
    for (std::size_t gpu = 0; gpu < nodes[node]->gpus.size(); ++gpu) {
      // A GPU that is split has no such figure.
      const GpuSpec& spec = nodes[node]->gpus[gpu];
      if (report.samples[node][gpu].utilization || spec.device.mig || spec.instance >= 0) continue;
      indices.push_back(nodes[node]->gpus[gpu].device.index);
    }
    if (indices.empty()) continue;
    names.push_back(fmt::format("{} (GPU {})", nodes[node]->name, fmt::join(indices, ", ")));
  }
  if (names.size() > kMostNamed) {
    names[kMostNamed] = fmt::format("and {} more nodes", names.size() - kMostNamed);
    names.resize(kMostNamed + 1);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace cellshare

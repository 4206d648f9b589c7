#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "scheduler/state/live_use.hpp"

namespace cellshare {

// The recent readings of one figure of one GPU.
class Window {
 public:
  // A poll that gave no value ends the run: older ones would pass for fresh.
  void record(std::optional<double> value, Time now, const UsageSettings& settings) {
    std::erase_if(readings_,
                  [&](const auto& each) { return !value || now - each.first >= settings.window; });
    if (value) readings_.emplace_back(now, *value);
  }

  std::optional<double> mean(Time now, const UsageSettings& settings) const {
    if (readings_.empty() || now - readings_.back().first > settings.stale_after) {
      return std::nullopt;
    }
    double sum = 0;
    for (const auto& [time, value] : readings_) sum += value;
    return sum / static_cast<double>(readings_.size());
  }

 private:
  std::vector<std::pair<Time, double>> readings_;
};

}  // namespace cellshare

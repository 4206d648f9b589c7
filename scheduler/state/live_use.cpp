#include "scheduler/state/live_use.hpp"

#include <algorithm>

namespace cellshare {
namespace {

template <typename Amount>
void update_estimate(Amount& unexplained, Amount& recent_peak, std::optional<Amount> measured,
                     Amount settled, Amount all, Amount margin) {
  if (!measured) {
    unexplained = 0;
    return;
  }
  if (*measured <= settled + margin) recent_peak = 0;  // ended pods no longer show
  const Amount least = std::max<Amount>(0, *measured - std::max(all, recent_peak));
  const Amount most = std::max<Amount>(0, *measured - settled);
  unexplained = std::clamp(unexplained, least, most);
}

}  // namespace

void LiveUse::measure(const GpuSample& sample, Booked settled, Booked all, Time now,
                      const UsageSettings& settings) {
  // One window for the exporter and the scrape to notice, and one for the mean to fall.
  if (now - last_ending_ > 2 * settings.window) recent_peak_ = {};
  sample_ = sample;
  update_estimate(unexplained_.share, recent_peak_.share, sample.utilization, settled.share,
                  all.share, settings.hot_margin);
  update_estimate(unexplained_.bytes, recent_peak_.bytes, sample.memory_bytes, settled.bytes,
                  all.bytes, settings.foreign_memory_margin);
  heat_ = unexplained_.share > settings.hot_margin ? (unexplained_.share + 99) / 100 : 0;
  foreign_bytes_ = unexplained_.bytes > settings.foreign_memory_margin ? unexplained_.bytes : 0;
}

void LiveUse::pod_ended(Booked before, Time now) {
  recent_peak_ = {std::max(recent_peak_.share, before.share),
                  std::max(recent_peak_.bytes, before.bytes)};
  last_ending_ = now;
}

}  // namespace cellshare

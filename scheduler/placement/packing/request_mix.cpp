#include "scheduler/placement/packing/request_mix.hpp"

#include <random>

namespace cellshare {
namespace {

// An init container soon gives its room back, so it counts only where there is no other.
std::vector<RequestMix::Sample> samples_of(const Request& request) {
  const auto lasting = std::ranges::count(request.demands, false, &Demand::init);
  const auto parts = lasting > 0 ? lasting : std::ssize(request.demands);
  std::vector<RequestMix::Sample> samples;
  for (const Demand& each : request.demands) {
    if ((each.init && lasting > 0) || each.resource.starts_with(kMigPrefix)) continue;
    samples.push_back({each.count, each.share, each.memory_bytes, request.host.cpu_milli / parts,
                       request.host.memory_bytes / parts, request.models, each.memory_part});
  }
  return samples;
}

}  // namespace

void RequestMix::add(Sample sample) {
  if (ring_.size() < kKept) ring_.emplace_back();
  ring_[next_] = std::move(sample);
  next_ = (next_ + 1) % kKept;
  ++seen_;
}

double RequestMix::turnover() const {
  constexpr double kFewArrivals = 20;
  return std::min(1.0, 2 * departures_ / (arrivals_ + kFewArrivals));
}

void RequestMix::learn(const Request& request) {
  if (!request.wants_gpus()) return;
  arrivals_ = arrivals_ * fade() + 1;
  departures_ *= fade();
  for (Sample& sample : samples_of(request)) add(std::move(sample));
}

// Reservoir sampling, with the kept requests in random order so that none is always the oldest.
void RequestMix::recall(const Request& request) {
  for (Sample& sample : samples_of(request)) {
    std::minstd_rand scramble(seen_ * 2654435761U + 1);
    scramble.discard(2);
    const std::size_t slot = scramble() % (seen_ + 1);
    if (ring_.size() < kKept) {
      add(std::move(sample));
      std::swap(ring_.back(), ring_[slot]);
      continue;
    }
    if (slot < kKept) ring_[slot] = std::move(sample);
    ++seen_;
  }
}

}  // namespace cellshare

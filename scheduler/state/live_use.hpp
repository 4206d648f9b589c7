#pragma once

#include <cstdint>
#include <optional>

#include "config/settings.hpp"
#include "scheduler/model/device.hpp"
#include "scheduler/model/time.hpp"

namespace cellshare {

// A GPU's smoothed figures; one that is not fresh is absent.
struct GpuSample {
  std::optional<int> utilization;  // milli
  std::optional<std::int64_t> memory_bytes;
};

// Works out how much of one GPU's measured use belongs to no booking.
//
// Measurements lag: a new pod may not show yet, and one that has ended may still show. So a sample
// only bounds the foreign part. It is at most what long-standing bookings leave unexplained, and at
// least what all bookings, ended ones included, leave. The estimate moves only to stay within
// those bounds.
class LiveUse {
 public:
  void measure(const GpuSample& sample, Booked settled, Booked all, Time now,
               const UsageSettings& settings);
  // `before` is what the GPU had booked, that pod included.
  void pod_ended(Booked before, Time now);

  const GpuSample& sample() const { return sample_; }
  // Unexplained utilization in tens of percent, or 0 within the margin.
  int heat() const { return heat_; }
  // Unexplained memory, or 0 within the margin.
  std::int64_t foreign_bytes() const { return foreign_bytes_; }

 private:
  GpuSample sample_;
  Booked unexplained_;
  Booked recent_peak_;
  Time last_ending_;
  int heat_ = 0;
  std::int64_t foreign_bytes_ = 0;
};

}  // namespace cellshare

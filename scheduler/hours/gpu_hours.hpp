#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "scheduler/hours/suggestion.hpp"
#include "scheduler/report/screen.hpp"

// `cellshare report`: where the GPU hours go.
namespace cellshare {

struct HoursOptions {
  std::chrono::milliseconds since = std::chrono::days(30);
  std::chrono::milliseconds idle_for = std::chrono::minutes(15);
  std::string by = "team";  // or "namespace", "model" or "pod"
  std::string ns;           // empty for all
};

struct HoursRow {
  std::vector<std::string> names;  // one for each column; empty where it is not known
  GpuSeconds seconds;
  // Only by pod.
  std::optional<WorkloadKey> workload;
  std::optional<double> idle_seconds;
  double freed_seconds = 0;
};

struct IdleHolder : IdlePod {
  double gpus = 0;
};

struct GpuHours {
  HoursOptions options;
  Period period;
  std::vector<std::string> columns;
  std::vector<HoursRow> rows;  // most booked first
  GpuSeconds total;
  std::vector<IdleHolder> idle;
  std::map<WorkloadKey, Suggestion> workloads;
  std::vector<std::string> missing;
};

// Throws InputError, which names the URL.
GpuHours read_gpu_hours(const PrometheusAccess& access, const HoursOptions& options);

void draw_gpu_hours(const GpuHours& hours, Screen& screen);
std::string write_gpu_hours(const GpuHours& hours);
std::string write_gpu_hours_csv(const GpuHours& hours);

}  // namespace cellshare

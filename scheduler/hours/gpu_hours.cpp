#include "scheduler/hours/gpu_hours.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "config/settings.hpp"
#include "scheduler/hours/missing.hpp"

namespace cellshare {
namespace {

std::vector<std::string> columns_for(const std::string& by) {
  if (by == "pod") return {"team", "namespace", "pod", "workload", "model"};
  if (by == "namespace") return {"team", "namespace"};
  return {by};
}

class HoursRows {
 public:
  HoursRows(const std::vector<std::string>& columns, const BookedHistory& booked)
      : columns_(columns), teams_(booked.teams) {}

  HoursRow& of(const MeteredPod& pod) {
    const auto team = teams_.find(pod.ns);
    const std::map<std::string_view, std::string_view> all{
        {"team", team == teams_.end() ? std::string_view() : team->second},
        {"namespace", pod.ns},
        {"pod", pod.name},
        {"workload", pod.workload},
        {"model", pod.model}};
    std::vector<std::string> names;
    names.reserve(columns_.size());
    for (const std::string& column : columns_) names.emplace_back(all.at(column));
    return rows_.try_emplace(names, HoursRow{names}).first->second;
  }

  std::vector<HoursRow> sorted() const {
    std::vector<HoursRow> rows;
    rows.reserve(rows_.size());
    for (const auto& [names, row] : rows_) rows.push_back(row);
    std::ranges::stable_sort(rows, std::greater(),
                             [](const HoursRow& row) { return row.seconds.booked; });
    return rows;
  }

 private:
  const std::vector<std::string>& columns_;
  const std::map<std::string, std::string>& teams_;
  std::map<std::vector<std::string>, HoursRow> rows_;
};

void add_up(GpuHours& hours, const BookedHistory& booked, std::span<const PodHistory> pods) {
  HoursRows rows(hours.columns, booked);
  const bool by_pod = hours.options.by == "pod";
  // What the scheduler counted and no agent saw is booked, but is of no known pod.
  std::map<NamespaceAndModel, double> unseen = booked.seconds;
  for (const PodHistory& each : pods) {
    unseen[{each.pod.ns, each.pod.model}] -= each.seconds.booked;
    HoursRow& row = rows.of(each.pod);
    row.seconds.add(each.seconds);
    if (!by_pod) continue;
    row.workload = workload_key(each.pod);
    row.freed_seconds += hours.workloads.at(*row.workload).freed_by(each);
  }
  for (const auto& [key, seconds] : unseen) {
    constexpr double kRounding = 0.001;
    if (seconds > kRounding) rows.of({.ns = key.first, .model = key.second}).seconds.add({seconds});
  }
  if (by_pod) {
    for (const IdleHolder& each : hours.idle) rows.of(each.pod).idle_seconds = each.seconds;
  }
  hours.rows = rows.sorted();
  for (const HoursRow& row : hours.rows) hours.total.add(row.seconds);
}

std::vector<IdleHolder> idle_among(std::span<const PodHistory> pods, std::vector<IdlePod> idle) {
  std::map<std::string_view, double> gpus;
  for (const PodHistory& each : pods) gpus[each.pod.uid] = each.gpus;
  std::vector<IdleHolder> holders;
  for (IdlePod& each : idle) {
    if (const auto held = gpus.find(each.pod.uid); held != gpus.end())
      holders.push_back({std::move(each), held->second});
  }
  return holders;
}

GpuHours read_hours_from(const Prometheus& prometheus, const HoursOptions& options) {
  History history(prometheus);
  const double now = history.now();
  const Period period{now - std::chrono::duration<double>(options.since).count(), now};
  BookedHistory booked = read_booked(history, period);
  std::vector<PodHistory> pods = read_used(history, period);
  if (booked.counted.empty() && pods.empty()) {
    reject(
        "it has none of cellshare's counters for the last {}; have it scrape the scheduler and the "
        "agents, as docs/monitoring.md shows",
        format_time_span(period.seconds()));
  }
  if (!options.ns.empty()) {
    std::erase_if(booked.seconds, [&](const auto& each) { return each.first.first != options.ns; });
    std::erase_if(pods, [&](const PodHistory& each) { return each.pod.ns != options.ns; });
  }
  GpuHours hours{options, period, columns_for(options.by)};
  hours.idle =
      idle_among(pods, find_idle_pods(prometheus, options.idle_for, UsageSettings().stale_after));
  hours.workloads = suggest_requests(pods);
  hours.missing = find_missing(history, period, booked, pods);
  add_up(hours, booked, pods);
  return hours;
}

}  // namespace

GpuHours read_gpu_hours(const PrometheusAccess& access, const HoursOptions& options) {
  // A little longer than Prometheus itself gives a query.
  const Prometheus prometheus(access, std::chrono::seconds(130));
  try {
    return read_hours_from(prometheus, options);
  } catch (const http::TransportError& error) {
    reject("cannot reach Prometheus at {}: {}; check --prometheus", access.url, error.what());
  } catch (const InputError& error) {
    reject("Prometheus at {}: {}", access.url, error.what());
  }
}

}  // namespace cellshare

#include "scheduler/sim/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "scheduler/sim/csv.hpp"

namespace cellshare::sim {
namespace {

// The table and the JSON are two spellings of one list of these.
struct Figure {
  std::string_view key;
  std::string_view heading;
  std::optional<double> value;
  int decimals = 0;
  std::string_view unit;
};

// The allocation when arrivals reached the capacity, if they did.
std::optional<double> allocation_at_full_load(const Outcome& outcome, std::int64_t capacity) {
  const auto full = std::ranges::find_if(
      outcome.history, [&](const Moment& moment) { return moment.asked_milli >= capacity; });
  if (full == outcome.history.end()) return std::nullopt;
  return percent_of(full->allocated_milli, capacity);
}

std::vector<Figure> waiting_figures(const Comparison& comparison, const Outcome& outcome) {
  std::vector<std::int64_t> waits;
  for (std::size_t pod = 0; pod < comparison.pods.size(); ++pod) {
    if (const auto& spot = outcome.spots[pod])
      waits.push_back(spot->start - comparison.pods[pod].created);
  }
  std::ranges::sort(waits);
  // By nearest rank, so that each is some pod's wait.
  const auto percentile = [&](std::size_t percent) -> std::optional<double> {
    if (waits.empty()) return std::nullopt;
    return waits[(waits.size() * percent + 99) / 100 - 1];
  };
  std::optional<double> mean;
  for (const std::int64_t wait : waits) {
    mean = mean.value_or(0) + static_cast<double>(wait) / static_cast<double>(waits.size());
  }
  return {{"waited", "Waited", std::ssize(waits) - std::ranges::count(waits, 0)},
          {"meanWaitSeconds", "Mean wait", mean, 1, " s"},
          {"medianWaitSeconds", "Median", percentile(50), 0, " s"},
          {"p95WaitSeconds", "95th pct", percentile(95), 0, " s"},
          {"maxWaitSeconds", "Longest", percentile(100), 0, " s"}};
}

std::vector<Figure> figures_of(const Comparison& comparison, const Outcome& outcome) {
  const std::int64_t capacity = capacity_milli(comparison.nodes);
  const auto placed =
      std::ranges::count_if(outcome.spots, [](const auto& spot) { return spot.has_value(); });
  const auto others = std::ssize(outcome.spots) - placed;
  if (comparison.times == Times::kIgnored) {
    return {{"placed", "Placed", placed},
            {"dropped", "Dropped", others},
            {"allocatedPercentAtFullLoad", "Allocated at 100% load",
             allocation_at_full_load(outcome, capacity), 3, "%"},
            {"allocatedPercent", "Allocated at the end",
             percent_of(outcome.history.back().allocated_milli, capacity), 3, "%"}};
  }
  const Moment peak = std::ranges::max(outcome.history, {}, &Moment::allocated_milli);
  std::vector<Figure> figures{{"placed", "Placed", placed},
                              {"neverPlaced", "Never placed", others},
                              {"peakAllocatedPercent", "Peak allocated",
                               percent_of(peak.allocated_milli, capacity), 3, "%"}};
  for (const Figure& figure : waiting_figures(comparison, outcome)) figures.push_back(figure);
  return figures;
}

double asked_percent(const Comparison& comparison) {
  std::int64_t asked = 0;
  for (const TracePod& pod : comparison.pods) asked += pod.gpu_milli();
  return percent_of(asked, capacity_milli(comparison.nodes));
}

// Rounded as the table rounds it.
OrderedJson json_figure(std::optional<double> value, int decimals) {
  return value ? OrderedJson::parse(fmt::format("{:.{}f}", *value, decimals)) : OrderedJson();
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (std::size_t column = 1; column < row.size(); ++column) {
      text += fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string write_table(const Comparison& comparison) {
  std::vector<std::vector<std::string>> rows{{"Policy"}};
  for (const Outcome& outcome : comparison.outcomes) {
    rows.push_back({outcome.policy});
    for (const Figure& figure : figures_of(comparison, outcome)) {
      if (rows.size() == 2) rows.front().emplace_back(figure.heading);
      rows.back().push_back(
          figure.value ? fmt::format("{:.{}f}{}", *figure.value, figure.decimals, figure.unit)
                       : "-");
    }
  }
  return fmt::format("{} with {}; {} asking for {:.1f}% of them\n\n{}",
                     counted(std::ssize(comparison.nodes), "node"),
                     counted(capacity_milli(comparison.nodes) / kWholeGpu, "GPU"),
                     counted(std::ssize(comparison.pods), "pod"), asked_percent(comparison),
                     aligned(rows));
}

std::string write_json(const Comparison& comparison) {
  auto results = OrderedJson::array();
  for (const Outcome& outcome : comparison.outcomes) {
    OrderedJson result{{"policy", outcome.policy}};
    for (const Figure& figure : figures_of(comparison, outcome))
      result[std::string(figure.key)] = json_figure(figure.value, figure.decimals);
    results.push_back(std::move(result));
  }
  return dump_json({{"nodes", comparison.nodes.size()},
                    {"gpus", capacity_milli(comparison.nodes) / kWholeGpu},
                    {"pods", comparison.pods.size()},
                    {"askedPercent", json_figure(asked_percent(comparison), 3)},
                    {"results", results}}) +
         '\n';
}

std::string write_placements(const Comparison& comparison, const Outcome& outcome) {
  const bool timed = comparison.times == Times::kUsed;
  std::string text = timed ? "pod,node,gpus,start\n" : "pod,node,gpus\n";
  for (std::size_t pod = 0; pod < comparison.pods.size(); ++pod) {
    const auto& spot = outcome.spots[pod];
    text += csv_cell(comparison.pods[pod].name);
    text += spot ? fmt::format(",{},{}", csv_cell(comparison.nodes[spot->node].name),
                               fmt::join(spot->gpus, "|"))
                 : ",,";
    if (timed) text += ',' + (spot ? std::to_string(spot->start) : "");
    text += '\n';
  }
  return text;
}

}  // namespace cellshare::sim

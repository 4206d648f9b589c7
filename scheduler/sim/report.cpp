#include "scheduler/sim/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "scheduler/sim/csv.hpp"
#include "scheduler/sim/tally.hpp"

namespace cellshare::sim {
namespace {

// The table and the JSON are two spellings of one list of these.
struct Figure {
  std::string_view key;
  std::string_view heading;  // empty if it is not in the table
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

// By nearest rank, so that each is some pod's wait.
std::optional<double> wait_percentile(const Tally& pods, std::size_t percent) {
  if (pods.waits.empty()) return std::nullopt;
  return pods.waits[(pods.waits.size() * percent + 99) / 100 - 1];
}

std::optional<double> part_of_gpu_time(const Comparison& comparison, const Tally& pods) {
  const std::int64_t span = comparison.pods.back().created - comparison.pods.front().created;
  if (span == 0) return std::nullopt;
  return 100 * pods.gpu_seconds * kWholeGpu / static_cast<double>(span) /
         static_cast<double>(capacity_milli(comparison.nodes));
}

std::vector<Figure> waiting_figures(const Comparison& comparison, const Outcome& outcome) {
  const Tally all = tally(comparison, outcome, [](const TracePod& /*pod*/) { return ""; })[""];
  auto by_size = tally(comparison, outcome, [](const TracePod& pod) {
    return pod.gpu_milli() > kWholeGpu ? "large" : "small";
  });
  const bool evicts = std::ranges::any_of(comparison.outcomes, [](const Outcome& each) {
    return std::ranges::any_of(each.runs, [](const Run& run) { return run.evicted.has_value(); });
  });
  return {{"waited", "Waited", std::ssize(all.waits) - std::ranges::count(all.waits, 0)},
          {"meanWaitSeconds", "Mean wait", all.mean_wait(), 1, " s"},
          {"medianWaitSeconds", "Median", wait_percentile(all, 50), 0, " s"},
          {"p95WaitSeconds", "95th pct", wait_percentile(all, 95), 0, " s"},
          {"maxWaitSeconds", "Longest", wait_percentile(all, 100), 0, " s"},
          {"moved", evicts ? "Moved" : "", all.moved},
          {"evicted", evicts ? "Evicted" : "", all.evicted},
          {"meanWaitSecondsLarge", "", by_size["large"].mean_wait(), 1},
          {"meanWaitSecondsSmall", "", by_size["small"].mean_wait(), 1},
          {"gpuTimePercent", "", part_of_gpu_time(comparison, all), 3}};
}

// By name; none without times, or if all pods are of one team.
std::map<std::string, std::vector<Figure>> team_figures(const Comparison& comparison,
                                                        const Outcome& outcome) {
  std::map<std::string, std::vector<Figure>> figures;
  if (comparison.times == Times::kIgnored) return figures;
  std::map<std::string, std::string> names;  // by namespace
  const auto team_of = [&](const TracePod& pod) {
    const auto [name, added] = names.try_emplace(pod.ns);
    if (added) name->second = comparison.teams.name_for(pod.ns);
    return name->second;
  };
  for (const auto& [team, pods] : tally(comparison, outcome, team_of)) {
    figures[team] = {{"pods", "Pods", pods.pods},
                     {"neverPlaced", "Never placed", pods.pods - std::ssize(pods.waits)},
                     {"gpuTimePercent", "GPU time", part_of_gpu_time(comparison, pods), 3, "%"},
                     {"meanWaitSeconds", "Mean wait", pods.mean_wait(), 1, " s"},
                     {"maxWaitSeconds", "Longest", wait_percentile(pods, 100), 0, " s"},
                     {"moved", "Moved", pods.moved},
                     {"evicted", "Evicted", pods.evicted}};
  }
  if (figures.size() == 1) figures.clear();
  return figures;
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

using Table = std::vector<std::vector<std::string>>;

// The first row also fills in the headings.
void add_row(Table& rows, const std::string& name, const std::vector<Figure>& figures) {
  rows.push_back({name});
  for (const Figure& figure : figures) {
    if (figure.heading.empty()) continue;
    if (rows.size() == 2) rows.front().emplace_back(figure.heading);
    rows.back().push_back(
        figure.value ? fmt::format("{:.{}f}{}", *figure.value, figure.decimals, figure.unit) : "-");
  }
}

OrderedJson with_figures(OrderedJson object, const std::vector<Figure>& figures) {
  for (const Figure& figure : figures)
    object[std::string(figure.key)] = json_figure(figure.value, figure.decimals);
  return object;
}

}  // namespace

std::string write_table(const Comparison& comparison) {
  Table rows{{"Policy"}};
  std::string by_team;
  for (const Outcome& outcome : comparison.outcomes) {
    add_row(rows, outcome.policy, figures_of(comparison, outcome));
    Table teams{{"Team, under " + outcome.policy}};
    for (const auto& [team, figures] : team_figures(comparison, outcome))
      add_row(teams, team, figures);
    if (teams.size() > 1) by_team += '\n' + aligned(teams);
  }
  return fmt::format("{} with {}; {} asking for {:.1f}% of them\n\n{}",
                     counted(std::ssize(comparison.nodes), "node"),
                     counted(capacity_milli(comparison.nodes) / kWholeGpu, "GPU"),
                     counted(std::ssize(comparison.pods), "pod"), asked_percent(comparison),
                     aligned(rows) + by_team);
}

std::string write_json(const Comparison& comparison) {
  auto results = OrderedJson::array();
  for (const Outcome& outcome : comparison.outcomes) {
    OrderedJson result =
        with_figures({{"policy", outcome.policy}}, figures_of(comparison, outcome));
    for (const auto& [team, figures] : team_figures(comparison, outcome))
      result["teams"].push_back(with_figures({{"team", team}}, figures));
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

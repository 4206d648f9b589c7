#include "node/agent/limiter_metrics.hpp"

#include <fstream>
#include <map>
#include <optional>

#include "node/agent/limited_gpus.hpp"
#include "node/limiter/account_file.h"
#include "platform/http/exposition.hpp"

namespace cellshare::agent {
namespace {

struct Counted {
  double throttled_seconds = 0;
  double refused = 0;
};

using CountedByGpu = std::map<const GpuDevice*, Counted>;
using CountedSeries = std::vector<std::pair<http::Exposition::Labels, Counted>>;

std::optional<AccountCounters> read_counters(const std::filesystem::path& account) {
  AccountCounters counters{};
  std::ifstream file(account, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(&counters), sizeof counters)) return std::nullopt;
  return counters;
}

// Empty until the user has been given its accounts.
CountedByGpu read_accounts(const std::filesystem::path& accounts,
                           const std::vector<LimitedGpu>& gpus) {
  CountedByGpu counted;
  const auto first = gpus.empty() ? std::nullopt : read_counters(accounts / gpus.front().account);
  for (std::size_t position = 0; first && position < gpus.size(); ++position) {
    const auto own = position == 0 ? first : read_counters(accounts / gpus[position].account);
    counted[&gpus[position].device] = {own ? static_cast<double>(own->throttled_ns) / 1e9 : 0,
                                       static_cast<double>(first->refused[position])};
  }
  return counted;
}

void add_series(CountedSeries& series, const CountedByGpu& counted,
                const http::Exposition::Labels& whose) {
  for (const auto& [gpu, counts] : counted) {
    auto& labels = series.emplace_back(whose, counts).first;
    labels.push_back({"gpu", std::to_string(gpu->index)});
    labels.push_back({"uuid", gpu->uuid});
  }
}

void write_series(http::Exposition& page, const std::string& kind, const CountedSeries& series) {
  page.begin_counter("cellshare_agent_" + kind + "_gpu_throttled_seconds_total",
                     "Time in which the limiter held the " + kind + "'s launches back.");
  for (const auto& [labels, counts] : series) page.add(counts.throttled_seconds, labels);
  page.begin_counter("cellshare_agent_" + kind + "_gpu_refused_allocations_total",
                     "Allocations that the limiter refused, at the " + kind + "'s cap.");
  for (const auto& [labels, counts] : series) page.add(counts.refused, labels);
}

}  // namespace

std::string limiter_metrics(const std::filesystem::path& accounts, const std::string& node,
                            const std::vector<NodePod>& pods, const Hardware& hardware) {
  CountedSeries by_pod;
  CountedSeries by_container;
  for (const NodePod& pod : pods) {
    if (!pod.allocation) continue;
    const auto read = [&](const ContainerGrants& user) {
      return read_accounts(accounts, limited_gpus(pod, user, hardware));
    };
    CountedByGpu total;
    if (pod.allocation->containers.empty()) total = read({.gpus = pod.allocation->gpus});
    for (const ContainerGrants& user : pod.allocation->containers) {
      const CountedByGpu own = read(user);
      add_series(
          by_container, own,
          {{"namespace", pod.space}, {"pod", pod.name}, {"container", user.name}, {"node", node}});
      for (const auto& [gpu, counts] : own) {
        total[gpu].throttled_seconds += counts.throttled_seconds;
        total[gpu].refused += counts.refused;
      }
    }
    add_series(by_pod, total, {{"namespace", pod.space}, {"pod", pod.name}, {"node", node}});
  }
  http::Exposition page;
  write_series(page, "pod", by_pod);
  write_series(page, "container", by_container);
  return page.finish();
}

}  // namespace cellshare::agent

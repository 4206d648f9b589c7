#include "scheduler/usage/idle_pods.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace cellshare {

std::string own_label(JsonView labels, const std::string& name) {
  const JsonView renamed = labels["exported_" + name];
  return (renamed ? renamed : labels[name]).string();
}

MeteredPod MeteredPod::of(JsonView labels) {
  return {own_label(labels, "uid"),  own_label(labels, "namespace"),
          own_label(labels, "pod"),  own_label(labels, "workload"),
          own_label(labels, "node"), own_label(labels, "model")};
}

std::vector<IdlePod> find_idle_pods(const Prometheus& prometheus, std::chrono::milliseconds least,
                                    std::chrono::milliseconds stale_after,
                                    const std::stop_token& stop) {
  using Seconds = std::chrono::duration<double>;
  // A pod has several series after its agent restarts, or if it is scraped twice. All must agree.
  const std::string query = fmt::format(
      "({0} >= {1} and time() - timestamp({0}) < {2}) unless on (uid, exported_uid) {0} < {1}",
      "cellshare_agent_pod_gpu_idle_seconds", Seconds(least).count(), Seconds(stale_after).count());
  std::vector<IdlePod> idle;
  std::set<std::string> found;
  const auto warnings = prometheus.query(query, stop, [&](JsonView labels, double seconds) {
    MeteredPod pod = MeteredPod::of(labels);
    if (!pod.uid.empty() && found.insert(pod.uid).second) idle.push_back({std::move(pod), seconds});
  });
  if (!warnings.empty()) return {};  // the series that disagrees may be the one left out
  std::ranges::stable_sort(idle, std::greater(), &IdlePod::seconds);
  return idle;
}

}  // namespace cellshare

#include <fmt/format.h>

#include "scheduler/doctor/checks.hpp"
#include "scheduler/report/wording.hpp"
#include "scheduler/server/sync/usage_feed.hpp"

namespace cellshare::checks {
namespace {

// These messages end in their own fix.
void add_failures(const std::vector<Problem>& problems, const std::string& fix, Verdicts& found) {
  constexpr std::size_t kMostListed = 10;
  for (std::size_t next = 0; next < std::min(problems.size(), kMostListed); ++next)
    found.push_back(failed(problems[next].message(), ""));
  if (problems.size() > kMostListed)
    found.push_back(failed(fmt::format("and {} more", problems.size() - kMostListed), ""));
  if (!problems.empty()) found.back().fix = fix;
}

}  // namespace

Verdicts agents(Snapshot& snapshot, const Survey& survey) {
  const auto& chart = snapshot.installation;
  if (chart && !chart->flags("--no-slot").empty())
    return {skipped("the chart is set up without agents")};
  Verdicts found;
  std::string fix =
      "run cellshare-agent there, or see that the container runtime acts on NVIDIA_VISIBLE_DEVICES";
  if (chart) {
    const auto sets = chart->parts(snapshot.remote, "/apis/apps/v1", "daemonsets", "agent");
    if (sets.empty())
      return {failed("the agent's DaemonSet is missing", "run `helm upgrade` again")};
    const std::string name = sets.front()["metadata"]["name"].string();
    fix = fmt::format(
        "see that `kubectl -n {0} describe ds/{1}` selects the nodes, and read `kubectl -n {0} "
        "logs ds/{1}`",
        chart->ns(), name);
    const auto wanted = sets.front()["status"]["desiredNumberScheduled"].integer().value_or(0);
    const auto ready = sets.front()["status"]["numberReady"].integer().value_or(0);
    if (wanted == 0 || ready < wanted)
      found.push_back(failed(fmt::format("{} of {} ready", ready, counted(wanted, "agent")), fix));
  }
  if (!survey.without_slots.empty()) {
    found.push_back((chart ? failed : warning)(
        "no agent offers sharedgpu/slot on " + name_some(survey.without_slots), fix));
  }
  if (found.empty()) found.push_back(ok("serving " + counted(survey.managed_nodes, "GPU node")));
  return found;
}

Verdicts driver(const Survey& survey) {
  Verdicts found;
  for (const auto& [way, nodes] : survey.by_driver_way)
    found.push_back(ok(fmt::format("containers on {} get it {}", name_some(nodes), way)));
  return found;
}

Verdicts annotations(const Survey& survey) {
  Verdicts found;
  add_failures(survey.node_problems,
               "correct the node, or remove an annotation so that the agent writes it afresh",
               found);
  for (const auto& [owner, nodes] : survey.by_owner) {
    found.push_back(warning(fmt::format("the GPUs of {} belong to {}", name_some(nodes), owner),
                            "to share them, keep it off those nodes"));
  }
  if (!survey.unmanaged.empty()) {
    found.push_back(
        warning("GPUs that cellshare does not manage are on " + name_some(survey.unmanaged),
                "to share them, let the agent run there"));
  }
  if (!survey.unhealthy.empty())
    found.push_back(
        warning("failed GPUs: " + name_some(survey.unhealthy), "see the node's GPUFailed events"));
  if (survey.gpus == 0) {
    found.push_back(failed("no node has GPUs that cellshare manages",
                           "read the agent's log on a GPU node, which says what it misses"));
  }
  if (found.empty())
    found.push_back(ok(fmt::format("{} on {}", counted(survey.gpus, "GPU"),
                                   counted(survey.managed_nodes, "node"))));
  return found;
}

Verdicts config(const Snapshot& snapshot, const Survey& survey) {
  if (snapshot.cluster.config()->cells.size() == 0 && survey.mismatches.empty())
    return {ok("no cells are given, so nodes describe themselves")};
  Verdicts found;
  add_failures(survey.mismatches, "`cellshare config init` prints a file that matches the nodes",
               found);
  if (!survey.unlisted.empty()) {
    found.push_back(warning("the file leaves out " + name_some(survey.unlisted),
                            "list each node that belongs in a rack or another cell"));
  }
  if (found.empty()) found.push_back(ok(snapshot.config_source + " matches the hardware"));
  return found;
}

Verdicts prometheus(Snapshot& snapshot) {
  try {
    snapshot.read_live_use();
  } catch (const InputError& error) {
    if (!snapshot.options.prometheus.url.empty()) throw;
    return {skipped(error.what())};
  }
  if (!snapshot.usage && snapshot.chart_hidden) return {without_chart(snapshot)};
  if (!snapshot.usage)
    return {skipped("none is set, so bookings alone decide",
                    "to use one, set the chart's prometheus.url")};
  const UsageReport& report = *snapshot.usage;
  if (snapshot.proxy_forbidden)
    return {skipped(report.failure,
                    "ask for that permission, or use `kubectl port-forward` and --prometheus")};
  if (!report.failure.empty()) {
    return {failed(report.failure,
                   "correct the URL; if only the cluster can reach it, check it through "
                   "`kubectl port-forward` and --prometheus")};
  }
  Verdicts found;
  const NodeSpecs nodes = gpu_nodes(snapshot.cluster.engine()->ledger());
  if (const std::string unmeasured = name_unmeasured(nodes, report); !unmeasured.empty()) {
    found.push_back(failed("it answers, but has no utilization for " + unmeasured,
                           "have it scrape the agents with honor_labels, or an exporter whose "
                           "series have the GPUs' UUIDs"));
  } else {
    found.push_back(
        ok(fmt::format("every GPU has a series{}{}", report.sources.empty() ? "" : ", from ",
                       fmt::join(report.sources, ", "))));
  }
  if (snapshot.installation && snapshot.installation->flag("--prometheus").empty())
    found.push_back(
        warning("the installed scheduler reads no Prometheus", "set the chart's prometheus.url"));
  return found;
}

}  // namespace cellshare::checks

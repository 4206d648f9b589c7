#include "scheduler/server/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "platform/http/exposition.hpp"
#include "scheduler/report/teams.hpp"

namespace cellshare {
namespace {

struct GpuRow {
  std::shared_ptr<const NodeSpec> node;
  int position = 0;
  int booked_share = 0;
  int free_share = 0;
  int heat = 0;
  std::int64_t free_bytes = 0;
  std::optional<int> utilization;
};

// Copied out, so that the engine is not held while thousands of series are written.
struct LedgerFigures {
  std::vector<GpuRow> gpus;
  std::vector<std::shared_ptr<const NodeSpec>> warned;
  std::size_t waiting = 0;
  std::vector<TeamView> teams;
};

LedgerFigures copy_figures(const Engine& engine) {
  LedgerFigures figures{.waiting = engine.state().queue_length(),
                        .teams = view_teams(engine.state())};
  for (const Node& node : engine.ledger().nodes()) {
    if (node.spec() && !node.spec()->warnings.empty()) figures.warned.push_back(node.spec());
    for (int position = 0; position < std::ssize(node.gpus()); ++position) {
      const Device& gpu = node.gpus()[position];
      const bool offered = gpu.healthy && !node.closed();
      figures.gpus.push_back({node.spec(), position, gpu.booked.sum.share,
                              offered ? std::max(0, gpu.free_share()) : 0, gpu.heat,
                              offered ? std::max<std::int64_t>(0, gpu.free_bytes()) : 0,
                              node.live_use(position).sample().utilization});
    }
  }
  return figures;
}

void write_gpus(http::Exposition& page, const std::vector<GpuRow>& rows, bool with_usage) {
  const auto gauge = [&](const char* name, const char* help, auto value_of) {
    page.begin_gauge(name, help);
    for (const GpuRow& row : rows) {
      const std::optional<double> value = value_of(row);
      if (!value) continue;
      const GpuDevice& device = row.node->gpus[row.position].device;
      page.add(*value, {{"node", row.node->name},
                        {"gpu", row.node->gpus[row.position].number()},
                        {"uuid", device.uuid},
                        {"model", device.model}});
    }
  };
  gauge("cellshare_gpu_booked_share", "Share of the GPU that pods have booked, from 0 to 1.",
        [](const GpuRow& row) { return row.booked_share / 1000.0; });
  gauge("cellshare_gpu_free_share", "Share of the GPU that is on offer, from 0 to 1.",
        [](const GpuRow& row) { return row.free_share / 1000.0; });
  gauge("cellshare_gpu_free_memory_bytes", "Memory of the GPU that is on offer.",
        [](const GpuRow& row) { return static_cast<double>(row.free_bytes); });
  if (!with_usage) return;
  gauge("cellshare_gpu_usage_fresh", "1 if Prometheus has a fresh figure for the GPU.",
        [](const GpuRow& row) {
          // No exporter measures an instance by its UUID.
          if (row.node->gpus[row.position].instance >= 0) return std::optional<double>();
          return std::optional(row.utilization ? 1.0 : 0.0);
        });
  gauge("cellshare_gpu_utilization", "Smoothed utilization, from 0 to 1.", [](const GpuRow& row) {
    return row.utilization ? std::optional(*row.utilization / 1000.0) : std::nullopt;
  });
  gauge("cellshare_gpu_heat", "Utilization that no booking explains, once past the margin.",
        [](const GpuRow& row) { return row.heat / 10.0; });
}

void write_teams(http::Exposition& page, const std::vector<TeamView>& teams) {
  const auto gauge = [&](const char* name, const char* help, double unit, auto value_of) {
    page.begin_gauge(name, help);
    for (const TeamView& team : teams) {
      if (const std::optional<std::int64_t> value = std::invoke(value_of, team))
        page.add(static_cast<double>(*value) / unit,
                 {{"team", team.name}, {"parent", team.parent}});
    }
  };
  gauge("cellshare_team_guaranteed_gpus", "GPUs that the team can take back.", kWholeGpu,
        &TeamView::guaranteed_gpus);
  gauge("cellshare_team_booked_gpus", "GPUs that the team and those under it have booked.",
        kWholeGpu, &TeamView::booked);
  gauge("cellshare_team_borrowed_gpus", "Booked GPUs beyond the team's guarantee.", kWholeGpu,
        &TeamView::borrowed);
  gauge("cellshare_team_waiting_pods", "Waiting pods of the team and those under it.", 1,
        &TeamView::waiting);
}

}  // namespace

struct Metrics::Impl {
  prometheus::Family<prometheus::Counter>& counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Histogram>& verbs =
      prometheus::BuildHistogram()
          .Name("cellshare_verb_duration_seconds")
          .Help("Time taken to answer kube-scheduler.")
          .Register(registry);
  prometheus::Family<prometheus::Counter>& refusals =
      counter("cellshare_refusals_total", "Filter calls that kept no node, once for each reason.");
  prometheus::Family<prometheus::Counter>& binds = counter("cellshare_binds_total", "Bind calls.");
  prometheus::Family<prometheus::Counter>& reloads =
      counter("cellshare_config_reloads_total", "Changes to the config file.");
  prometheus::Family<prometheus::Counter>& evictions =
      counter("cellshare_evictions_total", "Pods evicted.");
};

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {
  // From zero, so that rate() sees the first of each.
  for (const char* outcome : {"bound", "failed"}) impl_->binds.Add({{"outcome", outcome}});
  for (const char* result : {"loaded", "rejected"}) impl_->reloads.Add({{"result", result}});
  for (const char* reason :
       {"preempted", "reclaimed", "moved", "gang", "failed_gpu", "driver_upgrade", "idle"})
    impl_->evictions.Add({{"reason", reason}});
  for (int kind = 0; kind < kFilterCauses; ++kind) {
    impl_->refusals.Add({{"reason", std::string(cause_name(static_cast<Cause>(kind)))}});
  }
}

Metrics::~Metrics() = default;

void Metrics::time_verb(const std::string& verb, std::chrono::duration<double> taken) {
  static const prometheus::Histogram::BucketBoundaries kSeconds{
      0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10};
  impl_->verbs.Add({{"verb", verb}}, kSeconds).Observe(taken.count());
}

void Metrics::count_refusal(std::string_view reason) {
  impl_->refusals.Add({{"reason", std::string(reason)}}).Increment();
}

void Metrics::count_bind(bool bound) {
  impl_->binds.Add({{"outcome", bound ? "bound" : "failed"}}).Increment();
}

void Metrics::count_eviction(const char* reason) {
  impl_->evictions.Add({{"reason", reason}}).Increment();
}

void Metrics::count_reload(bool loaded) {
  impl_->reloads.Add({{"result", loaded ? "loaded" : "rejected"}}).Increment();
}

std::string Metrics::render(Cluster& cluster, const Health& health) const {
  const LedgerFigures figures = copy_figures(*cluster.engine());
  http::Exposition page;
  page.expect_series(6 * figures.gpus.size());
  page.add(impl_->registry);
  const auto single = [&](const char* name, const char* help, auto value) {
    page.begin_gauge(name, help);
    page.add(static_cast<double>(value));
  };
  single("cellshare_ready", "1 once the ledger is rebuilt.", cluster.ready());
  single("cellshare_leader", "1 on the replica that places pods.", cluster.leads());
  single("cellshare_config_valid", "0 while the config file's latest edit is rejected.",
         health.config_valid);
  single("cellshare_waiting_pods", "Pods that wait for room, or for their gang.", figures.waiting);
  single("cellshare_engine_longest_hold_seconds",
         "The longest that the engine was held in the last one to two minutes.",
         std::chrono::duration<double>(cluster.shared.longest_hold()).count());
  if (health.prometheus_up) {
    single("cellshare_prometheus_up", "1 if the last poll was answered.", *health.prometheus_up);
  }
  page.begin_gauge("cellshare_watch_connected", "1 while the API server is being watched.");
  page.add(health.nodes_watched ? 1 : 0, {{"resource", "nodes"}});
  page.add(health.pods_watched ? 1 : 0, {{"resource", "pods"}});
  page.begin_gauge("cellshare_node_warnings", "Problems with a node's description; see the log.");
  for (const auto& node : figures.warned) {
    page.add(static_cast<double>(node->warnings.size()), {{"node", node->name}});
  }
  write_teams(page, figures.teams);
  write_gpus(page, figures.gpus, health.prometheus_up.has_value());
  return page.finish();
}

}  // namespace cellshare

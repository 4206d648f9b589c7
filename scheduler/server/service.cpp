#include "scheduler/server/service.hpp"

#include <spdlog/spdlog.h>

#include "platform/http/exposition.hpp"
#include "scheduler/kubernetes/claim_reader.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/quota_reader.hpp"
#include "scheduler/kubernetes/slice_reader.hpp"
#include "scheduler/server/page/page.hpp"

namespace cellshare {
namespace {

constexpr const char* kKubeShareConfig = "/kubeshare/scheduler/kubeshare-config.yaml";
constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kLongestHold = std::chrono::seconds(5);
constexpr int kTicksPerConfigPoll = 3;
constexpr std::size_t kMostBinds = 8192;  // each has a connection while it waits
constexpr auto kShutdownPatience = std::chrono::seconds(5);

std::optional<ConfigFile> open_config(const ServeOptions& options, Cluster& cluster) {
  const std::string& given = options.config;
  std::error_code ignored;
  if (given.empty() && !std::filesystem::exists(kKubeShareConfig, ignored)) {
    spdlog::info("no cell file is given, and none is at {}; nodes describe themselves",
                 kKubeShareConfig);
    return std::nullopt;
  }
  ConfigFile file(given.empty() ? kKubeShareConfig : given, options.config_backup);
  cluster.set_config(file.config());
  return file;
}

}  // namespace

Service::Service(const ServeOptions& options)
    : config_file_(open_config(options, cluster_)),
      api_(kube::find_access(options.kubeconfig)),
      leadership_(api_, cluster_, options.lease),
      binder_(api_, cluster_, leadership_),
      executor_(api_, cluster_, leadership_, binder_, metrics_),
      preempt_verb_(api_, cluster_, metrics_),
      verbs_(cluster_, binder_, preempt_verb_, metrics_),
      node_sync_(cluster_),
      pod_sync_(cluster_, options.admission.scheduler_name,
                std::bind_front(&Binder::fence, &binder_)),
      node_informer_(api_, NodeSync::kPath, "", node_sync_),
      pod_informer_(api_, PodSync::kPath, PodSync::kSelector, pod_sync_) {
  if (options.prometheus.url.empty()) {
    spdlog::info("no --prometheus is given, so bookings alone decide");
    if (cluster_.config()->settings.rules.evict_idle_after)
      spdlog::warn("scheduler.evictIdleAfter does nothing without --prometheus");
  } else {
    usage_.emplace(options.prometheus, options.usage_interval, cluster_);
  }
  if (!options.admission_server.address.empty()) {
    admission_server_.emplace(
        options.admission_server,
        with_probes(admission_routes(options.admission, [this] { return queue_is_long(); })));
    spdlog::info("listening on {} for admission", admission_server_->address());
  }
  if (!options.ui_listen.empty()) {
    page_server_.emplace(http::ServerOptions{.address = options.ui_listen, .for_browsers = true},
                         page_routes(cluster_, [this] {
                           return !usage_ ? Feed::kOff : usage_->up() ? Feed::kUp : Feed::kDown;
                         }));
    spdlog::info("the page is at http://{}", page_server_->address());
  }
  const auto scrape = [this](const std::string& /*query*/, const http::Responder& respond) {
    scrapes_.submit([this, respond] { respond(render_metrics()); });
  };
  status_server_.emplace(http::ServerOptions{options.status_listen},
                         with_probes({{"/metrics", {"GET", scrape}}}));
  verb_server_.emplace(http::ServerOptions{options.listen, Verbs::kBodyLimitMib, kMostBinds},
                       with_probes(verbs_.routes()));
  spdlog::info("listening on {} for kube-scheduler, and on {} for status", verb_server_->address(),
               status_server_->address());
  watch_facts();
  if (!options.autoscaling.ns.empty())
    placeholders_.emplace(api_, cluster_, options.autoscaling, options.admission.scheduler_name);
  leadership_.start([this] { pod_informer_.relist(); });
  housekeeper_ = std::jthread([this](const std::stop_token& stop) { keep_house(stop); });
}

void Service::watch_facts() {
  for (const GroupType& type : group_types()) {
    groups_.emplace_back(cluster_, api_,
                         FactSync<event::GroupChanged>::Source{
                             {fmt::format("{}/{}", type.api_root(), type.resource)},
                             fmt::format("gangs that take their size from a {} wait", type.kind),
                             std::bind_front(&GroupType::read, &type)});
  }
  claims_.emplace(cluster_, api_,
                  FactSync<event::ClaimChanged>::Source{
                      {"/api/v1/persistentvolumeclaims"},
                      "a gang may preempt although its members cannot share their volume",
                      read_claim});
  quotas_.emplace(cluster_, api_,
                  FactSync<event::QuotaChanged>::Source{{kResourceQuotas},
                                                        "ResourceQuotas do not cap GPU shares",
                                                        read_resource_quota,
                                                        &cluster_.quotas_listed});
  slices_.emplace(cluster_, api_,
                  FactSync<event::SliceChanged>::Source{slice_paths(),
                                                        "a DRA driver's GPUs may be taken for ours",
                                                        read_slice, &cluster_.slices_listed});
}

Service::~Service() {
  cluster_.stopping = true;
  if (!binder_.drain(kShutdownPatience)) spdlog::warn("stopping with writes still unanswered");
  verb_server_->stop();
  status_server_->stop();
  leadership_.stop();
}

std::map<std::string, http::Route> Service::with_probes(std::map<std::string, http::Route> routes) {
  routes["/healthz"] = http::get_route([this] {
    const bool hung = cluster_.shared.held_since() < clock_now() - kLongestHold;
    return hung ? http::text_response(500, "the engine is stuck") : http::text_response(200, "ok");
  });
  routes["/readyz"] = http::get_route([this] {
    if (cluster_.ready()) return http::text_response(200, "ok");
    return http::text_response(503, cluster_.stopping ? "stopping" : "rebuilding the ledger");
  });
  return routes;
}

http::Response Service::render_metrics() {
  Metrics::Health health{node_informer_.connected(), pod_informer_.connected(), config_valid_};
  if (usage_) health.prometheus_up = usage_->up();
  std::string page = metrics_.render(cluster_, health);
  page += booking_meter_.metrics();
  return {.body = std::move(page), .content_type = http::kExpositionType};
}

bool Service::queue_is_long() {
  const auto threshold = static_cast<std::size_t>(cluster_.config()->settings.rules.gate_after);
  // A burst outruns kube-scheduler, so once some pods are refused, those behind them count too.
  const std::size_t waiting = cluster_.shared.queue_length();
  return threshold > 0 && waiting > 0 && std::max(waiting, pod_sync_.unplaced()) >= threshold;
}

void Service::reload_config() {
  const auto change = config_file_ ? config_file_->poll() : ConfigFile::Change::kNone;
  if (change == ConfigFile::Change::kNone) return;
  config_valid_ = change == ConfigFile::Change::kLoaded;
  if (config_valid_) {
    cluster_.set_config(config_file_->config());
    node_informer_.relist();  // Node objects are not kept, so read them again with the new file
  }
  metrics_.count_reload(config_valid_);
}

void Service::keep_house(const std::stop_token& stop) {
  bool announced = false;
  for (std::uint64_t ticks = 0; pause_for(stop, kTick); ++ticks) {
    if (ticks % kTicksPerConfigPoll == 0) reload_config();
    binder_.sweep();
    if (!cluster_.ready()) continue;
    if (!std::exchange(announced, true)) spdlog::info("ready: the ledger is rebuilt");
    if (pod_informer_.connected()) booking_meter_.count();
    const auto engine = cluster_.engine();
    executor_.run(engine->tick(clock_now()), cluster_.term);
  }
}

}  // namespace cellshare

#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <thread>

#include "config/config_file.hpp"
#include "platform/http/server.hpp"
#include "platform/kube/informer.hpp"
#include "scheduler/server/admission/admission.hpp"
#include "scheduler/server/booking_meter.hpp"
#include "scheduler/server/effects/executor.hpp"
#include "scheduler/server/effects/placeholders.hpp"
#include "scheduler/server/effects/wait_notices.hpp"
#include "scheduler/server/sync/fact_sync.hpp"
#include "scheduler/server/sync/sync.hpp"
#include "scheduler/server/sync/usage_feed.hpp"
#include "scheduler/server/verbs/verbs.hpp"

namespace cellshare {

struct ServeOptions {
  std::string config;
  std::optional<ConfigFile::Backup> config_backup;
  std::string kubeconfig;
  PrometheusAccess prometheus;
  std::chrono::milliseconds usage_interval = std::chrono::seconds(5);
  std::string listen = "127.0.0.1:8888";
  std::string status_listen = "127.0.0.1:8889";
  std::string ui_listen;                                      // off if empty
  http::ServerOptions admission_server{.body_limit_mib = 8};  // off without an address
  AdmissionSettings admission;
  LeaseOptions lease;
  AutoscalingOptions autoscaling;
};

// `cellshare serve`: runs from construction to destruction.
class Service {
 public:
  // Throws InputError.
  explicit Service(const ServeOptions& options);
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

 private:
  std::map<std::string, http::Route> with_probes(std::map<std::string, http::Route> routes);
  http::Response render_metrics();
  bool queue_is_long();
  void watch_facts();
  void reload_config();
  void keep_house(const std::stop_token& stop);

  // Later members use earlier ones, and are destroyed first. The exceptions are two servers that
  // outlive their unsent replies, and are stopped before anything is destroyed.
  Cluster cluster_;
  Metrics metrics_;
  BookingMeter booking_meter_{cluster_};
  std::optional<ConfigFile> config_file_;
  std::atomic<bool> config_valid_ = !config_file_ || !config_file_->started_from_backup();
  kube::Api api_;
  std::optional<http::Server> verb_server_;
  std::optional<http::Server> status_server_;
  Leadership leadership_;
  Binder binder_;
  Executor executor_;
  PreemptVerb preempt_verb_;
  Verbs verbs_;
  NodeSync node_sync_;
  PodSync pod_sync_;
  std::list<FactSync<event::GroupChanged>> groups_;
  std::optional<FactSync<event::ClaimChanged>> claims_;
  std::optional<FactSync<event::SliceChanged>> slices_;
  std::optional<FactSync<event::QuotaChanged>> quotas_;
  std::optional<UsageFeed> usage_;
  kube::Informer node_informer_;
  kube::Informer pod_informer_;
  WorkerPool scrapes_{1};  // so that the probes never wait behind one
  std::optional<http::Server> admission_server_;
  std::optional<http::Server> page_server_;
  std::optional<Placeholders> placeholders_;
  WaitNotices wait_notices_{api_, cluster_};
  std::jthread housekeeper_;
};

}  // namespace cellshare

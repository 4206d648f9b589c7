#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/inspect/installation.hpp"
#include "scheduler/report/overview.hpp"
#include "scheduler/server/cluster.hpp"
#include "scheduler/usage/usage_reader.hpp"

namespace cellshare {

struct InspectOptions {
  std::string kubeconfig;
  std::string context;
  std::string ns;  // empty unless given
  std::string config;
  PrometheusAccess prometheus;
};

// A pod without a node that asks for GPUs, or names our scheduler.
struct Unplaced {
  Pod pod;
  Diversion diversion;
  std::string scheduler;   // that it names
  std::string last_error;  // if its scheduler failed, rather than refused it
  bool kept_out = false;   // at its last try, by room that is kept for another
};

// The cluster at one moment, read into the same ledger as the server's. Each step throws
// InputError.
class Snapshot {
 public:
  explicit Snapshot(InspectOptions given);

  // In this order. Each may be left out.
  void find_installation();
  void load_config();
  void read_nodes(const std::function<void(JsonView)>& also = {});
  void read_pods(const std::string& only_ns = {});
  void read_live_use();
  // All of them, going on with a note where only the chart or Prometheus is out of reach.
  void read_everything();

  // Gives the engine the pods that wait for our scheduler, and has it hand out the free room.
  void fill_queue();
  // What the server has said of the waiting pods, for before fill_queue. Of one namespace, if the
  // user may read no more.
  void read_notices(const std::string& own_ns);
  // The object that gives a gang its size, if there is one.
  void read_group(const Pod& member);
  // In place of what the cluster has.
  void assume(const event::GroupChanged& group);
  // Gives it one more, as if kube-scheduler had refused it.
  void enqueue(Pod pod);

  // The one given, else the context's.
  const std::string& ns() const { return options.ns.empty() ? remote.ns() : options.ns; }
  std::string scheduler_name() const;
  Feed feed() const {
    return !usage ? Feed::kOff : usage->failure.empty() ? Feed::kUp : Feed::kDown;
  }

  const InspectOptions options;
  Remote remote;
  Cluster cluster;
  std::optional<Installation> installation;
  bool chart_hidden = false;     // the user may not look for it
  bool proxy_forbidden = false;  // the user may not reach Prometheus through the API server
  std::string config_source;     // empty without a cell file
  std::vector<Unplaced> unplaced;
  std::optional<UsageReport> usage;
  std::vector<std::string> notes;  // what could not be read

 private:
  void read_slices();
  void read_resource_quotas();
  void read_claims(const std::string& ns);
  std::map<std::string, std::uint64_t> heard_;  // by UID, as in the server's Turn
  Hearsay hearsay_;
  std::set<std::string> groups_read_;
  std::set<std::string> claims_read_;  // namespaces
};

// The given file, else the chart's, as name and text.
std::optional<std::pair<std::string, std::string>> find_config(Snapshot& snapshot);

}  // namespace cellshare

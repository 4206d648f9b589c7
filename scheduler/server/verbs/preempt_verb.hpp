#pragma once

#include <stop_token>

#include "base/json.hpp"
#include "base/threads.hpp"
#include "platform/http/server.hpp"
#include "platform/kube/api.hpp"
#include "scheduler/server/cluster.hpp"
#include "scheduler/server/metrics.hpp"

namespace cellshare {

// Answers kube-scheduler's proposals to evict: it adds the victims that GPUs need, within their
// disruption budgets, and drops the proposals that cannot be made to work.
class PreemptVerb {
 public:
  PreemptVerb(kube::Api& api, Cluster& cluster, Metrics& metrics)
      : api_(api), cluster_(cluster), metrics_(metrics), pool_(2) {}
  ~PreemptVerb() { stop_.request_stop(); }
  PreemptVerb(const PreemptVerb&) = delete;
  PreemptVerb& operator=(const PreemptVerb&) = delete;

  void answer(Pod pod, JsonView call, const http::Responder& respond);

 private:
  bool complete(const Pod& pod, Proposal& proposal, int& lookups_left);
  std::vector<Proposal> complete_all(const Pod& pod, std::vector<Proposal> proposals);

  kube::Api& api_;
  Cluster& cluster_;
  Metrics& metrics_;
  std::stop_source stop_;
  WorkerPool pool_;
};

}  // namespace cellshare

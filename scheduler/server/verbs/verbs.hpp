#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "platform/http/server.hpp"
#include "scheduler/server/effects/binder.hpp"
#include "scheduler/server/metrics.hpp"
#include "scheduler/server/verbs/preempt_verb.hpp"

namespace cellshare {

// kube-scheduler's extender protocol. The handlers run on one thread.
class Verbs {
 public:
  static constexpr std::size_t kBodyLimitMib = 64;

  Verbs(Cluster& cluster, Binder& binder, PreemptVerb& preempt, Metrics& metrics)
      : cluster_(cluster), binder_(binder), preempt_(preempt), metrics_(metrics) {}

  std::map<std::string, http::Route> routes();

 private:
  http::Response filter(JsonView call);
  http::Response prioritize(JsonView call);
  void preempt(JsonView call, const http::Responder& respond);
  void bind(JsonView call, const http::Responder& respond);

  Cluster& cluster_;
  Binder& binder_;
  PreemptVerb& preempt_;
  Metrics& metrics_;
  JsonParser parser_;
};

}  // namespace cellshare

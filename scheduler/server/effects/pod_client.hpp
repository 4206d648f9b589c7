#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "platform/kube/api.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

// What a reply said of a pod.
struct PodReply {
  enum class State { kUnknown, kGone, kUnbound, kBound } state = State::kUnknown;
  std::string node;
  std::optional<Pod> pending;  // if unbound, with a valid request
  std::string problem;
  std::string unbooked_version;  // its resourceVersion, if it is bound and has no allocation
};

// Blocking calls about one pod. Each also tells the engine if the pod is gone or bound.
class PodClient {
 public:
  PodClient(kube::Api& api, Cluster& cluster) : api_(api), cluster_(cluster) {}

  PodReply read(const PodRef& pod, const std::stop_token& stop) const;
  // Without a value, removes the annotation.
  PodReply annotate(const PodRef& pod, std::string_view key, std::optional<std::string_view> value,
                    const std::stop_token& stop) const;
  // Only if the pod has no allocation, which another leader may have given it.
  PodReply adopt(const PodRef& pod, const Allocation& allocation,
                 const std::stop_token& stop) const;
  // Changes the pod, which makes kube-scheduler try it again.
  PodReply touch(const PodRef& pod, const std::stop_token& stop) const;
  PodReply lift_gate(const PodRef& pod, const std::stop_token& stop) const;

  // A GPU pod's Binding names the pod's resourceVersion. So when a Binding's fate is unknown, any
  // other write settles it: the reply shows the pod bound, or the Binding can never land. Tries
  // until it is answered or stopped. `sent` is the latest that the Binding can have been sent.
  PodReply settle(const PodRef& pod, Time sent, const std::stop_token& stop) const;

  // Shown by `kubectl describe pod`. Each pod gets one of each reason.
  void post_event(const PodRef& pod, std::string_view type, std::string_view reason,
                  std::string_view message, const std::stop_token& stop) const;
  // Likewise, but in place of the pod's earlier one, and with an annotation. False if it failed.
  bool replace_event(const PodRef& pod, std::string_view reason, std::string_view message,
                     const std::pair<std::string, std::string>& annotation,
                     const std::stop_token& stop) const;

 private:
  bool send_event(const PodRef& pod, http::Call call, const std::stop_token& stop) const;
  PodReply look(const PodRef& pod, http::Call call, const std::stop_token& stop) const;
  PodReply patch(const PodRef& pod, std::string body, const std::stop_token& stop) const;

  kube::Api& api_;
  Cluster& cluster_;
};

}  // namespace cellshare

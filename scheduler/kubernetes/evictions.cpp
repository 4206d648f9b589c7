#include "scheduler/kubernetes/evictions.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "scheduler/kubernetes/constraints_reader.hpp"
#include "scheduler/kubernetes/keys_reader.hpp"

namespace cellshare {
namespace {

// Only these count as disruptions.
bool is_healthy(JsonView pod) {
  return !pod["metadata"]["deletionTimestamp"] &&
         std::ranges::any_of(pod["status"]["conditions"].items(), [](JsonView condition) {
           return condition["type"].text() == "Ready" && condition["status"].text() == "True";
         });
}

bool is_gone(kube::Api& api, const PodRef& pod, const std::stop_token& stop) {
  const auto reply = api.send({.target = kube::pod_path(pod.ns, pod.name)}, stop);
  if (!reply.ok()) return reply.status == 404;
  JsonParser parser;
  return parser.parse(reply.body)["metadata"]["uid"].text() != pod.uid;
}

// One namespace's disruption budgets.
class Budgets {
 public:
  Budgets(kube::Api& api, const std::string& ns, const std::stop_token& stop) : api_(api) {
    const auto reply =
        api.send({.target = fmt::format("/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
                                        http::encode(ns))},
                 stop);
    if (!reply.ok()) reject("cannot list disruption budgets: {}", kube::describe_failure(reply));
    JsonParser parser;
    for (const JsonView budget : parser.parse(reply.body)["items"].items()) {
      if (auto selector = read_selector(budget["spec"]["selector"]))
        left_.emplace_back(std::move(*selector),
                           budget["status"]["disruptionsAllowed"].integer().value_or(0));
    }
  }

  // False if a budget that covers the pod is used up.
  bool spend(const PodRef& victim, const std::stop_token& stop) {
    if (left_.empty()) return true;
    const auto reply = api_.send({.target = kube::pod_path(victim.ns, victim.name)}, stop);
    if (reply.status == 404) return true;
    if (!reply.ok()) reject("cannot read a victim: {}", kube::describe_failure(reply));
    JsonParser parser;
    const JsonView pod = parser.parse(reply.body);
    const Labels labels(key_values(pod["metadata"]["labels"]));
    bool allowed = true;
    for (auto& [selector, left] : left_) {
      if (is_healthy(pod) && selects(selector, labels) && --left < 0) allowed = false;
    }
    return allowed;
  }

 private:
  kube::Api& api_;
  std::vector<std::pair<Selector, std::int64_t>> left_;
};

}  // namespace

std::set<std::string> protected_among(kube::Api& api, std::span<const PodRef> victims,
                                      const std::stop_token& stop, std::span<const PodRef> going) {
  std::map<std::string, Budgets> budgets;
  const auto spend = [&](const PodRef& pod) {
    return budgets.try_emplace(pod.ns, api, pod.ns, stop).first->second.spend(pod, stop);
  };
  for (const PodRef& pod : going) spend(pod);
  std::set<std::string> blocked;
  for (const PodRef& victim : victims) {
    if (!spend(victim) || !evict(api, victim, stop, true).empty()) blocked.insert(victim.uid);
  }
  return blocked;
}

std::string evict(kube::Api& api, const PodRef& pod, const std::stop_token& stop, bool dry_run) {
  const auto reply = api.send(
      {"POST", kube::pod_path(pod.ns, pod.name) + (dry_run ? "/eviction?dryRun=All" : "/eviction"),
       "application/json",
       dump_json({{"apiVersion", "policy/v1"},
                  {"kind", "Eviction"},
                  {"metadata", {{"name", pod.name}}},
                  {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}})},
      stop);
  if (reply.status == 401 || reply.status == 403)
    reject("cannot evict: {}", kube::describe_failure(reply));
  // A failed precondition is a conflict like any other, so only the pod can tell.
  const bool replaced = reply.status == 409 && is_gone(api, pod, stop);
  return reply.ok() || reply.status == 404 || replaced ? "" : kube::describe_failure(reply);
}

}  // namespace cellshare

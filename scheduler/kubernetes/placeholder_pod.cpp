#include "scheduler/kubernetes/placeholder_pod.hpp"

#include <fmt/format.h>

namespace cellshare {
namespace {

constexpr const char* kHard = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr const char* kHostname = "kubernetes.io/hostname";

OrderedJson expression_of(const Requirement& requirement) {
  constexpr std::array kOperators{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
  return {{"key", requirement.key},
          {"operator", kOperators.at(static_cast<std::size_t>(requirement.test))},
          {"values", requirement.values}};
}

// Empty if any node will do.
OrderedJson node_terms(const Placeholder& placeholder, const PlaceholderSetting& setting) {
  using enum Requirement::Operator;
  Selector common = placeholder.constraints.node_selector;
  if (!placeholder.instance_types.empty())
    common.push_back({std::string(kInstanceTypeLabel), kIn, placeholder.instance_types});
  if (const auto& hosts = setting.present_hosts; !hosts.empty())
    common.push_back({kHostname, kNotIn, {hosts.begin(), hosts.end()}});
  OrderedJson terms = OrderedJson::array();
  for (const NodeTerm& term :
       placeholder.constraints.node_affinity.value_or(std::vector<NodeTerm>(1))) {
    if (!term.name.empty()) continue;  // it is about present nodes
    OrderedJson expressions = OrderedJson::array();
    for (const Requirement& each : term.labels) expressions.push_back(expression_of(each));
    for (const Requirement& each : common) expressions.push_back(expression_of(each));
    if (!expressions.empty()) terms.push_back({{"matchExpressions", expressions}});
  }
  return terms;
}

OrderedJson pod_term(std::string_view label, const std::string& value, const std::string& key) {
  return {{"labelSelector", {{"matchLabels", {{label, value}}}}}, {"topologyKey", key}};
}

OrderedJson container_for(const Resources& asks) {
  OrderedJson resources{{"requests",
                         {{"cpu", fmt::format("{}m", asks.cpu_milli)},
                          {"memory", std::to_string(asks.memory_bytes)}}}};
  for (const auto& [name, amount] : asks.others)
    resources["requests"][name] = resources["limits"][name] = std::to_string(amount);
  return {{"name", "room"},
          {"image", "registry.k8s.io/pause:3.10"},  // never pulled, since it is never bound
          {"resources", resources},
          {"securityContext",
           {{"runAsNonRoot", true},
            {"allowPrivilegeEscalation", false},
            {"capabilities", {{"drop", {"ALL"}}}},
            {"seccompProfile", {{"type", "RuntimeDefault"}}}}}};
}

}  // namespace

OrderedJson placeholder_pod(const Placeholder& placeholder, const PlaceholderSetting& setting) {
  const std::string group = fmt::format("{:x}", std::hash<std::string>{}(placeholder.group));
  OrderedJson pod{{"apiVersion", "v1"}, {"kind", "Pod"}};
  pod["metadata"]["labels"][std::string(kPlaceholderLabel)] = group;
  if (!setting.owner_uid.empty()) {
    pod["metadata"]["ownerReferences"].push_back({{"apiVersion", "v1"},
                                                  {"kind", "Pod"},
                                                  {"name", setting.owner_name},
                                                  {"uid", setting.owner_uid}});
  }
  OrderedJson& spec = pod["spec"];
  spec = {{"schedulerName", setting.scheduler_name},
          {"automountServiceAccountToken", false},
          {"containers", OrderedJson::array({container_for(placeholder.asks)})}};
  for (const Toleration& each : placeholder.constraints.tolerations) {
    spec["tolerations"].push_back({{"key", each.key},
                                   {"operator", each.value ? "Equal" : "Exists"},
                                   {"value", each.value.value_or("")},
                                   {"effect", each.effect}});
  }
  if (const OrderedJson terms = node_terms(placeholder, setting); !terms.empty())
    spec["affinity"]["nodeAffinity"][kHard]["nodeSelectorTerms"] = terms;
  const auto require = [&](const char* kind, OrderedJson term) {
    spec["affinity"][kind][kHard].push_back(std::move(term));
  };
  if (setting.shuns_agents) require("podAntiAffinity", pod_term(kPresentLabel, "true", kHostname));
  if (!placeholder.apart_on.empty())
    require("podAntiAffinity", pod_term(kPlaceholderLabel, group, placeholder.apart_on));
  if (!placeholder.together_on.empty())
    require("podAffinity", pod_term(kPlaceholderLabel, group, placeholder.together_on));
  return pod;
}

}  // namespace cellshare

#include "scheduler/kubernetes/constraints_reader.hpp"

#include <algorithm>
#include <array>

namespace cellshare {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

std::vector<std::string> strings_of(JsonView list) {
  std::vector<std::string> strings;
  for (const JsonView each : list.items()) strings.push_back(each.string());
  return strings;
}

Selector read_equalities(JsonView map) {
  Selector selector;
  for (const auto& [key, value] : map.members())
    selector.push_back({std::string(key), Requirement::Operator::kIn, {value.string()}});
  return selector;
}

void read_expressions(JsonView list, Selector& selector) {
  constexpr std::array<std::string_view, 5> kOperators{"In", "NotIn", "Exists", "DoesNotExist",
                                                       "Gt"};
  for (const JsonView each : list.items()) {
    const auto test = std::ranges::find(kOperators, each["operator"].text()) - kOperators.begin();
    selector.push_back({each["key"].string(), static_cast<Requirement::Operator>(test),
                        strings_of(each["values"])});
  }
}

// Namespaces' labels are not followed, so a namespaceSelector is taken to match them all.
std::vector<PodTerm> read_terms(JsonView pod, std::string_view kind) {
  std::vector<PodTerm> terms;
  for (const JsonView each : pod["spec"]["affinity"][kind][kRequired].items()) {
    auto selector = read_selector(each["labelSelector"]);
    if (!selector) selector = {{.test = Requirement::Operator::kExists}};  // met by no pod
    auto namespaces = strings_of(each["namespaces"]);
    if (namespaces.empty()) namespaces.push_back(pod["metadata"]["namespace"].string());
    if (each["namespaceSelector"]) namespaces.clear();
    terms.push_back({std::move(*selector), std::move(namespaces), each["topologyKey"].string()});
  }
  return terms;
}

Spread read_spread(JsonView pod, JsonView constraint) {
  Selector selector = read_selector(constraint["labelSelector"])
                          .value_or(Selector{{.test = Requirement::Operator::kExists}});
  for (const JsonView key : constraint["matchLabelKeys"].items()) {
    if (const JsonView value = pod["metadata"]["labels"][key.text()])
      selector.push_back({key.string(), Requirement::Operator::kIn, {value.string()}});
  }
  return {{std::move(selector),
           {pod["metadata"]["namespace"].string()},
           constraint["topologyKey"].string()},
          static_cast<int>(constraint["maxSkew"].integer().value_or(1)),
          static_cast<int>(constraint["minDomains"].integer().value_or(1)),
          constraint["nodeAffinityPolicy"].text() != "Ignore",
          constraint["nodeTaintsPolicy"].text() == "Honor"};
}

// Those that kube-scheduler has a filter for.
bool is_claim(JsonView volume) {
  constexpr std::array kKinds{"persistentVolumeClaim",
                              "ephemeral",
                              "awsElasticBlockStore",
                              "gcePersistentDisk",
                              "azureDisk",
                              "cinder",
                              "iscsi",
                              "rbd",
                              "portworxVolume",
                              "vsphereVolume"};
  return std::ranges::any_of(kKinds,
                             [&](const char* kind) { return static_cast<bool>(volume[kind]); });
}

}  // namespace

std::optional<Selector> read_selector(JsonView selector) {
  if (!selector) return std::nullopt;
  Selector read = read_equalities(selector["matchLabels"]);
  read_expressions(selector["matchExpressions"], read);
  return read;
}

std::vector<HostPort> read_host_ports(JsonView pod) {
  std::vector<HostPort> ports;
  const JsonView spec = pod["spec"];
  // The API server has filled this in for a stored pod, but not for a manifest.
  const bool on_host = spec["hostNetwork"].boolean() == true;
  const auto read = [&](JsonView container) {
    for (const JsonView port : container["ports"].items()) {
      const auto number = port[on_host ? "containerPort" : "hostPort"].integer().value_or(0);
      if (number == 0) continue;
      ports.push_back({static_cast<int>(number),
                       port["protocol"] ? port["protocol"].string() : "TCP",
                       port["hostIP"].text() == "0.0.0.0" ? "" : port["hostIP"].string()});
    }
  };
  for (const JsonView container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") read(container);
  }
  for (const JsonView container : spec["containers"].items()) read(container);
  return ports;
}

std::vector<PodTerm> read_anti_affinity(JsonView pod) {
  return read_terms(pod, "podAntiAffinity");
}

Constraints read_constraints(JsonView pod) {
  const JsonView spec = pod["spec"];
  Constraints read{.node_selector = read_equalities(spec["nodeSelector"]),
                   .ports = read_host_ports(pod),
                   .affinity = read_terms(pod, "podAffinity"),
                   .anti_affinity = read_anti_affinity(pod),
                   .has_claims = !spec["resourceClaims"].items().empty() ||
                                 std::ranges::any_of(spec["volumes"].items(), is_claim)};
  for (const JsonView volume : spec["volumes"].items()) {
    const std::string name = volume["persistentVolumeClaim"]["claimName"].string();
    if (!name.empty() && std::ranges::count(read.volume_claims, name) == 0)
      read.volume_claims.push_back(name);
  }
  if (const JsonView required = spec["affinity"]["nodeAffinity"][kRequired]) {
    read.node_affinity.emplace();
    for (const JsonView each : required["nodeSelectorTerms"].items()) {
      NodeTerm& term = read.node_affinity->emplace_back();
      read_expressions(each["matchExpressions"], term.labels);
      read_expressions(each["matchFields"], term.name);  // the one field is metadata.name
    }
  }
  for (const JsonView each : spec["tolerations"].items()) {
    const bool any = each["operator"].text() == "Exists";
    read.tolerations.push_back({each["key"].string(),
                                any ? std::nullopt : std::optional(each["value"].string()),
                                each["effect"].string()});
  }
  for (const JsonView each : spec["topologySpreadConstraints"].items()) {
    if (each["whenUnsatisfiable"].text() != "ScheduleAnyway")
      read.spreads.push_back(read_spread(pod, each));
  }
  return read;
}

bool has_preferences(JsonView pod) {
  const auto prefers = [](const auto& kind) {
    return !kind.second["preferredDuringSchedulingIgnoredDuringExecution"].items().empty();
  };
  const auto soft = [](JsonView constraint) {
    return constraint["whenUnsatisfiable"].text() == "ScheduleAnyway";
  };
  return std::ranges::any_of(pod["spec"]["affinity"].members(), prefers) ||
         std::ranges::any_of(pod["spec"]["topologySpreadConstraints"].items(), soft);
}

}  // namespace cellshare

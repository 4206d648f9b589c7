#pragma once

// The short forms of nodes and pods in the scenarios, as Kubernetes objects. README.md lists them.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "scheduler/kubernetes/claim_reader.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/node_reader.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/sim/api_server.hpp"

namespace cellshare::testing {

using Json = nlohmann::ordered_json;

inline std::string text_of(const Json& scalar) {
  return scalar.is_string() ? scalar.get<std::string>() : scalar.dump();
}

inline Json texts_of(const Json& map) {
  Json texts = Json::object();
  for (const auto& [key, value] : map.items()) texts[key] = text_of(value);
  return texts;
}

// One value counts as a list of it.
inline Json list_of(const Json& value) {
  return value.is_array() ? value : Json::array({value});
}

// Removes the key, so that what is left over can be found.
inline Json take(Json& map, const char* key, const Json& otherwise = nullptr) {
  Json value = map.value(key, otherwise);
  map.erase(key);
  return value;
}

inline NodeSpec node_from(const std::string& name, Json form, const Config& config) {
  if (!form.is_object()) form = {{"gpus", form}};
  Json ids = take(form, "gpus", 0);
  if (ids.is_number()) {
    std::vector<int> numbers(ids.get<int>());
    std::iota(numbers.begin(), numbers.end(), 0);
    ids = numbers;
  }
  const Json model = take(form, "model", "T4");
  const Json unhealthy = take(form, "unhealthy", Json::array());
  const Json mig = take(form, "mig", Json::array());
  const bool uuids = take(form, "uuids", true);
  const Json instances = take(form, "instances", Json::object());
  Json resources = take(form, "resources", Json::object());
  Json inventory{{"version", 1}};
  const auto offer = [&, offers = take(form, "offers", false)](const std::string& resource) {
    if (offers != true) return;
    if (!resources.contains(resource)) inventory["offers"].push_back(resource);
    resources[resource] = resources.value(resource, 0) + 1;
    resources["sharedgpu/slot"] = 440;
  };
  Json gpus = Json::array();
  for (const Json& id : ids) {
    gpus.push_back({{"index", gpus.size()},
                    {"uuid", uuids ? fmt::format("{}/{}", name, text_of(id)) : ""},
                    {"model", model.is_array() ? model.at(gpus.size()) : model},
                    {"mig", std::ranges::count(mig, id) > 0},
                    {"memoryBytes", 16 * kGiB},
                    {"healthy", std::ranges::count(unhealthy, id) == 0}});
    if (!instances.contains(text_of(id))) offer("nvidia.com/gpu");
    // "2g.4gb" has 4Gi.
    for (Json& card = gpus.back();
         const std::string profile : instances.value(text_of(id), Json::array())) {
      const std::string uuid =
          fmt::format("{}/{}.{}", name, text_of(id), card["migInstances"].size());
      card["mig"] = true;
      card["migInstances"].push_back(uuid);
      card["migDetails"][uuid] = {{"profile", profile},
                                  {"memoryBytes", std::stoi(profile.substr(3)) * kGiB}};
      offer("nvidia.com/mig-" + profile);
    }
  }
  inventory["gpus"] = gpus;
  const Json unbooked = take(form, "unbooked", Json::object());
  for (const auto& [uid, held] : unbooked.items()) {
    Json entry{{"podUid", uid}, {"gpus", Json::array()}};
    for (const Json& index : held) entry["gpus"].push_back(gpus.at(index.get<int>()));
    inventory["unbooked"].push_back(entry);
  }
  Json node{
      {"metadata", {{"name", name}, {"labels", texts_of(take(form, "labels", Json::object()))}}}};
  node["metadata"]["labels"]["kubernetes.io/hostname"] = name;
  if (!gpus.empty()) node["metadata"]["annotations"]["sharedgpu/gpus"] = inventory.dump();
  node["spec"] = {{"unschedulable", take(form, "cordoned", false)},
                  {"taints", take(form, "taints")}};
  node["status"]["allocatable"] = {
      {"cpu", text_of(take(form, "cpu", 64))}, {"memory", "256Gi"}, {"pods", "110"}};
  node["status"]["allocatable"].update(texts_of(resources));
  if (!form.empty()) reject("the node {} has unknown fields: {}", name, form.dump());
  return read_node(JsonParser().parse(node.dump()), config);
}

inline event::GroupChanged group_from(Json object) {
  object["metadata"].update(
      {{"name", object["name"]}, {"uid", object["name"]}, {"namespace", "default"}});
  JsonParser parser;
  const JsonView stored = parser.parse(object.dump());
  const GroupType* type = group_type_of(stored);
  if (type == nullptr) reject("{} gives no gang its size", object.dump());
  return type->read(stored);
}

inline Json spec_from(Json& form, const Json& own_labels) {
  Json requests = texts_of(take(form, "resources", Json::object()));
  if (const Json count = take(form, "vendor"); !count.is_null())
    requests["nvidia.com/gpu"] = text_of(count);
  requests["cpu"] = text_of(take(form, "cpu", 0));
  Json spec{{"priority", take(form, "class", 0)},
            {"nodeSelector", texts_of(take(form, "selector", Json::object()))},
            {"containers",
             {{{"name", "main"}, {"resources", {{"requests", requests}, {"limits", requests}}}},
              {{"name", "other"}}}},
            {"initContainers", {{{"name", "init"}}}}};
  if (const Json node = take(form, "on"); !node.is_null())
    spec["nodeSelector"]["kubernetes.io/hostname"] = node;
  if (const Json port = take(form, "port"); !port.is_null())
    spec["containers"][0]["ports"] = {{{"hostPort", port}}};
  const auto term = [&](const Json& key) {
    return Json{{"labelSelector", {{"matchLabels", own_labels}}},
                {"topologyKey", key == "host" ? "kubernetes.io/hostname" : key}};
  };
  for (const auto& [field, kind] :
       {std::pair("apart", "podAntiAffinity"), std::pair("together", "podAffinity")}) {
    if (const Json key = take(form, field); !key.is_null())
      spec["affinity"][kind]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(term(key));
  }
  if (const Json key = take(form, "spread"); !key.is_null())
    spec["topologySpreadConstraints"].push_back(term(key));
  if (form.contains("claim"))
    spec["volumes"] = {{{"persistentVolumeClaim", {{"claimName", "data"}}}}};
  spec.merge_patch(take(form, "spec", Json::object()));
  return spec;
}

inline sim::SimPod pod_from(const std::string& name, const std::string& uid, Json form) {
  const Json app{{"app", take(form, "app", form["name"])}};
  form.erase("name");
  Json pod{
      {"metadata",
       {{"name", name}, {"uid", uid}, {"namespace", take(form, "ns", "default")}, {"labels", app}}},
      {"spec", spec_from(form, app)}};
  pod["metadata"]["labels"].update(texts_of(take(form, "labels", Json::object())));
  pod["metadata"]["annotations"] = texts_of(take(form, "annotations", Json::object()));
  if (const Json owner = take(form, "controller"); !owner.is_null()) {
    Json reference = owner.is_object()
                         ? owner
                         : Json{{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"name", owner}};
    reference.update({{"uid", reference["name"]}, {"controller", true}});
    pod["metadata"]["ownerReferences"] = Json::array({reference});
  }
  const Json claim = take(form, "claim");
  const std::string node = take(form, "bound_to", "");
  sim::SimPod made{.ours = take(form, "ours", node.empty()),
                   .claim_missing = claim == "missing",
                   .volume_nodes = claim.is_array() ? claim.get<std::set<std::string>>()
                                                    : std::set<std::string>{},
                   .guarded = take(form, "guarded", false),
                   .grace = std::chrono::seconds(take(form, "grace", 0).get<int>()),
                   .stuck = take(form, "stuck", false),
                   .node = node};
  for (const auto& [key, value] : form.items())
    pod["metadata"]["annotations"]["sharedgpu/" + key] = text_of(value);
  made.pod = read_valid_pod(JsonParser().parse(pod.dump()));
  return made;
}

}  // namespace cellshare::testing

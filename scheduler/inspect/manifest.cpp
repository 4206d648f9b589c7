#include "scheduler/inspect/manifest.hpp"

#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "base/yaml_documents.hpp"
#include "scheduler/kubernetes/dialects/gangs.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {
namespace {

using Tree = nlohmann::ordered_json;

constexpr const char* kDryRunUid = "dry-run";

// Aliases can make a small file endless.
class YamlConverter {
 public:
  Tree convert(const YAML::Node& node, int depth = 0) {
    if (depth >= JsonParser::kDeepest || ++values_ > kMostValues) {
      reject(
          "line {}: this goes past the limit of {} levels or {} values; look for an alias that "
          "repeats itself",
          node.Mark().line + 1, JsonParser::kDeepest, kMostValues);
    }
    if (node.IsScalar()) return scalar(node);
    if (node.IsSequence()) {
      Tree items = Tree::array();
      for (const YAML::Node& item : node) items.push_back(convert(item, depth + 1));
      return items;
    }
    if (!node.IsMap()) return nullptr;
    Tree members = Tree::object();
    std::set<std::string> seen;
    for (const auto& member : node) {
      if (!seen.insert(member.first.Scalar()).second)
        reject("line {}: {} is given twice; join them", member.first.Mark().line + 1,
               quote(member.first.Scalar()));
      Tree value = convert(member.second, depth + 1);
      if (member.first.Scalar() != "<<") {
        if (!value.is_null()) members[member.first.Scalar()] = std::move(value);
        continue;
      }
      for (const Tree& merged : value.is_array() ? value : Tree::array({value})) {
        for (const auto& [key, each] : merged.items()) members.emplace(key, Tree(each));
      }
    }
    return members;
  }

 private:
  static constexpr int kMostValues = 1'000'000;

  static Tree scalar(const YAML::Node& node) {
    const std::string& text = node.Scalar();
    if (node.Tag() != "?") return text;  // it was quoted
    if (lower(text) == "true" || lower(text) == "false") return lower(text) == "true";
    if (const auto number = parse_integer(text)) return *number;
    if (const auto number = parse_real(text); number && std::isfinite(*number)) return *number;
    return text;
  }

  int values_ = 0;
};

std::vector<Tree> load_documents(std::string_view text) {
  try {
    YamlConverter converter;
    std::vector<Tree> documents;
    for (const YAML::Node& each : yaml_documents(std::string(text)))
      documents.push_back(converter.convert(each));
    return documents;
  } catch (const YAML::Exception& error) {
    reject("line {}: not valid YAML: {}; check the brackets, quotes and indentation up to here",
           error.mark.line + 1, error.msg);
  }
}

std::string as_text(const Tree& tree, int indent = -1) {
  return tree.dump(indent, ' ', false, Tree::error_handler_t::replace);
}

// As the API server does: quantities become text, and a limit alone is the request too.
void default_resources(Tree& resources) {
  for (const char* list : {"limits", "requests"}) {
    if (!resources.contains(list)) continue;
    for (const auto& [name, amount] : resources[list].items()) {
      if (amount.is_number()) amount = amount.dump();
      if (!amount.is_string() || !parse_quantity(amount.get<std::string>()))
        reject("resources.{}.{} is {}; write a quantity such as 2 or 4Gi", list, name,
               as_text(amount));
    }
  }
  const Tree limits = resources.value("limits", Tree::object());
  for (const auto& [name, amount] : limits.items())
    resources["requests"].emplace(name, Tree(amount));
}

void require_text(const Tree& map, const char* place) {
  if (!map.is_null() && !map.is_object())
    reject("{} is not a map; write KEY: VALUE under it", place);
  for (const auto& [key, value] : map.items()) {
    if (!value.is_string())
      reject("{}: {} is {}, and Kubernetes takes only text; quote it", place, key, as_text(value));
  }
}

void require_label_values(const Tree& labels) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  for (const auto& [key, value] : labels.items()) {
    if (std::ranges::all_of(value.get<std::string>(), allowed)) continue;
    reject(
        "the label {} is {}, which Kubernetes refuses; write dashes for spaces, or make it an "
        "annotation",
        key, as_text(value));
  }
}

std::set<std::string> our_keys_of(const Tree& object) {
  std::set<std::string> found;
  for (const char* kind : {"labels", "annotations"}) {
    const Tree map = object.value("metadata", Tree::object()).value(kind, Tree::object());
    for (const auto& [key, value] : map.items()) {
      if (key.starts_with(keys::kPrefix)) found.insert(key);
    }
  }
  return found;
}

// What the workload's controller adds to its first pod.
void mark_as_controlled(Tree& metadata, const Tree& owner) {
  const std::string kind = owner.value("kind", "Pod");
  if (kind == "LeaderWorkerSet") {
    metadata["labels"][std::string(lws::kName)] = metadata["name"];
    metadata["labels"][std::string(lws::kGroupIndex)] = "0";
    metadata["labels"][std::string(lws::kWorkerIndex)] = "0";
    metadata["annotations"][std::string(lws::kSize)] =
        owner.value(Tree::json_pointer("/spec/leaderWorkerTemplate/size"), Tree(1)).dump();
  } else if (kind != "Pod") {
    metadata["ownerReferences"] = {{{"apiVersion", owner.value("apiVersion", "")},
                                    {"kind", kind == "CronJob" ? "Job" : kind},
                                    {"name", metadata["name"]},
                                    {"uid", kDryRunUid},
                                    {"controller", true}}};
  }
}

Tree stored_metadata(const Tree& object, const std::string& ns) {
  const Tree given = object.value("metadata", Tree::object());
  return {{"name", given.value("name", given.value("generateName", "pod"))},
          {"namespace", given.value("namespace", ns)},
          {"uid", kDryRunUid}};
}

Tree as_stored(Tree pod, const Tree& owner, const std::string& ns) {
  for (const std::string& key : our_keys_of(owner)) {
    if (our_keys_of(pod).contains(key)) continue;
    reject("{} is on the {} itself; move it to the metadata of its pod template", key,
           owner.value("kind", "workload"));
  }
  pod["metadata"].update(stored_metadata(owner, ns));
  pod["metadata"].erase("creationTimestamp");
  pod.erase("status");
  require_text(pod["metadata"].value("labels", Tree()), "labels");
  require_label_values(pod["metadata"].value("labels", Tree::object()));
  require_text(pod["metadata"].value("annotations", Tree()), "annotations");
  require_text(pod["spec"].value("nodeSelector", Tree()), "nodeSelector");
  mark_as_controlled(pod["metadata"], owner);
  pod["spec"].emplace("schedulerName", "default-scheduler");
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod["spec"].contains(list)) continue;
    for (Tree& container : pod["spec"][list]) {
      if (container.contains("resources")) default_resources(container["resources"]);
    }
  }
  return pod;
}

// A CronJob's pods are those of the Jobs that it makes.
Tree as_controller(Tree object, const std::string& ns) {
  if (object["kind"] == "CronJob") {
    object["kind"] = "Job";
    object["spec"] = object.value(Tree::json_pointer("/spec/jobTemplate/spec"), Tree::object());
  }
  const Tree metadata = stored_metadata(object, ns);
  object["metadata"].update(metadata);
  return object;
}

class Collector {
 public:
  Collector(const std::string& ns, const std::optional<AdmissionSettings>& admission)
      : ns_(ns), admission_(admission) {}

  // Pods and templates, wherever a workload of any kind keeps them.
  void collect(const Tree& tree, const Tree& owner) {
    if (!tree.is_structured()) return;
    // A template may say `kind: Pod`, too.
    const bool is_object = tree.contains("kind") && (&tree == &owner || !owner.contains("spec"));
    const Tree& named = is_object ? tree : owner;
    if (tree.contains("spec") && tree["spec"].contains("containers")) return add_pod(tree, named);
    if (is_object) add_group(tree);
    for (const Tree& child : tree) collect(child, named);
  }

  Manifest take() { return std::move(found_); }

 private:
  void add_group(const Tree& object) {
    const Document stored(as_text(as_controller(object, ns_)));
    if (const GroupType* type = group_type_of(stored.root()))
      found_.groups.push_back(type->read(stored.root()));
  }

  void add_pod(const Tree& given, const Tree& owner) {
    Tree pod = as_stored(given, owner, ns_);
    const Document plain(as_text(pod));
    // A dialect's pod may be valid only once it is translated.
    if (!admission_ || admission_->dialects.empty()) read_valid_pod(plain.root());
    if (admission_) pod = pod.patch(Tree::parse(prepare_gpu_pod(plain.root(), *admission_)));
    found_.pods.emplace_back(as_text(pod));
  }

  const std::string& ns_;
  const std::optional<AdmissionSettings>& admission_;
  Manifest found_;
};

}  // namespace

Manifest read_manifest(std::string_view text, const std::string& ns,
                       const std::optional<AdmissionSettings>& admission) {
  Collector collector(ns, admission);
  try {
    for (const Tree& document : load_documents(text)) collector.collect(document, document);
  } catch (const Tree::exception& error) {
    reject("a pod's field has the wrong type ({}); check it with `kubectl apply --dry-run=server`",
           error.what());
  }
  Manifest manifest = collector.take();
  if (manifest.pods.empty())
    reject("it has no pod; give a Pod, or a workload such as a Deployment, with spec.containers");
  return manifest;
}

std::string yaml_as_json(std::string_view text) {
  return as_text(load_documents(text).at(0), 2);
}

}  // namespace cellshare

#include "scheduler/inspect/manifest.hpp"

#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/yaml_documents.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {
namespace {

using Tree = nlohmann::ordered_json;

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

Tree as_stored(Tree pod, const Tree& owner, const std::string& ns) {
  for (const std::string& key : our_keys_of(owner)) {
    if (our_keys_of(pod).contains(key)) continue;
    reject("{} is on the {} itself; move it to the metadata of its pod template", key,
           owner.value("kind", "workload"));
  }
  const Tree metadata = owner.value("metadata", Tree::object());
  pod["metadata"]["name"] = metadata.value("name", metadata.value("generateName", "pod"));
  pod["metadata"]["namespace"] = metadata.value("namespace", ns);
  pod["metadata"]["uid"] = "dry-run";
  pod["metadata"].erase("creationTimestamp");
  pod.erase("status");
  require_text(pod["metadata"].value("labels", Tree()), "labels");
  require_label_values(pod["metadata"].value("labels", Tree::object()));
  require_text(pod["metadata"].value("annotations", Tree()), "annotations");
  require_text(pod["spec"].value("nodeSelector", Tree()), "nodeSelector");
  pod["spec"].emplace("schedulerName", "default-scheduler");
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod["spec"].contains(list)) continue;
    for (Tree& container : pod["spec"][list]) {
      if (container.contains("resources")) default_resources(container["resources"]);
    }
  }
  return pod;
}

// Pods and templates, wherever a workload of any kind keeps them.
void collect_pods(const Tree& tree, const Tree& owner, const std::string& ns,
                  std::vector<Tree>& pods) {
  if (!tree.is_structured()) return;
  const Tree& named = tree.contains("kind") ? tree : owner;
  if (tree.contains("spec") && tree["spec"].contains("containers"))
    return pods.push_back(as_stored(tree, named, ns));
  for (const Tree& child : tree) collect_pods(child, named, ns, pods);
}

}  // namespace

std::vector<Document> read_manifest(std::string_view text, const std::string& ns,
                                    const std::optional<AdmissionSettings>& admission) {
  std::vector<Document> stored;
  try {
    std::vector<Tree> pods;
    for (const Tree& document : load_documents(text)) collect_pods(document, document, ns, pods);
    for (Tree& pod : pods) {
      const Document plain(as_text(pod));
      read_valid_pod(plain.root());
      if (admission) pod = pod.patch(Tree::parse(prepare_gpu_pod(plain.root(), *admission)));
      stored.emplace_back(as_text(pod));
    }
  } catch (const Tree::exception& error) {
    reject("a pod's field has the wrong type ({}); check it with `kubectl apply --dry-run=server`",
           error.what());
  }
  if (stored.empty())
    reject("it has no pod; give a Pod, or a workload such as a Deployment, with spec.containers");
  return stored;
}

std::string yaml_as_json(std::string_view text) {
  return as_text(load_documents(text).at(0), 2);
}

}  // namespace cellshare

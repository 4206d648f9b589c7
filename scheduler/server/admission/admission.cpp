#include "scheduler/server/admission/admission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "platform/http/client.hpp"
#include "scheduler/kubernetes/dialects/kubeshare.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"

namespace cellshare {
namespace {

using Json = nlohmann::json;

constexpr const char* kVisibleDevices = "NVIDIA_VISIBLE_DEVICES";
constexpr const char* kDefaultScheduler = "default-scheduler";
constexpr const char* kSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict";

Json from_annotation(std::string_view variable, std::string_view key) {
  const std::string path = fmt::format("metadata.annotations['{}']", key);
  return {{"name", variable},
          {"valueFrom", {{"fieldRef", {{"apiVersion", "v1"}, {"fieldPath", path}}}}}};
}

Json no_devices() {
  return Json::array({{{"name", kVisibleDevices}, {"value", "void"}}});
}

// Ours replace any of the same name, and come first so that the others can refer to them.
void set_variables(Json& container, Json ours) {
  const Json replaced = ours;
  for (const Json& variable : container.value("env", Json::array())) {
    const auto same_name = [&](const Json& each) {
      return each["name"] == variable.value("name", "");
    };
    if (std::ranges::none_of(replaced, same_name)) ours.push_back(variable);
  }
  container["env"] = std::move(ours);
}

void ask_for_slot(Json& container) {
  for (const char* list : {"limits", "requests"})
    container["resources"][list][std::string(keys::kSlot)] = "1";
}

// Init containers first.
std::vector<Json*> containers_of(Json& spec) {
  std::vector<Json*> containers;
  for (const char* list : {"initContainers", "containers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : spec[list]) containers.push_back(&container);
  }
  return containers;
}

std::vector<std::string> gpu_container_names(JsonView pod, const std::vector<Json*>& containers) {
  std::vector<std::string> all;
  all.reserve(containers.size());
  for (const Json* container : containers) all.push_back(container->value("name", ""));
  JsonView stated = pod["metadata"]["annotations"][keys::kContainers];
  const JsonView label = pod["metadata"]["labels"][keys::kContainers];
  if (stated && label && trim(stated.text()) != label.text()) {
    reject("{} is {} as a label and {} as an annotation; remove one", keys::kContainers,
           quote(label.text()), quote(stated.text()));
  }
  if (!stated) stated = label;
  if (!stated) return all;
  std::vector<std::string> named;
  for (const auto name : tokens(stated.text(), ", ")) named.emplace_back(name);
  const auto exists = [&](const std::string& name) { return std::ranges::count(all, name) > 0; };
  if (named.empty() || !std::ranges::all_of(named, exists)) {
    reject("{} is {}; name one or more of the pod's containers: {}", keys::kContainers,
           quote(stated.text()), fmt::join(all, ", "));
  }
  return named;
}

void give_gpus(JsonView pod, const Request& request, Json& spec, bool slot) {
  const auto containers = containers_of(spec);
  const bool each_its_own = !request.demands.front().container.empty();
  std::vector<std::string> named =
      each_its_own ? std::vector<std::string>{} : gpu_container_names(pod, containers);
  for (const Demand& demand : request.demands) {
    if (each_its_own) named.push_back(demand.container);
  }
  const auto init_count = pod["spec"]["initContainers"].items().size();
  bool lasting_slot = false;
  for (std::size_t position = 0; position < containers.size(); ++position) {
    Json& container = *containers[position];
    const std::string name = container.value("name", "");
    if (std::ranges::count(named, name) == 0) {
      set_variables(container, no_devices());
      continue;
    }
    const auto from = [&](const char* variable, std::string_view key) {
      return from_annotation(variable, keys::of_container(key, each_its_own ? name : ""));
    };
    set_variables(container,
                  {from(kVisibleDevices, keys::kUuid), from("CELLSHARE_GPUS", keys::kUuid),
                   from("CELLSHARE_GPU_SHARE", keys::kBookedShare),
                   from("CELLSHARE_GPU_LIMIT", keys::kBookedLimit),
                   from("CELLSHARE_GPU_MEMORY", keys::kBookedMemory)});
    if (slot) ask_for_slot(container);
    lasting_slot = position >= init_count || container.value("restartPolicy", "") == "Always";
  }
  // kubelet doesn't list an ordinary init container's devices, but passes its slot on to this one.
  if (slot && !lasting_slot && containers.size() > init_count)
    ask_for_slot(*containers[init_count]);
}

void tolerate(Json& spec, const Toleration& wanted) {
  Json entry{{"key", wanted.key}, {"operator", wanted.value ? "Equal" : "Exists"}};
  if (wanted.value) entry["value"] = *wanted.value;
  if (!wanted.effect.empty()) entry["effect"] = wanted.effect;
  Json& tolerations = spec["tolerations"];
  if (std::ranges::count(tolerations, entry) == 0) tolerations.push_back(std::move(entry));
}

void strip_results(JsonView pod, Json& metadata) {
  if (!metadata.contains("annotations")) return;
  Json& annotations = metadata["annotations"];
  for (const auto key : kubeshare::overwritten_keys(pod)) annotations.erase(std::string(key));
  for (const auto& [key, value] : pod["metadata"]["annotations"].members()) {
    if (keys::is_result(key)) annotations.erase(std::string(key));
  }
}

void set_dialects_variables(Json& container, const Asked& asked) {
  for (const auto& [name, value] : asked.variables) {
    set_variables(container, Json::array({value ? Json{{"name", name}, {"value", *value}}
                                                : from_annotation(name, name)}));
  }
}

void rewrite(JsonView pod, const Translation& translation, Json& after) {
  for (const auto& [key, value] : keys_for(pod, translation))
    after["metadata"]["annotations"][key] = value;
  for (const auto& [key, value] : translation.annotations)
    after["metadata"]["annotations"][key] = value;
  for (Json* container : containers_of(after["spec"])) {
    for (const Asked& each : translation.demands) {
      if (each.container == container->value("name", "")) set_dialects_variables(*container, each);
    }
    for (const char* list : {"limits", "requests"}) {
      if (!container->contains("resources") || !(*container)["resources"].contains(list)) continue;
      for (const std::string& name : translation.resources)
        (*container)["resources"][list].erase(name);
    }
  }
}

// A pod that was copied from a running one has its allocation too, and means nothing by either.
bool names_a_gpu(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  return metadata["labels"][keys::kUuid] ||
         (metadata["annotations"][keys::kUuid] && !metadata["annotations"][keys::kAllocation]);
}

bool has_our_keys(JsonView pod) {
  const auto is_ours = [](const auto& each) { return each.first.starts_with(keys::kPrefix); };
  return std::ranges::any_of(pod["metadata"]["labels"].members(), is_ours) ||
         std::ranges::any_of(pod["metadata"]["annotations"].members(), is_ours);
}

void name_scheduler(Json& spec, const std::string& ours, std::vector<std::string>& warnings) {
  const std::string named = spec.value("schedulerName", ours);
  if (named != ours && named != kDefaultScheduler)
    warnings.push_back(fmt::format("schedulerName {} is replaced by {}", quote(named), ours));
  spec["schedulerName"] = ours;
}

// Drivers, exporters and plugins need to see every GPU, and these are how they run.
bool is_daemon(JsonView pod) {
  return std::ranges::any_of(pod["metadata"]["ownerReferences"].items(),
                             [](JsonView owner) { return owner["kind"].text() == "DaemonSet"; });
}

// Its own setting would override the plugin's, and could name GPUs that others share.
void drop_chosen_gpus(Json& container, std::vector<std::string>& warnings) {
  JsonParser parser;
  const JsonView read = parser.parse(container.dump());
  if (!gpu_resources(read["resources"]["limits"]).any() || !container.contains("env") ||
      read["securityContext"]["privileged"].boolean() == true)
    return;
  const auto chooses = [](const Json& each) { return each.value("name", "") == kVisibleDevices; };
  if (std::erase_if(container["env"].get_ref<Json::array_t&>(), chooses) == 0) return;
  warnings.push_back(fmt::format("{} is removed from the container {}, which sees its own GPUs",
                                 kVisibleDevices, read["name"].text()));
}

// It runs without any of this too, so one that has chosen its node or its scheduler keeps that.
void prepare_vendor_pod(JsonView pod, const AdmissionSettings& settings, bool queue_is_long,
                        Json& spec, std::vector<std::string>& warnings) {
  for (Json* container : containers_of(spec)) drop_chosen_gpus(*container, warnings);
  if (!node_of(pod).empty()) return;
  if (spec.value("schedulerName", kDefaultScheduler) == kDefaultScheduler)
    spec["schedulerName"] = settings.scheduler_name;
  if (queue_is_long && !has_our_gate(pod) && spec["schedulerName"] == settings.scheduler_name)
    spec["schedulingGates"].push_back({{"name", keys::kGate}});
}

// By a resource or a claim; or as KAI and KubeShare do it, by a variable that is filled in later.
bool gets_gpus_elsewhere(JsonView container) {
  const auto is_filled_in = [](JsonView variable) {
    return variable["name"].text() == kVisibleDevices && variable["valueFrom"];
  };
  // NVIDIA's plugin can be set to offer its GPUs under any name.
  const auto is_nvidias = [](const auto& limit) {
    return limit.first.starts_with("nvidia.com/") && limit.second.text() != "0";
  };
  const JsonView limits = container["resources"]["limits"];
  return gpu_resources(limits).any() || std::ranges::any_of(limits.members(), is_nvidias) ||
         container["resources"]["claims"] ||
         std::ranges::any_of(container["env"].items(), is_filled_in);
}

http::Route review_route(
    std::function<std::string(JsonView, std::vector<std::string>&)> patch_for) {
  return {"POST", [patch_for = std::move(patch_for)](const std::string& body,
                                                     const http::Responder& respond) {
            JsonParser parser;
            const JsonView request = parser.parse(body)["request"];
            if (request["uid"].text().empty()) reject("the request is not an AdmissionReview");
            Json verdict{{"uid", request["uid"].text()}, {"allowed", true}};
            std::vector<std::string> warnings;
            try {
              const bool new_pod = request["operation"].text() == "CREATE" &&
                                   request["kind"]["kind"].text() == "Pod";
              if (const std::string patch = new_pod ? patch_for(request["object"], warnings) : "[]";
                  patch != "[]") {
                verdict["patchType"] = "JSONPatch";
                verdict["patch"] = http::encode_base64(patch);
              }
              if (!warnings.empty()) verdict["warnings"] = warnings;
            } catch (const InputError& error) {
              verdict["allowed"] = false;
              verdict["status"] = {{"code", 400}, {"message", error.what()}};
            }
            const Json review{{"apiVersion", "admission.k8s.io/v1"},
                              {"kind", "AdmissionReview"},
                              {"response", verdict}};
            respond({.body = review.dump(-1, ' ', false, Json::error_handler_t::replace)});
          }};
}

}  // namespace

Toleration parse_toleration(std::string_view text) {
  const auto colon = text.find(':');
  const std::string_view taint = text.substr(0, colon);
  const auto equals = taint.find('=');
  Toleration parsed{
      .key = std::string(taint.substr(0, equals)),
      .effect = std::string(colon == std::string_view::npos ? "" : text.substr(colon + 1))};
  if (equals < taint.size() - 1) parsed.value = taint.substr(equals + 1);
  constexpr std::array<std::string_view, 4> kEffects{"", "NoSchedule", "PreferNoSchedule",
                                                     "NoExecute"};
  if (parsed.key.empty() || std::ranges::count(kEffects, parsed.effect) == 0) {
    reject("{} is not a taint; write KEY[=VALUE][:EFFECT], as in nvidia.com/gpu:NoSchedule",
           quote(text));
  }
  return parsed;
}

std::string prepare_gpu_pod(JsonView pod, const AdmissionSettings& settings, bool queue_is_long,
                            std::vector<std::string>* warnings) try {
  std::vector<std::string> unheard;
  std::vector<std::string>& told = warnings != nullptr ? *warnings : unheard;
  const Json before = Json::parse(pod.dump());
  Json after = before;
  const Translation translation = translate(pod, settings.dialects);
  told = translation.warnings;
  if (names_a_gpu(pod)) {
    told.push_back(
        fmt::format("{} is ignored, as cellshare chooses the GPU; {} and {} narrow the choice",
                    keys::kUuid, keys::kModel, keys::kAffinity));
  }
  strip_results(pod, after["metadata"]);
  rewrite(pod, translation, after);
  JsonParser parser;
  pod = parser.parse(after.dump());
  const Pod read = read_valid_pod(pod);
  const bool by_keys = read.request.wants_gpus() && !read.request.in_vendor_form();
  // Another scheduler may be running the gang that the vendor's form is part of.
  const bool own_gang =
      !read.gang.name.empty() && (!read.request.in_vendor_form() || has_our_keys(pod));
  if (by_keys || own_gang || translation.takes_over)
    name_scheduler(after["spec"], settings.scheduler_name, told);
  if (read.request.in_vendor_form() && std::ranges::count(settings.dialects, kVendorDialect) > 0)
    prepare_vendor_pod(pod, settings, queue_is_long, after["spec"], told);
  if (!by_keys) return Json::diff(before, after).dump();
  if (!node_of(pod).empty()) {
    reject(
        "a pod with spec.nodeName skips the scheduler, so no GPU would be booked for it; use "
        "nodeSelector with kubernetes.io/hostname instead");
  }

  Json& spec = after["spec"];
  give_gpus(pod, read.request, spec, settings.slot);
  if (queue_is_long && !has_our_gate(pod))
    spec["schedulingGates"].push_back({{"name", keys::kGate}});
  for (const Toleration& toleration : settings.tolerations) tolerate(spec, toleration);
  if (!settings.runtime_class.empty()) spec.emplace("runtimeClassName", settings.runtime_class);
  // Cluster Autoscaler rates a GPU node by nvidia.com/gpu alone, and would drain ours as idle.
  after["metadata"]["annotations"].emplace(kSafeToEvict, "false");
  return Json::diff(before, after).dump();
} catch (const Json::exception& error) {
  reject("the object is not a Pod: {}", error.what());
}

std::string hide_gpus(JsonView pod) try {
  // The other webhook prepares or refuses such a pod.
  if (const Pod read = read_pod(pod);
      (read.request.wants_gpus() && !read.request.in_vendor_form()) || !read.problem.empty() ||
      is_daemon(pod))
    return "[]";
  const Json before = Json::parse(pod.dump());
  Json after = before;
  JsonParser parser;
  for (Json* container : containers_of(after["spec"])) {
    const JsonView read = parser.parse(container->dump());
    if (!gets_gpus_elsewhere(read) && read["securityContext"]["privileged"].boolean() != true)
      set_variables(*container, no_devices());
  }
  return Json::diff(before, after).dump();
} catch (const Json::exception& error) {
  reject("the object is not a Pod: {}", error.what());
}

std::map<std::string, http::Route> admission_routes(AdmissionSettings settings,
                                                    std::function<bool()> queue_is_long) {
  const auto prepare = [settings = std::move(settings), is_long = std::move(queue_is_long)](
                           JsonView pod, auto& warnings) {
    return prepare_gpu_pod(pod, settings, is_long(), &warnings);
  };
  const auto hide = [](JsonView pod, auto& /*warnings*/) { return hide_gpus(pod); };
  return {{"/mutate", review_route(prepare)}, {"/hide", review_route(hide)}};
}

}  // namespace cellshare

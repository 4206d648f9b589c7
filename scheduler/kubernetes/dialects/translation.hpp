#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"

namespace cellshare {

// Its spelling needs no translation, and is read as it stands.
inline constexpr std::string_view kVendorDialect = "vendor";

// One container's demand, as the values of our keys. Those that are empty are left out.
struct Asked {
  std::string container;
  std::string request;
  std::string limit;
  std::string memory;
  std::string count;
  // For its environment. One without a value copies the pod's annotation of that name.
  std::map<std::string_view, std::optional<std::string>> variables;
};

// What a pod means by another system's spellings. Admission rewrites the pod by it, since
// kube-scheduler and kubelet would wait for that system's resources.
struct Translation {
  std::vector<Asked> demands;
  std::set<std::string> resources;  // to remove from its containers
  std::vector<std::string> models;  // as in gpu_model
  std::string policy;
  std::map<std::string, std::string> annotations;  // that system's own, to add
  std::vector<std::string> warnings;
  bool takes_over = false;   // from a scheduler that is gone, even if the pod asks for no GPU
  bool keeps_whole = false;  // leave a plain nvidia.com/gpu to the vendor's dialect
};

// Each adds what the pod says in one dialect, or throws InputError if we cannot honour that.
void translate_aliyun(JsonView pod, Translation& into);
void translate_hami(JsonView pod, Translation& into);
void translate_kai(JsonView pod, Translation& into);
void translate_volcano(JsonView pod, Translation& into);

std::vector<std::string> dialect_names();
// Throws InputError.
Translation translate(JsonView pod, std::span<const std::string> dialects);

// Our annotations for it. Throws InputError if the pod's own keys say otherwise.
std::map<std::string, std::string> keys_for(JsonView pod, const Translation& translation);

// A whole number that a container asks for. The resource is then removed.
std::optional<std::int64_t> take_resource(JsonView container, std::string_view name,
                                          Translation& into);

}  // namespace cellshare

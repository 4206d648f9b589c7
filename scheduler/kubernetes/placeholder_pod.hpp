#pragma once

#include <set>
#include <string>

#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "scheduler/model/placeholder.hpp"

namespace cellshare {

// Not under sharedgpu/, whose keys are requests.
inline constexpr std::string_view kPlaceholderLabel = "cellshare.sharedgpu/placeholder";
// On the agents of the nodes that placeholders must not fit.
inline constexpr std::string_view kPresentLabel = "cellshare.sharedgpu/present";

inline bool is_placeholder(JsonView pod) {
  return static_cast<bool>(pod["metadata"]["labels"][kPlaceholderLabel]);
}

struct PlaceholderSetting {
  std::string scheduler_name;
  std::string owner_name;  // of the pod that it goes with, if any
  std::string owner_uid;
  // Karpenter ignores a pod whose node affinity names hosts, so for it this is empty and the pod
  // shuns the labelled agents. Cluster Autoscaler would find one of those on its template too.
  std::set<std::string> present_hosts;
  bool shuns_agents = false;
};

// Without a name.
OrderedJson placeholder_pod(const Placeholder& placeholder, const PlaceholderSetting& setting);

}  // namespace cellshare

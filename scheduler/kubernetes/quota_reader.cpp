#include "scheduler/kubernetes/quota_reader.hpp"

#include "base/quantity.hpp"

namespace cellshare {

event::QuotaChanged read_resource_quota(JsonView quota) {
  constexpr std::string_view kGpus = "requests.nvidia.com/gpu";
  const JsonView spec = quota["spec"];
  event::QuotaChanged read{quota["metadata"]["namespace"].string() + '/' +
                           quota["metadata"]["name"].string()};
  const auto hard = parse_quantity(spec["hard"][kGpus].text(), kWholeGpu);
  // One with a scope is for only some of the namespace's pods.
  if (!hard || !spec["scopes"].items().empty() ||
      !spec["scopeSelector"]["matchExpressions"].items().empty())
    return read;
  read.share = hard->value;
  return read;
}

}  // namespace cellshare

#include "scheduler/kubernetes/slice_reader.hpp"

#include <fmt/format.h>

namespace cellshare {

std::vector<std::string> slice_paths() {
  std::vector<std::string> paths;
  for (const char* version : {"v1", "v1beta2", "v1beta1", "v1alpha3"})
    paths.push_back(fmt::format("/apis/resource.k8s.io/{}/resourceslices", version));
  return paths;
}

event::SliceChanged read_slice(JsonView slice) {
  const JsonView spec = slice["spec"];
  const std::string_view driver = spec["driver"].text();
  // As gpu.nvidia.com and gpu.amd.com; Intel's GPUs are never ours anyway.
  const bool has_gpus = driver.find("gpu.") != std::string_view::npos &&
                        driver != "gpu.intel.com" && !spec["devices"].items().empty();
  if (!has_gpus) return {slice["metadata"]["name"].string()};
  return {slice["metadata"]["name"].string(), spec["nodeName"].string(), std::string(driver)};
}

}  // namespace cellshare

#include "scheduler/kubernetes/dialects/vgpu.hpp"

#include <fmt/format.h>

#include "annotations/inventory.hpp"
#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

void translate_container(JsonView container, const VgpuNames& names, Translation& into) {
  const auto count = take_resource(container, names.count, into);
  const auto mib = take_resource(container, names.mib, into).value_or(0);
  const auto percent = take_resource(container, names.memory_percent, into).value_or(0);
  const auto cores = take_resource(container, names.cores_percent, into);
  if (count.value_or(mib > 0 || percent > 0 || cores > 0 ? 1 : 0) == 0) return;
  if (mib > 0 && percent > 0) reject("give {} or {}, not both", names.mib, names.memory_percent);
  if (percent > 100 || cores > 100)
    reject("{} is a percentage; write at most 100",
           percent > 100 ? names.memory_percent : names.cores_percent);
  if (mib > kMostGpuBytes / kMiB)
    reject("{} counts in MiB; write a number such as 4096, without a unit", names.mib);

  const bool all_memory = mib == 0 && percent % 100 == 0;
  const std::int64_t time = cores.value_or(all_memory ? 100 : 0);
  Asked& asked = into.demands.emplace_back(Asked{container["name"].string()});
  if (time > 0) asked.request = asked.limit = format_milli(10 * time);
  if (count > 1) asked.count = std::to_string(*count);
  if (mib > 0) {
    asked.memory = fmt::format("{}Mi", mib);
  } else if (time < 100 || !all_memory) {
    asked.memory = fmt::format("{}%", all_memory ? 100 : percent);
  }
}

}  // namespace

void translate_vgpus(JsonView pod, const VgpuNames& names, Translation& into) {
  for (const JsonView container : all_containers(pod)) translate_container(container, names, into);
  if (const JsonView mode = pod["metadata"]["annotations"][names.mode];
      mode && mode.text() != "hami-core") {
    reject("{} is {}, and cellshare shares GPUs only as hami-core does; remove it", names.mode,
           quote(mode.text()));
  }
}

void translate_choice(JsonView notes, Translation& into) {
  for (const auto& [key, sign] :
       {std::pair("nvidia.com/use-gputype", ""), std::pair("nvidia.com/nouse-gputype", "!")}) {
    for (std::string_view type : tokens(notes[key].text(), ",")) {
      // HAMi's full name for a model is "NVIDIA-" and the driver's name.
      constexpr std::string_view kVendor = "nvidia-";
      if (lower(type).starts_with(kVendor)) type.remove_prefix(kVendor.size());
      const std::string pattern = fmt::format("{}*{}*", sign, type);
      if (std::ranges::count(into.models, pattern) == 0) into.models.push_back(pattern);
    }
  }
  for (const char* key : {"nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid",
                          "nvidia.com/use-gpuindexes", "nvidia.com/nouse-gpuindexes",
                          "volcano.sh/vgpu-use-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"}) {
    if (!trim(notes[key].text()).empty()) {
      reject(
          "cellshare cannot honour {}; choose by nvidia.com/use-gputype or a nodeSelector, or keep "
          "a GPU from all pods with excludeGpus",
          key);
    }
  }
  const auto has_several = [](const Asked& each) { return !each.count.empty(); };
  if (lower(notes["nvidia.com/numa-bind"].text()) == "true" &&
      std::ranges::any_of(into.demands, has_several))
    reject(
        "cellshare prefers GPUs of one NUMA node, but cannot promise them; remove "
        "nvidia.com/numa-bind");
}

}  // namespace cellshare

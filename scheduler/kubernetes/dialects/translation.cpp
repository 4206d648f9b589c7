#include "scheduler/kubernetes/dialects/translation.hpp"

#include <fmt/format.h>

#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "scheduler/kubernetes/keys_reader.hpp"

namespace cellshare {
namespace {

// KAI's comes before HAMi's, which would take the whole GPUs of its pods.
constexpr std::array<std::pair<std::string_view, void (*)(JsonView, Translation&)>, 4> kDialects{
    {{"kai", translate_kai},
     {"hami", translate_hami},
     {"aliyun", translate_aliyun},
     {"volcano", translate_volcano}}};

std::map<std::string, std::string> demand_keys(JsonView pod, const std::vector<Asked>& demands) {
  const auto is_it = [&](JsonView each) {
    return each["name"].text() == demands.front().container;
  };
  // The keys for a whole pod work with any agent, and with a container's name of any length.
  const bool as_pod =
      demands.size() == 1 && std::ranges::any_of(pod["spec"]["containers"].items(), is_it);
  std::map<std::string, std::string> written;
  for (const Asked& each : demands) {
    for (const auto& [key, value] :
         {std::pair(keys::kRequest, each.request), std::pair(keys::kLimit, each.limit),
          std::pair(keys::kMemory, each.memory), std::pair(keys::kCount, each.count)}) {
      if (!value.empty()) written[keys::of_container(key, as_pod ? "" : each.container)] = value;
    }
  }
  if (as_pod) written[std::string(keys::kContainers)] = demands.front().container;
  return written;
}

}  // namespace

std::vector<std::string> dialect_names() {
  std::vector<std::string> names{std::string(kVendorDialect)};
  for (const auto& [name, read] : kDialects) names.emplace_back(name);
  return names;
}

Translation translate(JsonView pod, std::span<const std::string> dialects) {
  Translation translation{.keeps_whole = std::ranges::count(dialects, kVendorDialect) > 0};
  for (const auto& [name, read] : kDialects) {
    if (std::ranges::count(dialects, name) > 0) read(pod, translation);
  }
  std::set<std::string_view> askers;
  for (const Asked& each : translation.demands) {
    if (!askers.insert(each.container).second)
      reject("the container {} asks for GPUs in two ways; remove one", each.container);
  }
  return translation;
}

std::map<std::string, std::string> keys_for(JsonView pod, const Translation& translation) {
  auto written = demand_keys(pod, translation.demands);
  std::vector<std::string> models = translation.models;
  // These systems mean NVIDIA's GPUs, and the images are made for them.
  if (!translation.demands.empty() || !models.empty()) models.emplace_back("!AMD*");
  const PodKeys own = PodKeys::of(pod);
  // A launcher may share its workers' annotations.
  const auto is_demand = [](const auto& each) { return keys::is_demand(each.first); };
  if (written.empty() && !pod_gpu_resources(pod).any() &&
      std::ranges::none_of(own.labels, is_demand) &&
      std::ranges::none_of(own.annotations, is_demand))
    return {};
  if (!translation.models.empty() || (!models.empty() && own.name(keys::kModel).empty()))
    written[std::string(keys::kModel)] = fmt::format("{}", fmt::join(models, "|"));
  if (!translation.policy.empty()) written[std::string(keys::kPolicy)] = translation.policy;

  // Equal ones are from an earlier pass, or from the pod that this one was copied from.
  for (const KeyValues* pairs : {&own.labels, &own.annotations}) {
    for (const auto& [key, value] : *pairs) {
      const auto ours = written.find(std::string(key));
      if (ours == written.end() ? !translation.demands.empty() && keys::is_demand(key)
                                : ours->second != value)
        reject("the pod has {} beside another system's way of saying it; remove one", quote(key));
    }
  }
  return written;
}

std::optional<std::int64_t> take_resource(JsonView container, std::string_view name,
                                          Translation& into) {
  JsonView stated = container["resources"]["limits"][name];
  if (!stated) stated = container["resources"]["requests"][name];
  if (!stated) return std::nullopt;
  const auto amount = parse_quantity(stated.text());
  if (!amount || !amount->exact)
    reject("{} is {}; write a whole number", name, quote(stated.text()));
  into.resources.emplace(name);
  return amount->value;
}

}  // namespace cellshare

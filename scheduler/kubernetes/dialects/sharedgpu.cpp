#include "scheduler/kubernetes/dialects/sharedgpu.hpp"

#include <fmt/format.h>

#include <set>

#include "annotations/inventory.hpp"
#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "scheduler/kubernetes/dialects/kubeshare.hpp"
#include "topology/model.hpp"

namespace cellshare::sharedgpu {
namespace {

int parse_share(std::string_view key, std::string_view text) {
  const auto milli = parse_quantity(text, kWholeGpu);
  if (!milli) {
    reject("{} is {}; write a share such as 0.5 or 500m, or a number of GPUs such as 2", key,
           quote(text));
  }
  if (!milli->exact) reject("{} is {}; use at most three decimals, as in 0.125", key, quote(text));
  if (milli->value > std::int64_t{kMostGpusPerNode} * kWholeGpu) {
    reject("{} is {}; ask for at most {} GPUs", key, quote(text), kMostGpusPerNode);
  }
  if (milli->value > kWholeGpu && milli->value % kWholeGpu != 0) {
    reject(
        "{} is {}; above 1 it counts whole GPUs, so write {} or {}, or ask for parts of several "
        "with {}",
        key, quote(text), milli->value / kWholeGpu, milli->value / kWholeGpu + 1, keys::kCount);
  }
  return static_cast<int>(milli->value);
}

int parse_count(std::string_view key, std::string_view text) {
  const auto count = parse_whole_number(trim(text));
  if (!count || *count < 1 || *count > kMostGpusPerNode)
    reject("{} is {}; write a number of GPUs from 1 to {}", key, quote(text), kMostGpusPerNode);
  return static_cast<int>(*count);
}

struct Memory {
  std::int64_t bytes = 0;
  int part = 0;  // of the GPU's, in thousandths

  bool operator==(const Memory&) const = default;
};

Memory parse_memory(std::string_view key, std::string_view text) {
  if (const std::string_view number = trim(text); number.ends_with('%')) {
    const auto part = parse_quantity(number.substr(0, number.size() - 1), 10);
    if (!part || part->value == 0 || part->value > kWholeGpu)
      reject("{} is {}; write a part from 0.1% to 100%", key, quote(text));
    return {.part = static_cast<int>(part->value)};
  }
  const auto bytes = parse_quantity(text);
  // "512m" is half a byte to Kubernetes, and never what was meant.
  if (!bytes || trim(text).ends_with('m') || bytes->value > kMostGpuBytes) {
    reject("{} is {}; write bytes or a quantity such as 4Gi or 512Mi, up to 16Ti", key,
           quote(text));
  }
  // Other systems count in MiB.
  if (bytes->value > 0 && bytes->value < kMiB) {
    reject("{} is {}, which is under 1 MiB; write {}", key, quote(text),
           parse_integer(trim(text)) ? fmt::format("{}Mi", trim(text)) : "a quantity such as 4Gi");
  }
  return {bytes->value};
}

std::vector<std::string> parse_models(std::string_view /*key*/, std::string_view text) {
  std::set<std::string> models;
  for (const auto model : tokens(text, "|")) models.insert(model_key(model));
  return {models.begin(), models.end()};
}

int parse_priority(std::string_view key, std::string_view text) {
  const auto priority = trim(text).empty() ? 0 : parse_integer(trim(text));
  if (!priority || *priority < kubeshare::kLowestPriority || *priority > 100) {
    reject("{} is {}; write 0 for an opportunistic pod, or 1 to 100 for a guaranteed one", key,
           quote(text));
  }
  return std::max(0, static_cast<int>(*priority));
}

Policy parse_pod_policy(std::string_view key, std::string_view text) {
  const auto policy = parse_policy(text);
  if (!policy) reject("{} is {}; write fragmentation, binpack or spread", key, quote(text));
  return *policy;
}

// Of one container, or of the whole pod for an empty name. A limit of zero asks for no GPU.
std::optional<Demand> read_demand(const PodKeys& read, const ContainerName& container) {
  const auto key = [&](std::string_view stem) { return keys::of_container(stem, container.name); };
  const auto stated_request = read(key(keys::kRequest), parse_share);
  const auto stated_limit = read(key(keys::kLimit), parse_share);
  const auto memory = read(key(keys::kMemory), parse_memory);
  const auto count = read(key(keys::kCount), parse_count);
  if (!stated_request && !stated_limit && !memory && !count) return std::nullopt;
  if (count && std::max(stated_request, stated_limit) > kWholeGpu) {
    reject("with {}, {} and {} are for each GPU; write at most 1", key(keys::kCount),
           key(keys::kRequest), key(keys::kLimit));
  }
  const int unstated = stated_limit > kWholeGpu ? *stated_limit
                       : stated_limit || memory ? 0
                                                : kWholeGpu;
  const int request = stated_request.value_or(unstated);
  const int limit = stated_limit.value_or(std::max(request, kWholeGpu));
  if (limit < request || (limit > kWholeGpu && limit != request)) {
    reject("{} is {} and {} is {}; set the limit {}", key(keys::kLimit), format_milli(limit),
           key(keys::kRequest), format_milli(request),
           request >= kWholeGpu ? "equal to the request" : "between the request and 1");
  }
  return Demand{.count = count.value_or(std::max(1, request / kWholeGpu)),
                .share = std::min(request, kWholeGpu),
                .limit = std::min(limit, kWholeGpu),
                .memory_bytes = memory.value_or(Memory{}).bytes,
                .container = std::string(container.name),
                .init = container.init,
                .counted = count.has_value(),
                .memory_part = memory.value_or(Memory{}).part};
}

// The first key that names a container, after checking all that do.
std::string_view check_container_keys(const PodKeys& read,
                                      std::span<const ContainerName> containers) {
  std::string_view first;
  for (const KeyValues* pairs : {&read.labels, &read.annotations}) {
    for (const auto& [key, value] : *pairs) {
      const auto name = keys::container_in(key, keys::kDemand);
      if (!name) continue;
      if (std::ranges::count(containers, *name, &ContainerName::name) == 0) {
        std::vector<std::string_view> names;
        for (const ContainerName& each : containers) names.push_back(each.name);
        reject("{} names no container of the pod; write one of {}", quote(key),
               fmt::join(names, ", "));
      }
      if (name->size() > keys::kLongestContainerName) {
        reject("{} names a container of more than {} characters; shorten its name", quote(key),
               keys::kLongestContainerName);
      }
      if (first.empty()) first = key;
    }
  }
  return first;
}

std::vector<Demand> read_demands(const PodKeys& read, std::span<const ContainerName> containers) {
  const auto whole = read_demand(read, {});
  const std::string_view named = check_container_keys(read, containers);
  if (named.empty()) return whole ? std::vector{*whole} : std::vector<Demand>{};
  if (whole || !read.name(keys::kContainers).empty()) {
    reject(
        "{} is for one container, and the pod also has {}; state each container's demand, or the "
        "pod's",
        named, whole ? "a request of its own" : keys::kContainers);
  }
  std::vector<Demand> demands;
  for (const ContainerName& container : containers) {
    if (auto demand = read_demand(read, container)) demands.push_back(std::move(*demand));
  }
  return demands;
}

void reject_if_unknown(std::string_view key) {
  if (lower(key.substr(0, 6)) != "shared" || std::ranges::count(keys::kAsked, key) > 0 ||
      keys::is_result(key) || keys::container_in(key, keys::kDemand) || kubeshare::is_result(key))
    return;
  const auto dot = std::min(key.find('.', key.find('/')), key.size());
  const std::string_view stem = key.substr(0, dot);
  const auto meant = closest(stem, keys::kAsked);
  const bool takes_name = meant && std::ranges::count(keys::kDemand, *meant) > 0;
  if (meant == stem && !takes_name) reject("{} is for the whole pod; write {}", quote(key), stem);
  // Not for an abbreviation, which can be nearest to the wrong key.
  if (meant && meant != stem && stem.size() + 1 >= meant->size() && stem.back() == meant->back())
    reject("{} is not a known key; write {}{}", quote(key), *meant,
           takes_name ? key.substr(dot) : "");
  if (lower(key).starts_with(keys::kPrefix))
    reject("{} is not a known key; use one of {}", quote(key), fmt::join(keys::kAsked, ", "));
}

}  // namespace

void reject_unknown_keys(const PodKeys& keys) {
  for (const auto& [key, value] : keys.labels) reject_if_unknown(key);
  for (const auto& [key, value] : keys.annotations) reject_if_unknown(key);
}

Sharing read_sharing(const PodKeys& read, std::string_view ns) {
  return {read.scoped(ns, keys::kAffinity), read.scoped(ns, keys::kAntiAffinity),
          read.scoped(ns, keys::kExclusion)};
}

Request read_request(const PodKeys& read, std::string_view ns,
                     std::span<const ContainerName> containers, std::vector<Demand> of_vendor) {
  Request request{.demands = read_demands(read, containers),
                  .models = read(keys::kModel, parse_models).value_or(std::vector<std::string>{}),
                  .priority = read(keys::kPriority, parse_priority).value_or(0),
                  .policy = read(keys::kPolicy, parse_pod_policy),
                  .sharing = read_sharing(read, ns)};
  auto& demands = request.demands;
  if (demands.empty() && of_vendor.empty() && !request.models.empty())
    reject("{} names a model, but the pod asks for no GPU; add {}", keys::kModel, keys::kRequest);
  std::erase_if(demands, [](const Demand& each) { return each.limit == 0; });
  if (demands.empty()) demands = std::move(of_vendor);
  if (demands.empty() && request.sharing.limited())
    reject("the pod says who shares its GPU, but asks for none; add {}", keys::kRequest);
  if (request.sharing.affinity.empty()) return request;
  if (demands.front().share == kWholeGpu)
    reject("{} puts pods on one GPU, and this pod takes whole ones; remove it", keys::kAffinity);
  if (demands.size() > 1 || demands.front().count > 1)
    reject("{} puts pods on one GPU, and this pod may take several; remove it", keys::kAffinity);
  return request;
}

}  // namespace cellshare::sharedgpu

#include "scheduler/model/request.hpp"

namespace cellshare {

std::vector<Demand> vendor_demands(const Resources& asked) {
  std::vector<Demand> demands;
  for (const auto& [name, amount] : asked.others) {
    if (!is_vendor_resource(name)) continue;
    const auto count = static_cast<int>(std::min<std::int64_t>(amount, kMostGpusPerNode + 1));
    demands.push_back({.count = count, .share = kWholeGpu, .resource = name});
  }
  return demands;
}

bool has_vendor_resource(const Resources& asked) {
  return std::ranges::any_of(asked.others,
                             [](const auto& each) { return is_vendor_resource(each.first); });
}

}  // namespace cellshare

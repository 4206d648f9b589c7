#include "scheduler/sim/machine.hpp"

#include <algorithm>

#include "topology/model.hpp"

namespace cellshare::sim {

Machine::Machine(const TraceNode& node)
    : model_(model_key(node.model)),
      gpu_bytes_(node.gpu_bytes),
      free_host_(node.host),
      gpus_(node.gpus, {.bytes = node.gpu_bytes}),
      free_share_(node.gpus * kWholeGpu) {}

bool Machine::has_model_among(const std::vector<std::string>& models) const {
  return models.empty() || std::ranges::binary_search(models, model_);
}

bool Machine::takes(int gpu, const Demand& wanted) const {
  return gpus_[gpu].share >= wanted.share && gpus_[gpu].bytes >= wanted.on(gpu_bytes_).bytes;
}

bool Machine::fits(const Request& request) const {
  const Demand& wanted = demand_of(request);
  if (wanted.count * wanted.share > free_share_ || request.host.lacking_in(free_host_)) {
    return false;
  }
  int missing = wanted.count;
  for (int gpu = 0; gpu < std::ssize(gpus_) && missing > 0; ++gpu) {
    if (takes(gpu, wanted)) --missing;
  }
  return missing == 0 && has_model_among(request.models);
}

std::vector<int> Machine::fullest_gpus(const Demand& wanted) const {
  std::vector<int> chosen;
  for (int gpu = 0; gpu < std::ssize(gpus_); ++gpu) {
    if (takes(gpu, wanted)) chosen.push_back(gpu);
  }
  std::ranges::sort(chosen, {}, [&](int gpu) { return std::pair(gpus_[gpu].share, gpu); });
  chosen.resize(wanted.count);
  return chosen;
}

void Machine::book(const Request& request, std::span<const int> gpus, int sign) {
  const Demand& wanted = demand_of(request);
  free_host_.cpu_milli -= sign * request.host.cpu_milli;
  free_host_.memory_bytes -= sign * request.host.memory_bytes;
  for (const int gpu : gpus) {
    gpus_[gpu].share -= sign * wanted.share;
    gpus_[gpu].bytes -= sign * wanted.on(gpu_bytes_).bytes;
    free_share_ -= sign * wanted.share;
  }
}

}  // namespace cellshare::sim

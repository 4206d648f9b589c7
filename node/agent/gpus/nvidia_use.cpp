#include "node/agent/gpus/nvidia_use.hpp"

#include <algorithm>
#include <map>

namespace cellshare::agent {
namespace {

using ProcessesByPid = std::map<unsigned, ProcessUse>;

// Nothing if the driver can't give the list. It may grow between two calls.
template <typename Item, typename Fill>
std::optional<std::vector<Item>> nvml_list(Fill fill) {
  constexpr std::size_t kMostItems = 1 << 16;
  for (std::size_t room = 128; room <= kMostItems; room *= 2) {
    std::vector<Item> items(room);
    auto count = static_cast<unsigned>(room);
    const nvml::Status status = fill(items.data(), &count);
    if (status == nvml::kInsufficientSize) continue;
    if (status != nvml::kSuccess && status != nvml::kNotFound) break;
    items.resize(status == nvml::kSuccess ? std::min<std::size_t>(count, room) : 0);
    return items;
  }
  return std::nullopt;
}

bool add_process_memory(const nvml::Library::ProcessList& list, nvml::Device device,
                        ProcessesByPid& processes) {
  const auto running = nvml_list<nvml::ProcessInfo>(
      [&](nvml::ProcessInfo* items, unsigned* count) { return list(device, count, items); });
  if (!running) return false;
  bool complete = true;
  for (const nvml::ProcessInfo& process : *running) {
    // A process that both computes and draws is in two lists, with its whole memory in each.
    auto& bytes = processes[process.pid].memory_bytes;
    if (process.used_bytes == nvml::kUnknownBytes) {
      complete = false;
    } else {
      bytes = std::max(bytes.value_or(0), static_cast<std::int64_t>(process.used_bytes));
    }
  }
  return complete;
}

bool add_process_utilization(const nvml::Library& library, nvml::Device device, std::uint64_t since,
                             ProcessesByPid& processes) {
  const auto samples =
      nvml_list<nvml::ProcessSample>([&](nvml::ProcessSample* items, unsigned* count) {
        return library.process_samples(device, items, count, since);
      });
  if (!samples) return false;
  std::map<unsigned, std::pair<double, int>> sums;
  for (const nvml::ProcessSample& sample : *samples) {
    if (sample.pid == 0 || sample.sm > 100) continue;  // an unused or garbled entry
    auto& [percent, count] = sums[sample.pid];
    // Video takes none of the cores' time, but its process must not pass for idle.
    percent += std::max(sample.sm, sample.encoder > 0 || sample.decoder > 0 ? 1U : 0U);
    ++count;
  }
  for (const auto& [pid, sum] : sums) processes[pid].utilization = sum.first / sum.second / 100;
  return true;
}

std::optional<std::int64_t> device_memory_used(const nvml::Library& library, nvml::Device device) {
  if (nvml::MemoryV2 memory{.version = nvml::kMemoryV2};
      library.memory_v2(device, &memory) == nvml::kSuccess) {
    return memory.used;
  }
  if (nvml::Memory memory{}; library.memory(device, &memory) == nvml::kSuccess) return memory.used;
  return std::nullopt;
}

}  // namespace

GpuUse nvidia_use(const nvml::Library& library, nvml::Device device,
                  std::chrono::system_clock::time_point since) {
  GpuUse use{.memory_bytes = device_memory_used(library, device)};
  if (nvml::Utilization rates{};
      library.utilization(device, &rates) == nvml::kSuccess && rates.gpu <= 100) {
    use.utilization = rates.gpu / 100.0;
  }

  ProcessesByPid processes;
  use.memory_by_process = add_process_memory(library.compute_processes, device, processes);
  add_process_memory(library.graphics_processes, device, processes);
  add_process_memory(library.mps_processes, device, processes);
  const auto microseconds =
      std::chrono::duration_cast<std::chrono::microseconds>(since.time_since_epoch());
  use.utilization_by_process =
      add_process_utilization(library, device, microseconds.count(), processes);
  for (auto& [pid, process] : processes) {
    process.pid = static_cast<int>(pid);
    use.processes.push_back(process);
  }
  return use;
}

}  // namespace cellshare::agent

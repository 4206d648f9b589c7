#include "node/agent/gpus/pod_use.hpp"

#include <algorithm>

namespace cellshare::agent {
namespace {

// The card, or the MIG instance of it, that the grant names.
std::optional<GpuDevice> granted_device(const GpuGrant& grant, const GpuDevice& card) {
  if (grant_names(grant, card)) return card;
  const auto instance = std::ranges::find(card.mig_instances, grant.uuid, &MigInstance::uuid);
  if (instance == card.mig_instances.end()) return std::nullopt;
  return card.part(*instance);
}

double part_of(std::int64_t bytes, std::int64_t whole, double if_unknown) {
  return whole > 0 ? static_cast<double>(bytes) / static_cast<double>(whole) : if_unknown;
}

// Work that no pod explains may be any pod's: an MPS server's, or that of a process out of sight.
bool has_unexplained_work(const GpuSample& gpu) {
  constexpr double kRounding = 1e-6;
  double of_pods = 0;
  for (const auto& [name, use] : gpu.containers) of_pods += use.utilization.value_or(0);
  double of_processes = 0;
  for (const ProcessUse& process : gpu.use.processes)
    of_processes += process.utilization.value_or(0);
  return of_processes > of_pods + kRounding || (of_pods == 0 && gpu.use.utilization != 0);
}

template <typename Figure>
void add_figure(std::optional<Figure>& sum, const std::optional<Figure>& more) {
  sum = sum && more ? std::optional(*sum + *more) : std::nullopt;
}

// Of all its containers there; nothing if it has none.
std::optional<ContainerUse> use_on(const NodePod& pod, const GpuSample& gpu) {
  std::optional<ContainerUse> sum;
  for (const auto& [name, use] : gpu.containers) {
    if (name.space != pod.space || name.pod != pod.name) continue;
    if (!sum) sum = ContainerUse{0, 0};
    add_figure(sum->utilization, use.utilization);
    add_figure(sum->memory_bytes, use.memory_bytes);
  }
  return sum;
}

}  // namespace

PodBooking pod_booking(const NodePod& pod, std::span<const GpuSample> gpus) {
  PodBooking booking;
  for (const GpuGrant& grant : pod.allocation->gpus) {
    double booked = grant.share / double{kWholeGpu};
    for (const GpuSample& gpu : gpus) {
      const auto device = granted_device(grant, gpu.device);
      if (!device) continue;
      booked = std::max(booked, part_of(grant.memory_bytes, device->memory_bytes, 0)) *
               part_of(device->memory_bytes, gpu.device.memory_bytes, 1);
      if (booking.model.empty()) booking = {device->model, device->memory_bytes, booking.gpus};
    }
    booking.gpus += booked;
  }
  return booking;
}

std::optional<PodUse> pod_use(const NodePod& pod, std::span<const GpuSample> gpus) {
  PodUse total{.most_bytes = 0};
  std::size_t own_gpus = 0;
  for (const GpuSample& gpu : gpus) {
    const auto use = use_on(pod, gpu);
    if (!use) continue;
    if (!use->utilization || !gpu.device.healthy) return std::nullopt;
    if (*use->utilization == 0 && has_unexplained_work(gpu)) return std::nullopt;
    if (grant_on(pod.allocation->gpus, gpu.device) != nullptr) ++own_gpus;
    const double utilization = std::min(*use->utilization, 1.0);
    total.gpus += utilization;
    total.most_utilization = std::max(total.most_utilization, utilization);
    total.most_bytes = total.most_bytes && use->memory_bytes
                           ? std::max(total.most_bytes, use->memory_bytes)
                           : std::nullopt;
  }
  return own_gpus == pod.allocation->gpus.size() ? std::optional(total) : std::nullopt;
}

}  // namespace cellshare::agent

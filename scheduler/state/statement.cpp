#include "scheduler/state/statement.hpp"

#include <algorithm>

namespace cellshare {
namespace {

GpuGrant grant_on(const Node& node, int position, Booked booked) {
  const GpuDevice& device = node.spec()->gpus[position].device;
  return {device.index, booked.share, booked.bytes, device.uuid};
}

}  // namespace

Allocation allocation_of(const Pod& pod, const Node& node, const Placement& placement) {
  const Request& request = pod.request;
  Allocation allocation{.pod_uid = pod.ref.uid, .node = node.spec() ? node.spec()->name : ""};
  const GpuMask all = placement.all_gpus();
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (!all[position]) continue;
    const auto size = node.gpus()[position].memory_bytes;
    allocation.gpus.push_back(grant_on(node, position, request.on(placement.gpus, position, size)));
  }
  if (!request.wants_gpus()) return allocation;
  allocation.limit = static_cast<int>(std::min<std::int64_t>(
      kWholeGpu, request.peak([&](std::size_t each) { return request.demands[each].limit; })));
  for (std::size_t number = 0; number < request.demands.size(); ++number) {
    const Demand& demand = request.demands[number];
    if (demand.container.empty()) continue;
    auto& own = allocation.containers.emplace_back(ContainerGrants{demand.container, demand.limit});
    for (int position = 0; position < std::ssize(node.gpus()); ++position) {
      if (placement.gpus[number][position])
        own.gpus.push_back(grant_on(node, position, demand.on(node.gpus()[position].memory_bytes)));
    }
  }
  return allocation;
}

Booking booking_of(const PendingPod& pod, const Node& node, const Placement& placement) {
  Allocation allocation = allocation_of(pod.pod, node, placement);
  Booking booking{.node = placement.node,
                  .phase = Phase::kHeld,
                  .vendor_gpus = pod.pod.request.vendor_gpus,
                  .ours = true,
                  .priority = pod.pod.priority,
                  .host = pod.pod.request.host,
                  .placed = kNever,
                  .job = pod.job,
                  .ns = pod.pod.ref.ns,
                  .name = pod.pod.ref.name,
                  .labels = LabelDigest(pod.pod.labels),
                  .shared_traits = traits_of(pod.pod, std::move(allocation.containers))};
  for (GpuGrant& grant : allocation.gpus) booking.gpus.push_back({std::move(grant)});
  return booking;
}

void Statement::place(PendingPod& pod, const Placement& placement) {
  seats_.resize(mark() + 1);
  seats_.back() = {&pod, placement};
  add(pod.pod.ref.uid, booking_of(pod, ledger().node(placement.node), placement));
}

std::vector<Statement::Seat> Statement::seats(std::size_t mark) const {
  std::vector<Seat> found;
  for (std::size_t step = mark; step < steps().size(); ++step) {
    if (steps()[step].change == Change::kAdd) found.push_back(seats_[step]);
  }
  return found;
}

Bookings Statement::displaced(std::size_t mark) const {
  Bookings found;
  for (const auto& [change, booking] : std::span(steps()).subspan(mark)) {
    if (change == Change::kEvict) found.push_back(booking);
  }
  return found;
}

void Statement::commit(Phase phase, Time now, Time deadline) {
  std::vector<Seat> placed = seats();
  const Bookings victims = phase == Phase::kNominated ? displaced() : Bookings{};
  std::vector<Booking> bookings;
  for (const auto& [change, booking] : steps()) {
    if (change == Change::kAdd) bookings.push_back(*booking);
  }
  roll_back(0);

  for (std::size_t number = 0; number < placed.size(); ++number) {
    auto& [pod, placement] = placed[number];
    Booking& booking = bookings[number];
    booking.phase = phase;
    booking.placed = now;
    booking.deadline = deadline;
    pod->placed_on = ledger().node(placement.node).spec();
    pod->placement = std::move(placement);
    pod->seat = number;
    state_.book(pod->pod.ref.uid, std::move(booking));
    for (const Booking* vacancy : pod->job->in(Phase::kVacant, Phase::kVacant))
      state_.release(*vacancy->uid);
  }
  for (const Booking* victim : victims) {
    if (victim->phase < Phase::kVictim) state_.set_phase(*victim, Phase::kVictim);
  }
}

}  // namespace cellshare

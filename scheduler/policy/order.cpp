#include "scheduler/policy/order.hpp"

namespace cellshare {
namespace {

Turn turn_of_pod(const Pod& pod, std::uint64_t heard) {
  return {{-std::int64_t{pod.priority}, 1, -pod.request.priority}, pod.created, heard};
}

Turn turn_of_job(const Job& job) {
  // Only the places of lost members are then at stake.
  if (job.waiting.empty())
    return {{job.bookings.empty() ? 0 : -std::int64_t{job.bookings.begin()->second->priority}}};
  Turn turn = job.waiting.begin()->first;
  // Its bound members idle their GPUs meanwhile.
  if ((job.started || job.marked_starting > 0) && job.present() < job.minimum) turn.ranks[1] = 0;
  return turn;
}

}  // namespace

State::Order queue_order() {
  return {turn_of_pod, turn_of_job};
}

}  // namespace cellshare

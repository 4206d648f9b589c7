#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

PodRef read_pod_ref(JsonView pod);
// Empty for a pod that is not bound.
std::string_view node_of(JsonView pod);
JsonView condition_of(JsonView pod, std::string_view type);

bool is_finished(JsonView pod);
// By its scheduler, at the last try.
bool was_refused(JsonView pod);
bool has_our_gate(JsonView pod);

// One with an invalid request has a problem, and asks for nothing.
Pod read_pod(JsonView pod);
// Throws InputError for such a one.
Pod read_valid_pod(JsonView pod);

struct BoundPod {
  event::PodBound event;
  std::string problem;  // why the booking is unreadable
};

// From our allocation record, else from the annotations that KubeShare wrote.
BoundPod read_bound_pod(JsonView pod);

// What a pod with this booking of GPUs asked for.
Request request_behind(JsonView pod, const Booking& booking);

// For a pod that has finished.
Event ending_of(JsonView pod);

}  // namespace cellshare

#pragma once

#include "platform/http/client.hpp"
#include "scheduler/actions/effects.hpp"

namespace cellshare {

// Whether the pod's Binding names its resourceVersion, so that any write to the pod voids it.
inline bool is_fenced(const Pod& pod) {
  return pod.request.wants_gpus() || !pod.gang.name.empty();
}

inline bool is_fenced(const effect::Bind& binding) {
  return binding.request.wants_gpus() || !binding.group_state.empty();
}

// The one write that gives a pod its node and its GPUs.
http::Call binding_call(const effect::Bind& binding);

}  // namespace cellshare

#pragma once

#include "scheduler/kubernetes/keys_reader.hpp"
#include "scheduler/model/pod.hpp"

namespace cellshare {

namespace lws {
inline constexpr std::string_view kName = "leaderworkerset.sigs.k8s.io/name";
inline constexpr std::string_view kGroupIndex = "leaderworkerset.sigs.k8s.io/group-index";
inline constexpr std::string_view kWorkerIndex = "leaderworkerset.sigs.k8s.io/worker-index";
inline constexpr std::string_view kSize = "leaderworkerset.sigs.k8s.io/size";
}  // namespace lws

// The pod's gang, in whichever form it names one. Throws InputError.
Gang read_gang(const PodKeys& read, JsonView pod);

// Equal for the pods of one run of a workload; empty if that cannot be told.
std::string controller_of(JsonView pod);

}  // namespace cellshare

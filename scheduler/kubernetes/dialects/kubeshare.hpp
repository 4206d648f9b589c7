#pragma once

// The forms that are KubeShare's alone. Each function throws InputError.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "annotations/allocation.hpp"
#include "scheduler/kubernetes/keys_reader.hpp"

namespace cellshare::kubeshare {

// Its spelling of an opportunistic pod, beside 0.
inline constexpr int kLowestPriority = -1;

// Whether it writes this key on a pod that it has placed.
bool is_result(std::string_view key);
// Annotations that are its results on this pod, although they are requests on ours.
std::vector<std::string_view> overwritten_keys(JsonView pod);

// The GPUs of a pod that it placed; empty for any other.
std::vector<GpuGrant> read_grants(JsonView pod);

// The gang's name under its other key; empty without one.
std::string read_gang_name(const PodKeys& read, std::string_view ns);
// A headcount times a threshold, rounded half up.
std::optional<int> read_minimum(const PodKeys& read);
bool describes_gang(const PodKeys& read);

}  // namespace cellshare::kubeshare

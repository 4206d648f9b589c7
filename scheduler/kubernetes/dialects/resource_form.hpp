#pragma once

#include <string>
#include <vector>

#include "scheduler/kubernetes/keys_reader.hpp"

// The container resources sharedgpu/milli and sharedgpu/memory.
namespace cellshare::resource_form {

// The same demands as keys for each container. Throws InputError if the pod has such keys too,
// since those can be edited after its quota was charged.
std::vector<std::pair<std::string, std::string>> as_keys(JsonView pod, const PodKeys& own);

}  // namespace cellshare::resource_form

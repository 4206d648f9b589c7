#pragma once

#include "scheduler/kubernetes/keys_reader.hpp"
#include "scheduler/model/pod.hpp"

namespace cellshare {

// The pod's gang, in whichever form it names one. Throws InputError.
Gang read_gang(const PodKeys& keys, JsonView pod);

}  // namespace cellshare

// Holds a launch back until the pod may have the GPU.
//
// On each GPU a pod earns time at two rates, its limit and its request. It waits while it is in
// debt at the first. It also waits while it is in debt at the second and a busy neighbour is not.
// It waits for nothing else, so idle time goes to whoever can use it, and none needs the agent.
#pragma once

#include "node/limiter/pod.h"

// Gives the stream's owner, for end_launch; its GPU is kNoGpu if the launch is not metered.
struct Current begin_launch(CUstream stream);
CUresult end_launch(CUresult result, struct Current owner, CUstream stream);

#pragma once

#include <chrono>

namespace cellshare {

// The engine has no clock: each call is told the time.
using Time = std::chrono::steady_clock::time_point;

inline constexpr Time kNever = Time::max();

}  // namespace cellshare

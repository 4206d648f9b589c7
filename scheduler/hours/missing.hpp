#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheduler/hours/booked.hpp"
#include "scheduler/hours/used.hpp"

namespace cellshare {

// Where and why data is missing, a sentence for each.
std::vector<std::string> find_missing(History& history, Period period, const BookedHistory& booked,
                                      std::span<const PodHistory> pods);

// In UTC, to the second.
std::string format_unix_time(double time);
// "45s", "12m", "3.5h" or "15.0d".
std::string format_time_span(double seconds);

}  // namespace cellshare

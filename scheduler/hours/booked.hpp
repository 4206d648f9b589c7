#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/hours/history.hpp"

namespace cellshare {

using NamespaceAndModel = std::pair<std::string, std::string>;

// What the schedulers counted in a period.
struct BookedHistory {
  std::map<NamespaceAndModel, double> seconds;
  std::map<std::string, std::string> teams;  // the last of each namespace
  std::vector<Period> counted;               // none if no scheduler was scraped
  std::vector<Period> uncounted;
};

// Every replica counts all bookings, so each stretch of time is taken from one run of one replica.
BookedHistory read_booked(History& history, Period period);

}  // namespace cellshare

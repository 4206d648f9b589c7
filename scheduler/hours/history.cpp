#include "scheduler/hours/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "scheduler/usage/idle_pods.hpp"

namespace cellshare {

std::vector<Period> Period::days() const {
  constexpr double kDay = 86400;
  std::vector<Period> days;
  for (int day = 0; start + day * kDay < end; ++day)
    days.push_back({start + day * kDay, std::min(start + (day + 1) * kDay, end)});
  return days;
}

double History::now() {
  double time = 0;
  prometheus_.query("vector(time())", {}, [&](JsonView /*labels*/, double value) { time = value; });
  return time;
}

void History::at(double time, const std::string& query, const Sink& sink) {
  const auto keep_finite = [&](JsonView labels, double value) {
    if (std::isfinite(value)) sink(labels, value);
  };
  for (std::string& warning : prometheus_.query(query, {}, keep_finite, time))
    warnings_.insert(std::move(warning));
}

void History::daily(std::string_view function, std::string_view series, Period period,
                    const Sink& sink, int step_seconds) {
  const std::string step = step_seconds > 0 ? fmt::format(":{}s", step_seconds) : "";
  for (const Period& day : period.days()) {
    const auto milliseconds = std::max(1LL, std::llround(day.seconds() * 1000));
    at(day.end, fmt::format("{}({}[{}ms{}])", function, series, milliseconds, step), sink);
  }
}

double number_label(JsonView labels, const std::string& name) {
  const double number = parse_real(own_label(labels, name)).value_or(0);
  return std::isfinite(number) ? number : 0;
}

}  // namespace cellshare

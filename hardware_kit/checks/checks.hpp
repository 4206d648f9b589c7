#pragma once

#include "hardware_kit/checks/machine.hpp"
#include "hardware_kit/checks/report.hpp"

namespace cellshare::kit {

// One step of the run. It adds its checks to the report, or throws and so fails as a whole.
struct Step {
  std::string_view name;
  std::string_view variant;  // for steps that share a function
  Machine& machine;
  Report& report;
  int seconds;  // that a measurement lasts
  std::string python;
};

void name_cards(const Step& step);
void name_cuda_gpu(const Step& step);
void check_inventory(const Step& step);
void check_links(const Step& step);
void check_use(const Step& step);
// The variant is a case of limiter-bench.
void check_limiter(const Step& step);
// The variant is eager, graphs or expandable.
void check_training(const Step& step);

}  // namespace cellshare::kit

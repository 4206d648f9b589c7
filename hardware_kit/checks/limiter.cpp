// A case of the limiter's benchmark, which has its own targets.
#include "base/text.hpp"
#include "hardware_kit/checks/checks.hpp"

namespace cellshare::kit {

void check_limiter(const Step& step) {
  // The overhead takes 18 runs, so each is short.
  const int seconds = step.variant == "overhead" ? 1 : step.seconds;
  const Child bench =
      step.machine.start({{step.machine.file("limiter-bench"), "--case", std::string(step.variant),
                           "--seconds", std::to_string(seconds)}});
  const bool missed = bench.wait() == 1;
  const std::string output = missed ? bench.output() : bench.output_once_done();
  std::string figures;
  for (const auto line : lines(output)) {
    if (!line.starts_with("Measured on") && !line.starts_with("|--"))
      figures.append(line).push_back('\n');
  }
  step.report.add(pass_if(!missed), step.name, figures + bench.errors());
}

}  // namespace cellshare::kit

// PyTorch's training steps, without the limiter and then as a pod with a cap and a limit.
#include <cmath>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "hardware_kit/checks/checks.hpp"

namespace cellshare::kit {
namespace {

constexpr int kNoPytorch = 77;  // train.py's exit status
constexpr int kLimitMilli = 300;
constexpr std::int64_t kCapBytes = 2 * kGiB;
// The script fills memory in blocks, and libraries take some that PyTorch does not count.
constexpr std::int64_t kMostUnusedBytes = 256 * kMiB;

Command train(const Step& step, int seconds) {
  Command command{
      {step.python, step.machine.file("train.py"), "--seconds", std::to_string(seconds)}};
  if (step.variant == "graphs") command.words.emplace_back("--graphs");
  command.environment["PYTORCH_CUDA_ALLOC_CONF"] =
      step.variant == "expandable" ? "expandable_segments:True" : "expandable_segments:False";
  return command;
}

// With the files that node/limiter/account_file.h describes.
Command in_a_pod(const Step& step, Command command) {
  const auto root = step.machine.scratch() / step.name;
  std::filesystem::create_directories(root / "lib");
  write_file(root / "account", "");
  write_file(root / "locks", "");
  write_file(root / "lib/limits", fmt::format("pod kit\nrequest {0}\nlimit {0}\ngpu {1} {2}\n",
                                              kLimitMilli, step.machine.cuda_uuid(), kCapBytes));
  command.environment["CELLSHARE_LIMITER_ROOT"] = root;
  // LD_PRELOAD cannot take a path with a space, as the kit's may have.
  const auto library = root / "lib/libcellshare-limiter.so";
  std::filesystem::create_symlink(step.machine.file(library.filename().string()), library);
  command.environment["LD_PRELOAD"] = library;
  return command;
}

Document figures_of(const Child& script) {
  const std::string output = script.output_once_done();
  const auto printed = tokens(output, "\n");
  if (printed.empty()) reject("train.py printed nothing");
  return Document(printed.back());
}

double number(const Document& run, std::string_view key) {
  return run[key].real().value_or(NAN);
}

void check_steps(const Step& step, const Document& free, const Document& limited) {
  const double first = number(limited, "firstLoss");
  const double last = number(limited, "lastLoss");
  const double unlimited = number(free, "lastLoss");
  const bool expandable = limited["expandable"].boolean() == true;
  step.report.add(
      pass_if(last < first && std::abs(last / unlimited - 1) < 0.01 &&
              expandable == (step.variant == "expandable")),
      fmt::format("{}-steps", step.name),
      fmt::format("PyTorch {}, with expandable segments {}\n"
                  "the loss goes from {:.5g} to {:.5g}; without the limiter to {:.5g}",
                  limited["pytorch"].text(), expandable ? "on" : "off", first, last, unlimited));
}

void check_time(const Step& step, const Document& free, const Document& limited) {
  const double percent = 100 * number(limited, "stepsPerSecond") / number(free, "stepsPerSecond");
  const double wanted = kLimitMilli / 10.0;
  step.report.add(pass_if(std::abs(percent - wanted) <= 5), fmt::format("{}-time", step.name),
                  fmt::format("{:.1f} steps a second, of {:.1f} without the limiter: {:.1f}%; "
                              "wanted {:g} ± 5",
                              number(limited, "stepsPerSecond"), number(free, "stepsPerSecond"),
                              percent, wanted));
}

void check_cap(const Step& step, const Document& limited) {
  const std::int64_t total = limited["totalBytes"].integer().value_or(0);
  const std::int64_t held = limited["heldBytes"].integer().value_or(0);
  const bool refused = limited["refused"].boolean() == true;
  step.report.add(
      pass_if(total == kCapBytes && refused && held <= kCapBytes &&
              held >= kCapBytes - kMostUnusedBytes),
      fmt::format("{}-memory", step.name),
      fmt::format("under a cap of {} MiB, PyTorch sees {} and is {} at {}", kCapBytes / kMiB,
                  total / kMiB, refused ? "refused" : "still not refused", held / kMiB));
}

}  // namespace

void check_training(const Step& step) {
  const Child plain = step.machine.start(train(step, std::min(step.seconds, 2)));
  if (plain.wait() == kNoPytorch || plain.wait() == Child::kNotFound) {
    step.report.add(Verdict::kSkipped, step.name, plain.errors());
    return;
  }
  const Document free = figures_of(plain);
  Command command = in_a_pod(step, train(step, step.seconds));
  command.words.insert(command.words.end(), {"--fill", std::to_string(kCapBytes + kGiB)});
  const Document limited = figures_of(step.machine.start(command));
  check_steps(step, free, limited);
  check_time(step, free, limited);
  check_cap(step, limited);
}

}  // namespace cellshare::kit

// The kit's one command: runs each step within its time, and goes on whatever became of the last.
#include <getopt.h>
#include <sys/utsname.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "hardware_kit/checks/checks.hpp"

namespace cellshare::kit {
namespace {

struct Planned {
  std::string_view name;
  int allowance;  // in seconds; what a step leaves of it goes to the next
  void (*run)(const Step&);
  std::string_view variant;
};

constexpr std::array kPlan{
    Planned{"cards", 15, name_cards},
    Planned{"cuda", 15, name_cuda_gpu},
    Planned{"inventory", 25, check_inventory},
    Planned{"links", 20, check_links},
    Planned{"use", 25, check_use},
    Planned{"limiter-memory", 10, check_limiter, "memory"},
    Planned{"limiter-capture", 20, check_limiter, "capture"},
    Planned{"limiter-alone", 20, check_limiter, "19"},
    Planned{"limiter-limits", 22, check_limiter, "2"},
    Planned{"limiter-requests", 22, check_limiter, "16"},
    Planned{"limiter-unequal-kernels", 24, check_limiter, "4"},
    Planned{"limiter-short-beside-long", 24, check_limiter, "10"},
    Planned{"limiter-long-beside-short", 24, check_limiter, "11"},
    Planned{"limiter-overhead", 80, check_limiter, "overhead"},
    Planned{"pytorch-eager", 44, check_training, "eager"},
    Planned{"pytorch-graphs", 40, check_training, "graphs"},
    Planned{"pytorch-expandable", 40, check_training, "expandable"},
};
static_assert(std::accumulate(kPlan.begin(), kPlan.end(), 0, [](int sum, const Planned& step) {
                return sum + step.allowance;
              }) <= 8 * 60 - 10);

constexpr std::string_view kHelp = R"(usage: run [OPTION]...

Tries cellshare on this machine's first NVIDIA GPU, which should be idle and have 4 GiB. It takes
under eight minutes, and changes no setting. CUDA_VISIBLE_DEVICES picks another GPU.

  --output FILE     where the report goes (default: cellshare-report.txt)
  --only STEP       run the steps whose names begin so; may be repeated
  --python PROGRAM  the Python that has PyTorch (default: python3)
  --seconds N       how long each measurement lasts (default: 5)
  --time-limit N    the seconds that each step may take, in place of its part of the eight minutes

The exit status is 0 if every check passed, 1 if one failed, 2 if none could be run, and 3 if none
failed but some were skipped.

Steps:)";

struct Options {
  bool help = false;
  std::string output = "cellshare-report.txt";
  std::vector<std::string> only;
  std::string python = "python3";
  int seconds = 5;
  std::optional<int> time_limit;
};

int seconds_in(std::string_view text) {
  const auto number = parse_integer(text);
  if (number < 1 || number > 3600) reject("{} is not a number of seconds up to 3600", quote(text));
  return static_cast<int>(*number);
}

std::string step_prefix(std::string_view text) {
  if (std::ranges::none_of(kPlan, [&](const Planned& step) { return step.name.starts_with(text); }))
    reject("there is no step {}; --help lists them", quote(text));
  return std::string(text);
}

Options read_options(int count, char** words) {
  const std::array<option, 7> known{{{"help", no_argument, nullptr, 'h'},
                                     {"output", required_argument, nullptr, 'o'},
                                     {"only", required_argument, nullptr, 'n'},
                                     {"python", required_argument, nullptr, 'p'},
                                     {"seconds", required_argument, nullptr, 's'},
                                     {"time-limit", required_argument, nullptr, 't'}}};
  Options options;
  for (int key = 0; (key = getopt_long(count, words, "h", known.data(), nullptr)) != -1;) {
    if (key == '?') reject("--help lists the options");
    if (key == 'h') options.help = true;
    if (key == 'o') options.output = optarg;
    if (key == 'n') options.only.push_back(step_prefix(optarg));
    if (key == 'p') options.python = optarg;
    if (key == 's') options.seconds = seconds_in(optarg);
    if (key == 't') options.time_limit = seconds_in(optarg);
  }
  if (optind < count) reject("{} is no option; --help lists them", quote(words[optind]));
  // Every report names the card.
  options.only.emplace_back(options.only.empty() ? "" : kPlan[0].name);
  return options;
}

std::string heading() {
  utsname system{};
  uname(&system);
  return fmt::format("cellshare {} on Linux {}, {}", CELLSHARE_VERSION, system.release,
                     system.machine);
}

int run_plan(const std::filesystem::path& kit, const Options& options) {
  Machine machine(kit);
  Report report(options.output);
  report.say(heading());
  const auto began = Clock::now();
  auto allowed_until = began;
  for (const Planned& step : kPlan) {
    allowed_until += std::chrono::seconds(step.allowance);
    const auto names_it = [&](const std::string& prefix) { return step.name.starts_with(prefix); };
    if (std::ranges::none_of(options.only, names_it)) continue;
    machine.set_deadline(options.time_limit
                             ? Clock::now() + std::chrono::seconds(*options.time_limit)
                             : allowed_until);
    try {
      step.run({step.name, step.variant, machine, report, options.seconds, options.python});
    } catch (const std::exception& error) {
      report.add(Verdict::kFail, step.name, error.what());
    }
  }
  return report.finish(std::chrono::duration<double>(Clock::now() - began).count());
}

int run(int count, char** words) {
  const Options options = read_options(count, words);
  // Behind the loader, /proc/self/exe is not this program.
  if (!options.help) return run_plan(std::filesystem::path(words[0]).parent_path() / "..", options);
  fmt::print("{}\n", kHelp);
  for (const Planned& step : kPlan) fmt::print("  {}\n", step.name);
  return 0;
}

}  // namespace
}  // namespace cellshare::kit

int main(int count, char** words) {
  try {
    return cellshare::kit::run(count, words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cellshare kit: %s\n", error.what());
    return 2;
  }
}

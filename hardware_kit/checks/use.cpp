// Whether the agent tells apart two processes whose use is known: one busy, and one idle.
#include <algorithm>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "hardware_kit/checks/checks.hpp"

namespace cellshare::kit {
namespace {

// A context takes memory too. The loads differ by more than it can, so their sizes identify them.
constexpr std::int64_t kMostContextMiB = 1024;
constexpr std::int64_t kBusyMiB = 256;
constexpr std::int64_t kIdleMiB = 1536;

// One of our processes, as nvidia-smi lists it.
struct Listed {
  std::int64_t pid = 0;
  std::optional<std::int64_t> mib;
};

struct Load {
  std::string_view name;
  std::int64_t allocated_mib;
  Listed listed;
  JsonView measured;  // by the agent
};

bool fits(std::optional<std::int64_t> mib, std::int64_t allocated_mib) {
  return mib >= allocated_mib && mib < allocated_mib + kMostContextMiB;
}

Child start_load(const Machine& machine, std::int64_t mib, bool busy) {
  return machine.start({{machine.file("limiter-bench"), "--worker", "hold",
                         std::to_string(mib * kMiB), busy ? "1" : "0"}});
}

// By its PID, or else by its size, since in a container the driver may give the host's PIDs.
std::optional<Listed> find_listed(const std::vector<Listed>& all, pid_t pid, std::int64_t mib) {
  const auto own = std::ranges::find(all, pid, &Listed::pid);
  if (own != all.end()) return *own;
  const auto sized = [mib](const Listed& each) { return fits(each.mib, mib); };
  if (std::ranges::count_if(all, sized) != 1) return {};
  return *std::ranges::find_if(all, sized);
}

std::vector<Listed> listed_on(const Machine& machine, std::string_view uuid) {
  std::vector<Listed> all;
  for (const auto& row : machine.ask_smi("compute-apps", "gpu_uuid,pid,used_memory")) {
    if (row[0] == uuid) all.push_back({parse_integer(row[1]).value_or(0), parse_integer(row[2])});
  }
  return all;
}

JsonView gpu_in(const Document& use, std::string_view uuid) {
  for (const JsonView gpu : use["gpus"].items()) {
    if (gpu["uuid"].text() == uuid) return gpu;
  }
  reject("the agent does not report {}, on which CUDA runs", uuid);
}

JsonView process_in(JsonView gpu, std::int64_t pid) {
  for (const JsonView process : gpu["processes"].items()) {
    if (process["pid"].integer() == pid) return process;
  }
  return {};
}

std::optional<std::int64_t> mib_in(JsonView use) {
  const auto bytes = use["memoryBytes"].integer();
  return bytes ? std::optional(*bytes / kMiB) : std::nullopt;
}

template <typename Number>
std::string shown(std::optional<Number> figure) {
  return figure ? fmt::format("{:g}", static_cast<double>(*figure)) : "no figure";
}

void check_whole_gpu(const Step& step, JsonView gpu) {
  const auto utilization = gpu["utilization"].real();
  step.report.add(pass_if(utilization >= 0.8 && mib_in(gpu) >= kBusyMiB + kIdleMiB), "use-gpu",
                  fmt::format("utilization: {}; wanted 0.8 or more\nMiB: {}; wanted {} or more",
                              shown(utilization), shown(mib_in(gpu)), kBusyMiB + kIdleMiB));
}

void check_process_memory(const Step& step, const Load& busy, const Load& idle) {
  bool right = true;
  std::string figures;
  for (const Load& load : {busy, idle}) {
    const auto mib = mib_in(load.measured);
    right = right && fits(mib, load.allocated_mib) && load.listed.mib &&
            std::abs(*mib - *load.listed.mib) <= 2;
    figures += fmt::format("{}, PID {}, MiB: allocated {}; agent {}; nvidia-smi {}\n", load.name,
                           load.listed.pid, load.allocated_mib, shown(mib), shown(load.listed.mib));
  }
  const bool known = busy.listed.mib || mib_in(busy.measured);
  step.report.add(known ? pass_if(right) : Verdict::kSkipped, "use-process-memory", figures);
}

void check_process_time(const Step& step, const Load& busy, const Load& idle) {
  const auto high = busy.measured["utilization"].real();
  const auto low = idle.measured["utilization"].real();  // the driver leaves idle processes out
  step.report.add(pass_if(high >= 0.8 && low.value_or(0) <= 0.05), "use-process-time",
                  fmt::format("busy: {}; wanted 0.8 or more\nidle: {}; wanted 0.05 at most",
                              shown(high), shown(low)));
}

}  // namespace

void check_use(const Step& step) {
  const std::string uuid = step.machine.cuda_uuid();
  const Child busy_child = start_load(step.machine, kBusyMiB, true);
  const Child idle_child = start_load(step.machine, kIdleMiB, false);
  busy_child.await_output("holding");
  idle_child.await_output("holding");
  const Document use =
      step.machine.ask_agent({"use", "--sample-interval", fmt::format("{}s", step.seconds)});
  const JsonView gpu = gpu_in(use, uuid);
  check_whole_gpu(step, gpu);

  const auto all = listed_on(step.machine, uuid);
  const auto busy_listed = find_listed(all, busy_child.pid(), kBusyMiB);
  const auto idle_listed = find_listed(all, idle_child.pid(), kIdleMiB);
  if (!busy_listed || !idle_listed) {
    const std::string why = fmt::format(
        "the kit's two processes cannot be picked out of the {} that nvidia-smi lists; a container "
        "may hide them\nagent: {}",
        all.size(), gpu.dump());
    step.report.add(Verdict::kSkipped, "use-process-memory", why);
    step.report.add(Verdict::kSkipped, "use-process-time", why);
    return;
  }
  const Load busy{"busy", kBusyMiB, *busy_listed, process_in(gpu, busy_listed->pid)};
  const Load idle{"idle", kIdleMiB, *idle_listed, process_in(gpu, idle_listed->pid)};
  check_process_memory(step, busy, idle);
  check_process_time(step, busy, idle);
}

}  // namespace cellshare::kit

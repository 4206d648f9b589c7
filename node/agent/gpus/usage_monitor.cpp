#include "node/agent/gpus/usage_monitor.hpp"

#include <algorithm>

#include "node/agent/gpus/attribution.hpp"
#include "platform/http/exposition.hpp"

namespace cellshare::agent {
namespace {

using http::Exposition;

template <typename Number>
std::optional<double> as_figure(const std::optional<Number>& number) {
  return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
}

// What a pod, or one of its containers, has booked on a GPU.
struct Booking {
  const GpuSample& gpu;
  Exposition::Labels whose;
  const GpuGrant& grant;
  int limit;
};

// The most that the pod's containers may use of the GPU at one time.
int pod_limit(const NodePod& pod, const GpuDevice& gpu) {
  const auto& containers = pod.allocation->containers;
  if (containers.empty()) return pod.allocation->limit;
  int lasting = 0;
  int most = 0;
  for (const ContainerSpec& spec : pod.specs) {
    const auto own = std::ranges::find(containers, spec.name, &ContainerGrants::name);
    if (own == containers.end() || grant_on(own->gpus, gpu) == nullptr) continue;
    most = std::max(most, lasting + own->limit);
    if (!spec.ordinary_init) lasting += own->limit;
  }
  return std::min(most, kWholeGpu);
}

struct Bookings {
  std::vector<Booking> of_pods;
  std::vector<Booking> of_containers;
};

Bookings bookings_on(const std::vector<GpuSample>& gpus, const std::vector<NodePod>& pods) {
  Bookings bookings;
  for (const NodePod& pod : pods) {
    if (!pod.allocation) continue;
    for (const GpuSample& gpu : gpus) {
      const GpuGrant* total = grant_on(pod.allocation->gpus, gpu.device);
      if (total == nullptr) continue;
      const Exposition::Labels whose{{"namespace", pod.space}, {"pod", pod.name}};
      bookings.of_pods.push_back({gpu, whose, *total, pod_limit(pod, gpu.device)});
      for (const ContainerGrants& own : pod.allocation->containers) {
        const GpuGrant* grant = grant_on(own.gpus, gpu.device);
        if (grant == nullptr) continue;
        bookings.of_containers.push_back({gpu, whose, *grant, own.limit});
        bookings.of_containers.back().whose.push_back({"container", own.name});
      }
    }
  }
  return bookings;
}

// Each family is given by a function that picks its figure, and has no series where there is none.
class UsagePage {
 public:
  UsagePage(const std::string& node, const std::vector<GpuSample>& gpus)
      : node_(node), gpus_(gpus) {}

  template <typename Figure>
  void by_gpu(const std::string& name, const char* help, Figure figure) {
    page_.begin_gauge("cellshare_agent_gpu_" + name, help);
    for (const GpuSample& gpu : gpus_) add(figure(gpu), gpu, {{"model", gpu.device.model}});
  }

  template <typename Figure>
  void by_container(const std::string& name, const char* help, Figure ContainerUse::*figure) {
    page_.begin_gauge("cellshare_agent_pod_gpu_" + name, help);
    for (const GpuSample& gpu : gpus_) {
      for (const auto& [who, use] : gpu.containers) {
        add(as_figure(use.*figure), gpu,
            {{"namespace", who.space}, {"pod", who.pod}, {"container", who.container}});
      }
    }
  }

  // `kind` is "pod" or "container".
  void by_booking(const std::string& kind, const std::vector<Booking>& bookings) {
    const auto family = [&](const char* name, const std::string& help, auto figure) {
      page_.begin_gauge("cellshare_agent_" + kind + "_gpu_" + name, help);
      for (const Booking& each : bookings) add(figure(each), each.gpu, each.whose);
    };
    family("request", "The share of the GPU that the " + kind + " has booked.",
           [](const Booking& each) { return each.grant.share / double{kWholeGpu}; });
    family("limit", "The share of the GPU that the " + kind + " may use.",
           [](const Booking& each) { return each.limit / double{kWholeGpu}; });
    family("memory_request_bytes", "The memory that the " + kind + " has booked on the GPU.",
           [](const Booking& each) { return static_cast<double>(each.grant.memory_bytes); });
  }

  std::string finish() { return page_.finish(); }

 private:
  void add(std::optional<double> value, const GpuSample& gpu, Exposition::Labels labels) {
    if (!value) return;
    labels.push_back({"node", node_});
    labels.push_back({"gpu", std::to_string(gpu.device.index)});
    labels.push_back({"uuid", gpu.device.uuid});
    page_.add(*value, std::move(labels));
  }

  const std::string& node_;
  const std::vector<GpuSample>& gpus_;
  Exposition page_;
};

std::string write_usage(UsagePage page, const Bookings& bookings) {
  page.by_gpu("utilization", "Part of the time in which the GPU was busy, from 0 to 1.",
              [](const GpuSample& gpu) { return gpu.use.utilization; });
  page.by_gpu("memory_used_bytes", "Memory in use on the GPU.",
              [](const GpuSample& gpu) { return as_figure(gpu.use.memory_bytes); });
  page.by_gpu("memory_total_bytes", "The GPU's memory.", [](const GpuSample& gpu) {
    const auto bytes = static_cast<double>(gpu.device.memory_bytes);
    return bytes > 0 ? std::optional(bytes) : std::nullopt;
  });
  page.by_gpu("healthy", "1 if the GPU works, else 0.",
              [](const GpuSample& gpu) { return gpu.device.healthy ? 1.0 : 0.0; });

  page.by_container("utilization", "The container's own use of the GPU's time, from 0 to 1.",
                    &ContainerUse::utilization);
  page.by_container("memory_used_bytes", "The container's own memory on the GPU.",
                    &ContainerUse::memory_bytes);

  page.by_booking("pod", bookings.of_pods);
  page.by_booking("container", bookings.of_containers);
  return page.finish();
}

}  // namespace

UsageMonitor::UsageMonitor(Gpus& gpus, HostPaths paths, std::string node_name)
    : gpus_(gpus), paths_(std::move(paths)), node_name_(std::move(node_name)), meter_(node_name_) {}

std::vector<GpuUse> UsageMonitor::sample(const Hardware& hardware, const std::vector<NodePod>& pods,
                                         const std::vector<DeviceHolder>& holders) {
  std::vector<GpuUse> uses = gpus_.measure();
  uses.resize(hardware.gpus.size());
  std::vector<GpuSample> samples;
  for (std::size_t index = 0; index < uses.size(); ++index) {
    const FoundGpu& gpu = hardware.gpus[index];
    auto containers = attribute_use(gpu, uses[index], pods, holders, paths_.proc);
    samples.push_back({gpu.device, uses[index], std::move(containers)});
  }
  std::string page = write_usage({node_name_, samples}, bookings_on(samples, pods));
  const std::scoped_lock lock(mutex_);
  page_ = std::move(page);
  const std::chrono::duration<double> wall = std::chrono::system_clock::now().time_since_epoch();
  meter_.record(pods, samples, std::chrono::steady_clock::now(), wall.count());
  return uses;
}

std::string UsageMonitor::metrics() const {
  const std::scoped_lock lock(mutex_);
  return page_ + meter_.metrics(std::chrono::steady_clock::now());
}

}  // namespace cellshare::agent

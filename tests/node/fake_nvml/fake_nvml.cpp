// A stand-in for libnvidia-ml.so.1. It plays the machine in the JSON file $FAKE_NVML_MACHINE, whose
// fields tests/node/machines.py describes.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <sstream>

#include "node/agent/gpus/nvml_abi.hpp"

namespace cellshare::nvml {

struct OpaqueDevice {
  unsigned gpu = 0;
  int instance = -1;
  std::size_t xids_delivered = 0;
  bool watched = false;
};

struct OpaqueEventSet {};

namespace {

using Json = nlohmann::json;

constexpr unsigned kFirstBus = 0x10;
constexpr unsigned kMigSlots = 7;
constexpr std::uint64_t kReservedBytes = 256ULL << 20U;

std::string machine_text;
Json machine;
std::map<std::pair<unsigned, int>, OpaqueDevice> handles;
OpaqueEventSet event_set;

// Reads the file again, and tells whether its driver is loaded.
Status reload() {
  const char* path = std::getenv("FAKE_NVML_MACHINE");
  std::ostringstream text;
  if (path != nullptr) text << std::ifstream(path).rdbuf();
  if (text.view() != machine_text) {
    machine_text = text.str();
    machine = Json::parse(machine_text, nullptr, false);
  }
  return machine.is_object() && machine.value("loaded", true) ? kSuccess : kDriverNotLoaded;
}

const Json& list_in(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.contains(key) ? object[key] : none;
}

Device handle_of(unsigned gpu, int instance = -1) {
  return &handles.try_emplace({gpu, instance}, OpaqueDevice{gpu, instance}).first->second;
}

// Answers from the GPU's description, unless the GPU is gone.
template <typename Answer>
Status with_gpu(Device device, Answer answer) {
  const Json& gpus = list_in(machine, "gpus");
  if (device == nullptr) return kInvalidArgument;
  if (device->gpu >= gpus.size() || gpus[device->gpu].value("lost", false)) return kGpuIsLost;
  return answer(gpus[device->gpu]);
}

// A MIG instance's own description, or else its card's.
const Json& itself(const Json& gpu, Device device) {
  return device->instance < 0 ? gpu : gpu.at("mig").at(device->instance);
}

template <typename Value>
Status give(Value* out, const std::type_identity_t<Value>& value) {
  *out = value;
  return kSuccess;
}

Status give_text(const std::string& text, char* out, unsigned size) {
  if (text.size() >= size) return kInsufficientSize;
  std::memcpy(out, text.c_str(), text.size() + 1);
  return kSuccess;
}

template <typename Item>
Status give_list(const std::vector<Item>& items, Item* out, unsigned* count) {
  if (std::exchange(*count, items.size()) < items.size()) return kInsufficientSize;
  std::ranges::copy(items, out);
  return kSuccess;
}

std::uint64_t process_sum(const Json& gpu, const char* key) {
  std::uint64_t sum = 0;
  for (const Json& process : list_in(gpu, "processes")) sum += process.value(key, 0ULL);
  return sum;
}

// A link's far end is a GPU's index, "switch", or null if it is down.
template <typename Answer>
Status with_link(Device device, unsigned link, Answer answer) {
  return with_gpu(device, [&](const Json& gpu) {
    const Json& links = list_in(gpu, "nvlinks");
    if (links.empty()) return kNotSupported;
    return link < links.size() ? answer(links[link]) : kInvalidArgument;
  });
}

Status running(Device device, const char* kind, unsigned* count, ProcessInfo* out) {
  return with_gpu(device, [&](const Json& gpu) {
    std::vector<ProcessInfo> found;
    for (const Json& process : list_in(gpu, "processes")) {
      if (process.value("kind", "compute").find(kind) == std::string::npos) continue;
      found.push_back({process.value("pid", 0U), process.value("memoryBytes", 0ULL)});
    }
    return give_list(found, out, count);
  });
}

}  // namespace

extern "C" {

Status nvmlInit_v2() {
  return reload();
}

Status nvmlShutdown() {
  handles.clear();
  return kSuccess;
}

const char* nvmlErrorString(Status status) {
  if (status == kDriverNotLoaded) return "Driver Not Loaded";
  return status == kGpuIsLost ? "GPU is lost" : "Unknown Error";
}

Status nvmlSystemGetDriverVersion(char* out, unsigned size) {
  return give_text(machine.value("driver", "550.54.15"), out, size);
}

Status nvmlDeviceGetCount_v2(unsigned* count) {
  const Status status = reload();
  return status == kSuccess ? give(count, list_in(machine, "gpus").size()) : status;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* out) {
  return with_gpu(handle_of(index), [&](const Json&) { return give(out, handle_of(index)); });
}

Status nvmlDeviceGetUUID(Device device, char* out, unsigned size) {
  return with_gpu(device, [&](const Json& gpu) {
    return give_text(itself(gpu, device).value("uuid", ""), out, size);
  });
}

Status nvmlDeviceGetName(Device device, char* out, unsigned size) {
  return with_gpu(device, [&](const Json& gpu) {
    const std::string profile = itself(gpu, device).value("profile", "");
    return give_text(gpu.value("model", "Tesla T4") + (profile.empty() ? "" : " MIG " + profile),
                     out, size);
  });
}

Status nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (out->version != kMemoryV2) return kInvalidArgument;
  return with_gpu(device, [&](const Json& gpu) {
    const std::uint64_t total = itself(gpu, device).value("memoryBytes", 16ULL << 30U);
    const std::uint64_t used = process_sum(gpu, "memoryBytes");
    if (total == 0) return kNotSupported;
    return give(out, {kMemoryV2, total, kReservedBytes, total - kReservedBytes - used, used});
  });
}

Status nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  MemoryV2 memory{.version = kMemoryV2};
  const Status status = nvmlDeviceGetMemoryInfo_v2(device, &memory);
  *out = {memory.total, memory.free, memory.used + memory.reserved};
  return status;
}

Status nvmlDeviceGetFieldValues(Device device, int count, FieldValue* values) {
  return with_gpu(device, [&](const Json& gpu) {
    for (FieldValue& each : std::span(values, count)) {
      const bool known = each.field == kRecoveryActionField && gpu.contains("recoveryAction");
      each.status = known ? kSuccess : kNotSupported;
      each.value = gpu.value("recoveryAction", 0U);
    }
    return kSuccess;
  });
}

Status nvmlDeviceGetMinorNumber(Device device, unsigned* out) {
  return with_gpu(device,
                  [&](const Json& gpu) { return give(out, gpu.value("minor", device->gpu)); });
}

Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* out) {
  return with_gpu(device, [&](const Json&) { return give(out, {.bus = kFirstBus + device->gpu}); });
}

Status nvmlDeviceGetTopologyCommonAncestor(Device a, Device b, int* level) {
  static const std::map<std::string, int> levels{
      {"PIX", 10}, {"PXB", 20}, {"PHB", 30}, {"NODE", 40}, {"SYS", 50}};
  return with_gpu(a, [&](const Json& gpu) {
    const Json& row = list_in(gpu, "pcie");
    return give(level, levels.at(b->gpu < row.size() ? row[b->gpu].get<std::string>() : "NODE"));
  });
}

Status nvmlDeviceGetNvLinkState(Device device, unsigned link, int* active) {
  return with_link(device, link,
                   [&](const Json& end) { return give(active, end.is_null() ? 0 : 1); });
}

Status nvmlDeviceGetNvLinkRemoteDeviceType(Device device, unsigned link, int* type) {
  return with_link(device, link, [&](const Json& end) {
    return give(type, end.is_string() ? kLinkToSwitch : 0);
  });
}

Status nvmlDeviceGetNvLinkRemotePciInfo_v2(Device device, unsigned link, PciInfo* out) {
  return with_link(device, link, [&](const Json& end) {
    return end.is_number() ? give(out, {.bus = kFirstBus + end.get<unsigned>()}) : kNotSupported;
  });
}

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return with_gpu(device, [&](const Json& gpu) {
    return gpu.contains("mig") ? give(current, *pending = 1) : kNotSupported;
  });
}

Status nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return with_gpu(device, [&](const Json&) { return give(count, kMigSlots); });
}

Status nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* out) {
  return with_gpu(device, [&](const Json& gpu) {
    const Json& instances = list_in(gpu, "mig");
    if (slot >= instances.size() || instances[slot].is_null()) return kNotFound;
    return give(out, handle_of(device->gpu, static_cast<int>(slot)));
  });
}

Status nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return with_gpu(device, [&](const Json& gpu) {
    return device->instance < 0 ? kNotSupported : give(id, itself(gpu, device).value("gi", 0U));
  });
}

Status nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return with_gpu(device, [&](const Json& gpu) {
    return device->instance < 0 ? kNotSupported : give(id, itself(gpu, device).value("ci", 0U));
  });
}

Status nvmlEventSetCreate(EventSet* out) {
  return give(out, &event_set);
}

Status nvmlEventSetFree(EventSet /*set*/) {
  return kSuccess;
}

Status nvmlDeviceRegisterEvents(Device device, std::uint64_t types, EventSet /*set*/) {
  return give(&device->watched, (types & kCriticalXidEvent) != 0);
}

Status nvmlEventSetWait_v2(EventSet /*set*/, Event* out, unsigned /*timeout_ms*/) {
  const Json& gpus = list_in(machine, "gpus");
  for (auto& [key, device] : handles) {
    if (!device.watched || device.gpu >= gpus.size()) continue;
    const Json& xids = list_in(gpus[device.gpu], "xids");
    if (device.xids_delivered >= xids.size()) continue;
    return give(out,
                {&device, kCriticalXidEvent, xids[device.xids_delivered++].get<std::uint64_t>()});
  }
  return kTimeout;
}

Status nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return with_gpu(device, [&](const Json& gpu) {
    const auto percent = static_cast<unsigned>(process_sum(gpu, "utilization"));
    return gpu.contains("mig") ? kNotSupported : give(out, {std::min(percent, 100U), 0});
  });
}

Status nvmlDeviceGetProcessUtilization(Device device, ProcessSample* out, unsigned* count,
                                       std::uint64_t since) {
  return with_gpu(device, [&](const Json& gpu) {
    if (gpu.contains("mig")) return kNotSupported;
    const auto now = static_cast<std::uint64_t>(
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1));
    std::vector<ProcessSample> samples;
    for (const Json& process : list_in(gpu, "processes")) {
      const unsigned percent = process.value("utilization", 0U);
      const unsigned encoder = process.value("encoder", 0U);
      if (percent + encoder > 0 && since <= now)
        samples.push_back({process.value("pid", 0U), now, percent, 0, encoder});
    }
    return samples.empty() ? kNotFound : give_list(samples, out, count);
  });
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, ProcessInfo* out) {
  return running(device, "compute", count, out);
}

Status nvmlDeviceGetGraphicsRunningProcesses_v3(Device device, unsigned* count, ProcessInfo* out) {
  return running(device, "graphics", count, out);
}

}  // extern "C"

}  // namespace cellshare::nvml

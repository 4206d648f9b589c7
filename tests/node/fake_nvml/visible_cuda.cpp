// A stand-in for libcuda.so.1 that only lists GPUs. Like the real one, it shows those of the
// machine in $FAKE_NVML_MACHINE whose device files are there.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace {

std::vector<nlohmann::json> visible;

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  constexpr int kNoDevice = 100;
  const char* path = std::getenv("FAKE_NVML_MACHINE");
  if (path == nullptr || !std::filesystem::exists("/dev/nvidia-uvm")) return kNoDevice;
  const auto machine = nlohmann::json::parse(std::ifstream(path));
  for (const auto& gpu : machine["gpus"]) {
    if (std::filesystem::exists("/dev/nvidia" + gpu["minor"].dump())) visible.push_back(gpu);
  }
  return visible.empty() ? kNoDevice : 0;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible.size());
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, size, "%s", visible.at(device)["model"].get<std::string>().c_str());
  return 0;
}

int cuDeviceGetUuid(unsigned char* bytes, int device) {
  std::string digits = visible.at(device)["uuid"].get<std::string>().substr(4);
  std::erase(digits, '-');
  for (std::size_t each = 0; each < 16; ++each)
    bytes[each] = static_cast<unsigned char>(std::stoi(digits.substr(2 * each, 2), nullptr, 16));
  return 0;
}

}  // extern "C"

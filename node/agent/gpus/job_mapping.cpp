#include <map>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "node/agent/gpus/attribution.hpp"
#include "node/agent/gpus/kernel_files.hpp"
#include "node/agent/gpus/usage_monitor.hpp"

namespace cellshare::agent {
namespace {

// Sorted, and without repeats, each of which would be a duplicate series.
std::string job_lines(const GpuDevice& gpu, const std::vector<NodePod>& pods) {
  std::set<std::string> jobs;
  for (const NodePod& pod : pods) {
    if (pod.allocation && grant_on(pod.allocation->gpus, gpu) != nullptr)
      jobs.insert(fmt::format("{}/{}\n", pod.space, pod.name));
  }
  std::string text;
  for (const std::string& job : jobs) text += job;
  return text;
}

}  // namespace

void write_job_mapping(const std::filesystem::path& folder, const Hardware& hardware,
                       const std::vector<NodePod>& pods) {
  std::map<int, std::string> files;
  for (const int stale : numbered_entries(folder)) files[stale] = "";
  for (const FoundGpu& gpu : hardware.gpus) files[gpu.device.index] = job_lines(gpu.device, pods);
  try {
    std::filesystem::create_directories(folder);
    for (const auto& [index, text] : files) {
      const auto file = folder / std::to_string(index);
      if (text.empty()) {
        std::filesystem::remove(file);
      } else if (kernel_text(file) != trim(text)) {
        replace_file(file, text);  // dcgm-exporter ignores its draft, whose name is no index
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    reject("cannot write the job mapping in {}: {}", folder.string(), error.code().message());
  }
}

}  // namespace cellshare::agent

#include "node/agent/gpus/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "node/agent/gpus/boot_memo.hpp"
#include "node/agent/gpus/driver.hpp"

namespace cellshare::agent {
namespace {

constexpr int kUnplaced = -1;

// Empty for a GPU that does not answer.
std::string identity_of(const FoundGpu& gpu) {
  if (!gpu.device.uuid.empty() || gpu.device_files.empty()) return gpu.device.uuid;
  return gpu.device_files.front();
}

// The lasting index of each GPU found, since drivers renumber the rest when one vanishes.
std::vector<int> lasting_indices(const std::vector<FoundGpu>& known,
                                 const std::vector<FoundGpu>& found) {
  std::vector<int> indices;
  for (const FoundGpu& gpu : found) {
    const std::string identity = identity_of(gpu);
    const auto same = std::ranges::find(known, identity, identity_of);
    const bool recognized = !identity.empty() && same != known.end();
    indices.push_back(recognized ? same->device.index : kUnplaced);
  }
  const auto known_count = static_cast<int>(known.size());
  int next = known_count;
  for (int position = 0; position < std::ssize(found); ++position) {
    if (indices[position] != kUnplaced) continue;
    if (position < known_count && std::ranges::count(indices, position) == 0) {
      indices[position] = position;
    } else if (next < kMostGpusPerNode &&
               (known.empty() || !identity_of(found[position]).empty())) {
      indices[position] = next++;
    }
  }
  return indices;
}

Hardware updated(Hardware known, const Hardware& found, const std::string& fault_if_missing) {
  const std::vector<int> indices = lasting_indices(known.gpus, found.gpus);
  for (FoundGpu& gpu : known.gpus) gpu.fault = fault_if_missing;
  std::vector<int> answering;  // positions in `found`
  for (int position = 0; position < std::ssize(found.gpus); ++position) {
    const int index = indices[position];
    const FoundGpu& gpu = found.gpus[position];
    if (index == kUnplaced) continue;
    if (index == std::ssize(known.gpus)) known.gpus.push_back(gpu);
    known.gpus[index].fault = gpu.fault;
    if (gpu.device_files.empty()) continue;
    known.gpus[index] = gpu;
    answering.push_back(position);
  }

  LinkMatrix links(static_cast<int>(known.gpus.size()));
  for (int a = 0; a < known.links.size(); ++a) {
    for (int b = 0; b < a; ++b) links.set(a, b, known.links.at(a, b));
  }
  for (const int a : answering) {
    for (const int b : answering) links.set(indices[a], indices[b], found.links.at(a, b));
  }
  known.links = std::move(links);
  known.driver = found.driver;
  if (!found.gpus.empty())
    std::tie(known.dev, known.libraries) = std::tie(found.dev, found.libraries);
  for (int index = 0; FoundGpu & gpu : known.gpus) {
    gpu.device.index = index++;
    gpu.device.healthy = gpu.fault.empty();
  }
  return known;
}

}  // namespace

Gpus::Gpus(HostPaths paths, std::vector<std::uint64_t> fatal_xids)
    : memo_(std::make_unique<BootMemo>(paths, "gpus")) {
  try {
    for (GpuDevice& device : read_inventory(memo_->text()))
      known_.gpus.push_back({std::move(device)});
  } catch (const InputError&) {  // this is the first run since the node booted
  }
  drivers_.push_back(nvidia_driver(paths, std::move(fatal_xids)));
  drivers_.push_back(amd_driver(std::move(paths)));
}

Gpus::~Gpus() = default;

Hardware Gpus::discover() {
  const std::scoped_lock lock(mutex_);
  absences_.clear();
  for (const auto& driver : drivers_) {
    if (chosen_ != nullptr && driver.get() != chosen_) continue;
    try {
      known_ = updated(known_, driver->discover(), "the driver no longer lists it");
      chosen_ = driver.get();
      absences_.clear();
      memo_->keep(write_inventory(known_.devices()));
      return known_;
    } catch (const std::exception& error) {
      absences_.emplace_back(error.what());
    }
  }
  // Or the scheduler would go on placing pods on the last inventory.
  known_ = updated(known_, {}, "the driver has failed: " + absences_.back());
  return known_;
}

void Gpus::release() {
  const std::scoped_lock lock(mutex_);
  if (chosen_ != nullptr) chosen_->release();
}

std::vector<GpuUse> Gpus::measure() {
  const std::scoped_lock lock(mutex_);
  std::vector<GpuUse> uses;
  uses.reserve(known_.gpus.size());
  for (const FoundGpu& gpu : known_.gpus)
    uses.push_back(chosen_ != nullptr ? chosen_->measure(gpu) : GpuUse{});
  return uses;
}

std::string Gpus::why_none() const {
  const std::scoped_lock lock(mutex_);
  return fmt::format("{}", fmt::join(absences_, "\n"));
}

}  // namespace cellshare::agent

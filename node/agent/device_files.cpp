#include "node/agent/device_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace cellshare::agent {
namespace {

// The runtime skips symbolic links, and gives the container's file the copy's mode and owner.
void copy_device_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  const auto last_error = [] { return std::generic_category().message(errno); };
  struct stat original {};
  if (stat(from.c_str(), &original) != 0) reject("cannot read {}: {}", from.string(), last_error());
  if (!S_ISCHR(original.st_mode)) reject("{} is not a device file", from.string());
  std::filesystem::create_directories(to.parent_path());
  if (mknod(to.c_str(), S_IFCHR, original.st_rdev) != 0 ||
      chmod(to.c_str(), original.st_mode & ACCESSPERMS) != 0 ||
      chown(to.c_str(), original.st_uid, original.st_gid) != 0) {
    reject("cannot make the device file {}: {}; the agent must run privileged", to.string(),
           last_error());
  }
}

// False if the grant names none.
bool add_instance(const GpuGrant& grant, const Hardware& hardware, DeviceFiles& files) {
  for (const FoundGpu& card : hardware.gpus) {
    for (std::size_t number = 0; number < card.instances.size(); ++number) {
      if (card.device.mig_instances[number].uuid != grant.uuid) continue;
      files.insert(card.device_files.begin(), card.device_files.end());
      files.insert(card.instances[number].capabilities.begin(),
                   card.instances[number].capabilities.end());
      return true;
    }
  }
  return false;
}

}  // namespace

DeviceFiles device_files_for(const std::vector<GpuGrant>& grants, const Hardware& hardware) {
  DeviceFiles files;
  for (const GpuGrant& grant : grants) {
    if (add_instance(grant, hardware, files)) continue;
    // Indices can shift at a reboot, so one counts only where the scheduler knew no UUID.
    const auto gpu = std::ranges::find_if(hardware.gpus, [&](const FoundGpu& each) {
      return grant.uuid.empty() ? each.device.index == grant.index : each.device.uuid == grant.uuid;
    });
    if (gpu == hardware.gpus.end()) {
      reject("the pod was given the GPU {}, which this node does not have; create the pod again",
             device_list({grant}));
    }
    if (gpu->device_files.empty()) {
      reject("the GPU {} has no device files: {}", device_list({grant}), gpu->fault);
    }
    files.insert(gpu->device_files.begin(), gpu->device_files.end());
  }
  return files;
}

void copy_device_files(const DeviceFiles& files, const std::filesystem::path& dev,
                       const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  for (const auto& file : files) copy_device_file(dev / file, folder / file);
}

}  // namespace cellshare::agent

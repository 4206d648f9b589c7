#pragma once

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/gpus/nvml.hpp"

namespace cellshare::agent {

// Adds the card's MIG mode and its instances as they are now. `dev` has the driver's device files.
void read_mig(const nvml::Library& library, nvml::Device card, unsigned minor,
              const std::filesystem::path& proc, const std::filesystem::path& dev, FoundGpu& gpu);

}  // namespace cellshare::agent

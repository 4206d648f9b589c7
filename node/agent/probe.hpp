#pragma once

#include <filesystem>
#include <string>

namespace cellshare::agent {

// What a program in this container gets when it loads the driver, as JSON: `gpus`, each with a
// `model` and for NVIDIA a `uuid`; or an `error`. It takes no GPU memory.
std::string probe(const std::filesystem::path& dev);

}  // namespace cellshare::agent

#pragma once

#include <fmt/format.h>

#include "base/quantity.hpp"
#include "scheduler/model/node_spec.hpp"

namespace cellshare::testing {

inline constexpr std::int64_t kCardBytes = 16 * kGiB;

inline NodeSpec gpu_node(const std::string& name, int gpus, const std::string& model = "T4",
                         int model_priority = 0) {
  NodeSpec spec{.name = name,
                .managed = true,
                .allocatable = {64'000, 256 * kGiB, 110},
                .links = LinkMatrix(gpus)};
  for (int index = 0; index < gpus; ++index) {
    spec.gpus.push_back({{index, fmt::format("GPU-{}-{}", name, index), model, kCardBytes},
                         fmt::format("{}/{}", name, index + 1),
                         model_priority});
  }
  return spec;
}

}  // namespace cellshare::testing

#pragma once

#include <string>

namespace cellshare {

struct SchedulerConfigOptions {
  std::string url = "http://127.0.0.1:8888";
  std::string kubeconfig;
};

// A KubeSchedulerConfiguration, as YAML.
std::string scheduler_config(const SchedulerConfigOptions& options);

}  // namespace cellshare

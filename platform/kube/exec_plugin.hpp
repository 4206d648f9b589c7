#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "platform/kube/kubeconfig.hpp"

namespace cellshare::kube {

struct ExecCredential {
  std::string token;
  std::string certificate;
  std::string key;
  std::optional<std::chrono::system_clock::time_point> expires;
};

// Runs the kubeconfig's credential plugin, on our terminal if it may prompt. Throws InputError.
ExecCredential run_exec_plugin(const Access& access);

}  // namespace cellshare::kube

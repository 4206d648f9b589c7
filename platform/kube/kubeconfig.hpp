#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "platform/http/client.hpp"

namespace cellshare::kube {

struct ExecPlugin {
  enum class Prompts { kNever, kIfAvailable, kAlways };

  std::string api_version;
  std::vector<std::string> command;
  std::vector<std::pair<std::string, std::string>> environment;
  bool wants_cluster_info = false;
  std::string install_hint;
  Prompts prompts = Prompts::kIfAvailable;
  bool attended = false;  // somebody can interrupt it, so it may take as long as it likes
};

// How to reach an API server. Files are named, not read, where their content may rotate.
struct Access {
  std::string source;  // for the log
  std::string server;
  std::string proxy;  // its URL; empty for none
  std::string space;  // the context's namespace, if it names one
  http::TlsOptions tls;
  std::filesystem::path certificate_file;
  std::filesystem::path key_file;
  std::string token;
  std::filesystem::path token_file;
  std::optional<ExecPlugin> exec;
};

// The given kubeconfig, else $KUBECONFIG, else the pod's service account, else ~/.kube/config.
// The context is its current one unless given. Throws InputError.
Access find_access(const std::string& kubeconfig, const std::string& context = "");

}  // namespace cellshare::kube

#include "platform/kube/exec_plugin.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace cellshare::kube {
namespace {

constexpr auto kUnattendedPatience = std::chrono::seconds(120);
constexpr std::size_t kLargestOutput = 1 << 20;

bool may_prompt(const ExecPlugin& plugin) {
  return plugin.prompts != ExecPlugin::Prompts::kNever && isatty(STDIN_FILENO) != 0;
}

std::string exec_info(const Access& access) {
  OrderedJson spec{{"interactive", may_prompt(*access.exec)}};
  if (access.exec->wants_cluster_info) {
    OrderedJson& cluster = spec["cluster"];
    cluster["server"] = access.server;
    cluster["certificate-authority-data"] = http::encode_base64(access.tls.authorities);
    if (!access.tls.server_name.empty()) cluster["tls-server-name"] = access.tls.server_name;
    if (access.tls.skip_verify) cluster["insecure-skip-tls-verify"] = true;
    if (!access.proxy.empty()) cluster["proxy-url"] = replaced(access.proxy, "socks5h:", "socks5:");
  }
  return dump_json(
      {{"kind", "ExecCredential"}, {"apiVersion", access.exec->api_version}, {"spec", spec}});
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

// 0, or the reason that it did not start.
int spawn(const Access& access, int output, pid_t& child) {
  auto variables = access.exec->environment;
  variables.emplace_back("KUBERNETES_EXEC_INFO", exec_info(access));
  std::vector<std::string> environment;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    environment.emplace_back(*inherited);
  }
  for (const auto& [name, value] : variables) {
    const std::string prefix = name + '=';
    std::erase_if(environment, [&](const std::string& each) { return each.starts_with(prefix); });
    environment.push_back(prefix + value);
  }
  auto command = access.exec->command;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!may_prompt(*access.exec))
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // The server blocks its stop signals, and a child would inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int failure = posix_spawnp(&child, command[0].c_str(), &files, &attributes,
                                   pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return failure;
}

// Nothing if the output is too long or too late.
std::optional<std::string> read_output(int input, bool attended) {
  const auto deadline = attended ? std::chrono::steady_clock::time_point::max()
                                 : std::chrono::steady_clock::now() + kUnattendedPatience;
  std::string output;
  std::array<char, 4096> block{};
  while (std::chrono::steady_clock::now() < deadline && output.size() < kLargestOutput) {
    pollfd readable{input, POLLIN, 0};
    if (poll(&readable, 1, 100) <= 0) continue;
    const auto count = read(input, block.data(), block.size());
    if (count <= 0) return output;
    output.append(block.data(), count);
  }
  return std::nullopt;
}

std::string output_of_plugin(const Access& access) {
  if (access.exec->prompts == ExecPlugin::Prompts::kAlways && !may_prompt(*access.exec))
    reject("its interactiveMode is Always, and standard input is no terminal; run this in one");
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  pid_t child = 0;
  const int failure = spawn(access, ends[1], child);
  close(ends[1]);
  const auto output = failure == 0 ? read_output(ends[0], access.exec->attended) : std::nullopt;
  close(ends[0]);
  if (failure != 0) {
    reject("cannot run it: {}. {}", std::generic_category().message(failure),
           access.exec->install_hint);
  }
  if (!output) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  if (!output && access.exec->attended) reject("it printed more than the limit of 1 MiB");
  if (!output) reject("it gave no answer within {} s and 1 MiB", kUnattendedPatience.count());
  if (status != 0) reject("it failed; its own message is above");
  return *output;
}

}  // namespace

ExecCredential run_exec_plugin(const Access& access) {
  try {
    JsonParser parser;
    const JsonView status = parser.parse(output_of_plugin(access))["status"];
    ExecCredential credential{status["token"].string(), status["clientCertificateData"].string(),
                              status["clientKeyData"].string(),
                              parse_timestamp(status["expirationTimestamp"].text())};
    if (credential.token.empty() && credential.certificate.empty()) {
      reject("it printed neither a token nor a certificate");
    }
    return credential;
  } catch (const InputError& error) {
    reject("credential plugin {}: {}", access.exec->command[0], error.what());
  }
}

}  // namespace cellshare::kube

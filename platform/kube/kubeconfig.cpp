#include "platform/kube/kubeconfig.hpp"

#include <yaml-cpp/yaml.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/yaml_documents.hpp"
#include "platform/http/proxy.hpp"

namespace cellshare::kube {
namespace {

namespace fs = std::filesystem;
constexpr std::size_t kLimitMib = 16;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Part of a kubeconfig, whose relative paths start at its file's folder.
struct Section {
  YAML::Node node;
  fs::path folder;

  std::string text(const std::string& key) const {
    return node.IsMap() && node[key] && node[key].IsScalar() ? node[key].Scalar() : "";
  }
  bool flag(const std::string& key) const { return lower(text(key)) == "true"; }
  fs::path path(const std::string& key) const {
    return text(key).empty() ? fs::path() : folder / text(key);
  }
  std::string data(const std::string& key) const {
    try {
      return http::decode_base64(text(key));
    } catch (const InputError& error) {
      reject("{} is {}", key, error.what());
    }
  }
};

// As in kubectl, the first file that has the name wins.
Section named(const std::vector<Section>& files, const std::string& kind, const std::string& name) {
  for (const Section& file : files) {
    for (const YAML::Node& item : file.node[kind + "s"]) {
      if (Section{item}.text("name") != name) continue;
      return {item[kind] ? item[kind] : YAML::Node(), file.folder};
    }
  }
  reject("there is no {} named {}; see `kubectl config get-contexts`", kind, quote(name));
}

ExecPlugin::Prompts read_prompts(const std::string& mode) {
  if (mode == "Never") return ExecPlugin::Prompts::kNever;
  if (mode == "Always") return ExecPlugin::Prompts::kAlways;
  if (mode.empty() || mode == "IfAvailable") return ExecPlugin::Prompts::kIfAvailable;
  reject("interactiveMode is {}; write Never, IfAvailable or Always", quote(mode));
}

ExecPlugin read_exec(const Section& exec) {
  const std::string program = exec.text("command");
  if (program.empty()) reject("the user's exec has no command");
  ExecPlugin plugin{
      .api_version = exec.text("apiVersion"),
      .command = {program.find('/') == std::string::npos ? program : exec.path("command").string()},
      .wants_cluster_info = exec.flag("provideClusterInfo"),
      .install_hint = exec.text("installHint"),
      .prompts = read_prompts(exec.text("interactiveMode"))};
  for (const YAML::Node& argument : exec.node["args"]) plugin.command.push_back(argument.Scalar());
  for (const YAML::Node& variable : exec.node["env"]) {
    plugin.environment.emplace_back(Section{variable}.text("name"),
                                    Section{variable}.text("value"));
  }
  return plugin;
}

void read_user(const Section& user, Access& access) {
  access.tls.certificate = user.data("client-certificate-data");
  access.tls.key = user.data("client-key-data");
  access.certificate_file = user.path("client-certificate");
  access.key_file = user.path("client-key");
  access.token = user.text("token");
  access.token_file = user.path("tokenFile");
  if (!user.node.IsMap()) return;
  if (const auto exec = user.node["exec"]; exec && exec.IsMap()) {
    access.exec = read_exec({exec, user.folder});
  }
  for (const char* key : {"auth-provider", "username", "as"}) {
    if (user.node[key] && !user.node[key].IsNull()) {
      reject("the user's {} is not supported; use a token, a client certificate or exec", key);
    }
  }
}

Access read_files(const std::vector<fs::path>& paths, std::string current) {
  std::vector<Section> files;
  for (const fs::path& path : paths) {
    const auto documents = yaml_documents(read_file(path, kLimitMib));
    files.push_back(
        {documents.empty() ? YAML::Node() : documents[0], fs::absolute(path).parent_path()});
    if (current.empty()) current = files.back().text("current-context");
  }
  if (current.empty()) reject("current-context is not set; run `kubectl config use-context NAME`");
  const Section context = named(files, "context", current);
  const Section cluster = named(files, "cluster", context.text("cluster"));

  Access access{.server = cluster.text("server"),
                .space = context.text("namespace"),
                .tls = {.authorities = cluster.data("certificate-authority-data"),
                        .server_name = cluster.text("tls-server-name"),
                        .skip_verify = cluster.flag("insecure-skip-tls-verify")}};
  const std::string proxy = cluster.text("proxy-url");
  access.proxy = proxy.empty() ? http::proxy_from_environment(access.server)
                               : http::checked_proxy(proxy, "proxy-url");
  if (const auto file = cluster.path("certificate-authority");
      access.tls.authorities.empty() && !file.empty()) {
    access.tls.authorities = read_file(file, kLimitMib);
  }
  if (!context.text("user").empty()) read_user(named(files, "user", context.text("user")), access);
  return access;
}

Access read_kubeconfig(const std::string& source, const std::vector<fs::path>& paths,
                       const std::string& context) {
  try {
    Access access = read_files(paths, context);
    access.source = source;
    return access;
  } catch (const std::runtime_error& error) {
    reject("kubeconfig {}: {}", source, error.what());
  }
}

Access service_account(const std::string& host) {
  const fs::path folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool ipv6 = host.find(':') != std::string::npos;
  return {.source = "the pod's service account",
          .server = fmt::format("https://{}:{}", ipv6 ? '[' + host + ']' : host,
                                environment("KUBERNETES_SERVICE_PORT")),
          .tls = {.authorities = read_file(folder / "ca.crt", kLimitMib)},
          .token_file = folder / "token"};
}

}  // namespace

Access find_access(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return read_kubeconfig(kubeconfig, {kubeconfig}, context);
  if (const std::string list = environment("KUBECONFIG"); !list.empty()) {
    std::vector<fs::path> paths;
    for (const auto path : tokens(list, ":")) {
      if (fs::exists(path)) paths.emplace_back(path);
    }
    if (paths.empty()) reject("KUBECONFIG is {}, which names no file that exists", quote(list));
    return read_kubeconfig(list, paths, context);
  }
  if (const auto host = environment("KUBERNETES_SERVICE_HOST"); !host.empty() && context.empty()) {
    return service_account(host);
  }
  const fs::path usual = fs::path(environment("HOME")) / ".kube/config";
  if (fs::exists(usual)) return read_kubeconfig(usual, {usual}, context);
  reject("no cluster found; give --kubeconfig FILE, set KUBECONFIG, or run in a pod");
}

}  // namespace cellshare::kube

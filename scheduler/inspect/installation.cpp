#include "scheduler/inspect/installation.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace cellshare {
namespace {

std::vector<Document> labelled(Remote& remote, const std::string& path, std::string_view component,
                               std::string_view instance = {}) {
  std::string selector =
      fmt::format("app.kubernetes.io/name=cellshare,app.kubernetes.io/component={}", component);
  if (!instance.empty()) selector += fmt::format(",app.kubernetes.io/instance={}", instance);
  std::vector<Document> found;
  remote.list(path, "&labelSelector=" + http::encode(selector),
              [&](JsonView object) { found.emplace_back(object.dump()); });
  return found;
}

std::vector<Document> scheduler_deployments(Remote& remote, const std::string& ns) {
  const auto in = [&](const std::string& where) {
    return labelled(remote, api_path("/apis/apps/v1", where, "deployments"), "scheduler");
  };
  try {
    return in("");
  } catch (const Forbidden&) {  // the user may still be allowed into the chart's namespace
  }
  try {
    if (auto found = in(ns); !found.empty()) return found;
  } catch (const Forbidden&) {
  }
  return in("cellshare");
}

}  // namespace

std::optional<Installation> Installation::find(Remote& remote, const std::string& ns) {
  std::vector<std::string> names;
  std::vector<Installation> all;
  for (Document& deployment : scheduler_deployments(remote, ns)) {
    all.push_back(Installation(std::move(deployment)));
    names.push_back(all.back().ns() + '/' + all.back().name());
  }
  if (all.empty()) return std::nullopt;
  if (all.size() > 1) std::erase_if(all, [&](const Installation& each) { return each.ns() != ns; });
  if (all.size() != 1) {
    reject(
        "cellshare is installed more than once ({}); a cluster takes one, so uninstall the rest, "
        "or choose by its namespace with -n",
        fmt::join(names, ", "));
  }
  return all.front();
}

JsonView Installation::container(std::string_view name) const {
  for (const JsonView each : pod_spec()["containers"].items()) {
    if (each["name"].text() == name) return each;
  }
  return {};
}

std::vector<std::string> Installation::flags(std::string_view name) const {
  std::vector<std::string> values;
  for (const JsonView argument : container("cellshare")["args"].items()) {
    const std::string_view text = argument.text();
    if (text.substr(0, text.find('=')) == name)
      values.emplace_back(text.substr(std::min(name.size() + 1, text.size())));
  }
  return values;
}

std::string Installation::flag(std::string_view name) const {
  const auto values = flags(name);
  return values.empty() ? "" : values.back();
}

std::vector<Document> Installation::parts(Remote& remote, std::string_view prefix,
                                          std::string_view kind, std::string_view component) const {
  return labelled(remote, api_path(prefix, ns(), kind), component,
                  deployment_["metadata"]["labels"]["app.kubernetes.io/instance"].text());
}

std::optional<std::string> Installation::config(Remote& remote) const {
  for (const Document& map : parts(remote, "/api/v1", "configmaps", "config")) {
    if (const JsonView text = map["data"]["kubeshare-config.yaml"]) return text.string();
  }
  return std::nullopt;
}

std::optional<std::string> Installation::last_good_config(Remote& remote) const {
  for (const Document& map : parts(remote, "/api/v1", "configmaps", "config-backup")) {
    for (const char* key : {"kubeshare-config.yaml", "initial-kubeshare-config.yaml"}) {
      if (const JsonView text = map["data"][key]) return text.string();
    }
  }
  return std::nullopt;
}

PrometheusAccess Installation::prometheus(Remote& remote) const {
  PrometheusAccess access{.url = flag("--prometheus")};
  if (access.url.empty()) return access;
  if (!flag("--prometheus-token-file").empty() || !flag("--prometheus-user").empty())
    reject("{} needs credentials; give them, with --prometheus", access.url);

  const http::Url url = http::split_url(access.url);
  const auto labels = tokens(url.host, ".");
  const bool surely_inside = labels.size() > 2 && labels[2] == "svc";
  if (labels.empty() || url.host == "localhost" || (labels.size() > 2 && !surely_inside))
    return access;
  const std::string services =
      api_path("/api/v1", labels.size() > 1 ? std::string(labels[1]) : ns(), "services");
  if (!surely_inside && !remote.get(services + '/' + http::encode(labels[0]))) return access;
  const std::string proxy = fmt::format("{}/{}:{}:{}/proxy{}", services, url.scheme,
                                        http::encode(labels[0]), url.port, url.path);
  access.relay = [&remote, proxy](http::Call call) {
    call.target.insert(0, proxy);
    http::Reply reply = remote.send(call);
    if (reply.ok() || !kube::is_status(reply)) return reply;  // Prometheus' own
    const std::string failure = "through the API server's proxy: " + kube::describe_failure(reply);
    if (reply.status == 403) throw Forbidden(failure);
    throw InputError(failure);
  };
  return access;
}

}  // namespace cellshare

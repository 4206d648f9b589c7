#include "platform/kube/kept_text.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "base/threads.hpp"

namespace cellshare::kube {

KeptText::KeptText(Access access, std::string_view space, std::string_view name, std::string key)
    : api_(std::move(access)),
      path_(fmt::format("/api/v1/namespaces/{}/configmaps/{}", http::encode(space),
                        http::encode(name))),
      key_(std::move(key)) {}

std::string KeptText::send(const http::Call& call, const std::stop_token& stop) {
  try {
    http::Reply reply = api_.send(call, stop);
    if (!reply.ok()) reject("{} {}: {}", call.method, path_, describe_failure(reply));
    return std::move(reply.body);
  } catch (const http::TransportError& error) {
    reject("{} {}: {}", call.method, path_, error.what());
  }
}

std::string KeptText::fetch() {
  JsonParser parser;
  const JsonView data = parser.parse(send({.target = path_}, {}))["data"];
  return (data[key_] ? data[key_] : data["initial-" + key_]).string();
}

void KeptText::keep(const std::string& text) {
  writer_ = {};  // ends the last write first, so that it cannot follow this one
  writer_ = std::jthread([this, text](const std::stop_token& stop) {
    OrderedJson change;
    change["data"][key_] = text;
    for (std::chrono::seconds wait(1);; wait = std::min(2 * wait, std::chrono::seconds(60))) {
      try {
        JsonParser parser;
        if (parser.parse(send({.target = path_}, stop))["data"][key_].text() != text)
          send({"PATCH", path_, "application/merge-patch+json", dump_json(change)}, stop);
        return;
      } catch (const InputError& error) {
        if (!stop.stop_requested())
          spdlog::warn("cannot keep a copy of {}: {}", key_, error.what());
      }
      if (!pause_for(stop, wait)) return;
    }
  });
}

}  // namespace cellshare::kube

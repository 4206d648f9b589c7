#include "node/agent/events.hpp"

#include <spdlog/spdlog.h>

#include "base/json_writer.hpp"
#include "base/timestamp.hpp"

namespace cellshare::agent {

void post_event(kube::Api& api, const std::string& node_name, const Subject& subject,
                const Notice& notice, const std::stop_token& stop) {
  const bool is_pod = !subject.space.empty();
  spdlog::log(notice.warning ? spdlog::level::warn : spdlog::level::info, "{}{}",
              is_pod ? fmt::format("pod {}/{}: ", subject.space, subject.name) : "",
              notice.message);
  const std::string now = format_timestamp(std::chrono::system_clock::now());
  const OrderedJson event{{"metadata", {{"generateName", "cellshare-agent."}}},
                          {"type", notice.warning ? "Warning" : "Normal"},
                          {"reason", notice.reason},
                          {"involvedObject",
                           {{"apiVersion", "v1"},
                            {"kind", is_pod ? "Pod" : "Node"},
                            {"namespace", subject.space},
                            {"name", subject.name},
                            {"uid", subject.uid}}},
                          {"source", {{"component", "cellshare-agent"}, {"host", node_name}}},
                          {"message", notice.message},
                          {"count", 1},
                          {"firstTimestamp", now},
                          {"lastTimestamp", now}};
  try {
    const auto reply = api.send(
        {.method = "POST",
         .target = fmt::format("/api/v1/namespaces/{}/events", is_pod ? subject.space : "default"),
         .content_type = "application/json",
         .body = dump_json(event)},
        stop);
    if (!reply.ok()) spdlog::warn("cannot post the event: {}", kube::describe_failure(reply));
  } catch (const http::TransportError& error) {
    spdlog::warn("cannot post the event: {}", error.what());
  }
}

}  // namespace cellshare::agent

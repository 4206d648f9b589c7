#include "platform/kube/informer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/threads.hpp"
#include "platform/kube/list.hpp"

namespace cellshare::kube {
namespace {

constexpr std::size_t kEventLimitMib = 16;  // etcd stores 1.5 MiB of an object
using std::chrono::milliseconds;

constexpr int kWatchSeconds = 80;  // within the client's patience, as an idle watch may be silent
constexpr milliseconds kFirstBackoff{100};
constexpr milliseconds kLongestBackoff{3000};

}  // namespace

Informer::Informer(Api& api, std::string path, const std::string& field_selector,
                   Observer& observer)
    : api_(api),
      path_(std::move(path)),
      query_(field_selector.empty() ? "" : "&fieldSelector=" + http::encode(field_selector)),
      observer_(observer),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Informer::relist() {
  const std::lock_guard lock(mutex_);
  interrupt_.request_stop();
}

void Informer::run(const std::stop_token& stop) {
  milliseconds backoff{0};
  while (pause_for(stop, backoff)) {
    std::stop_source round;
    {
      const std::lock_guard lock(mutex_);
      if (interrupt_.stop_requested()) {
        interrupt_ = {};
        version_.clear();
      }
      round = interrupt_;
    }
    const std::stop_callback on_stop(stop, [&] { round.request_stop(); });
    const auto began = std::chrono::steady_clock::now();
    milliseconds asked_wait{0};
    try {
      if (version_.empty()) list(round.get_token());
      watch(round.get_token());
    } catch (const Setback& setback) {
      spdlog::warn("{}: {}; trying again", path_, setback.what());
      // 504 is "Too large resource version": the store was restored, or this replica is behind.
      if (setback.status == 410 || setback.status == 504) version_.clear();
      asked_wait = setback.retry_after;
    } catch (const http::TransportError& error) {
      if (!round.stop_requested()) spdlog::warn("{}: {}; trying again", path_, error.what());
    } catch (const std::exception& error) {
      spdlog::error("{}: {}; listing again", path_, error.what());
      version_.clear();
    }
    connected_ = false;
    const bool lasted = std::chrono::steady_clock::now() - began > kLongestBackoff;
    backoff = round.stop_requested() || lasted
                  ? milliseconds(0)
                  : std::clamp(2 * backoff, kFirstBackoff, kLongestBackoff);
    backoff = std::max(backoff, asked_wait);
  }
}

void Informer::list(const std::stop_token& stop) {
  observer_.list_begins();
  const std::string version = list_all(
      api_, path_, query_, [this](JsonView item) { observer_.changed(item); }, stop);
  observer_.list_ends(stop);
  version_ = version;
}

void Informer::watch(const std::stop_token& stop) {
  std::string unread;
  const auto on_bytes = [&](std::string_view bytes) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      unread += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      on_event(unread);
      unread.clear();
    }
    unread += bytes;
    if (unread.size() > kEventLimitMib << 20)
      throw http::TransportError(
          fmt::format("an event is over the limit of {} MiB", kEventLimitMib));
  };
  connected_ = true;
  const auto reply =
      api_.stream({.target = fmt::format(
                       "{}?watch=1&allowWatchBookmarks=true&timeoutSeconds={}{}&resourceVersion={}",
                       path_, kWatchSeconds, query_, http::encode(version_))},
                  stop, on_bytes);
  if (!reply.ok()) throw Setback(reply);
}

void Informer::on_event(std::string_view line) {
  const JsonView event = event_parser_.parse(line);
  const std::string_view type = event["type"].text();
  const JsonView object = event["object"];
  if (type == "ERROR") {
    throw Setback({.status = static_cast<int>(object["code"].integer().value_or(410)),
                   .body = object.dump()});
  }
  if (type == "DELETED") {
    observer_.deleted(object);
  } else if (type != "BOOKMARK") {
    observer_.changed(object);
  }
  version_ = object["metadata"]["resourceVersion"].text();
}

}  // namespace cellshare::kube

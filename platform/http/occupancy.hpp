#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

namespace cellshare::http {

// What a listener's connections hold in all. Past a limit it drops those that have gone longest
// without progress, so that a newcomer such as a probe is always served. Thread-safe.
class Occupancy {
  struct Entry {
    std::function<void()> drop;
    std::size_t bytes = 0;
    std::list<Entry>* list = nullptr;
  };

 public:
  using Seat = std::list<Entry>::iterator;

  Occupancy(std::size_t most_connections, std::size_t most_bytes)
      : most_connections_(most_connections), most_bytes_(most_bytes) {}

  // `drop` closes the connection. It runs within another's call of `enter` or `hold`.
  Seat enter(std::function<void()> drop);
  // The connection has made progress, and now buffers so much.
  void hold(Seat seat, std::size_t bytes);
  // Keeps it from being dropped until its next `hold`. False if too many wait already.
  bool await_answer(Seat seat);
  bool was_dropped(Seat seat);
  void leave(Seat seat);

 private:
  void move(Seat seat, std::list<Entry>& to, std::size_t bytes);

  const std::size_t most_connections_;
  const std::size_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> active_;  // the stalest first
  std::list<Entry> waiting_;
  std::list<Entry> dropped_;
  std::size_t bytes_ = 0;
};

// For one listener. A process has one large one, up to three of 512, and its own calls.
inline std::size_t affordable_connections(std::size_t descriptors) {
  constexpr std::size_t kForTheRest = 3072;
  return std::max(descriptors / 5, descriptors - std::min(descriptors, kForTheRest));
}

}  // namespace cellshare::http

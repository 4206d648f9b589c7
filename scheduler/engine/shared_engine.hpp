#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "scheduler/engine/engine.hpp"

namespace cellshare {

inline Time clock_now() {
  return std::chrono::steady_clock::now();
}

// An engine for several threads. Nothing waits for the network while it holds the engine.
class SharedEngine {
 public:
  // The engine, for as long as this lives.
  class Lock {
   public:
    explicit Lock(SharedEngine& shared)
        : lock_(shared.mutex_), shared_(shared), began_(clock_now()) {
      shared_.held_since_ = began_;
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      shared_.queue_length_ = shared_.engine_.state().queue_length();
      shared_.held_since_ = kNever;
      if (const auto held = clock_now() - began_; held > shared_.longest_hold_.load())
        shared_.longest_hold_ = held;
    }

    Engine* operator->() const { return &shared_.engine_; }
    Engine& operator*() const { return shared_.engine_; }

   private:
    std::lock_guard<std::mutex> lock_;
    SharedEngine& shared_;
    Time began_;
  };

  Lock lock() { return Lock(*this); }

  // These don't wait for the engine.
  std::size_t queue_length() const { return queue_length_; }
  Time held_since() const { return held_since_; }
  // Since the last call.
  Time::duration take_longest_hold() { return longest_hold_.exchange({}); }

 private:
  std::mutex mutex_;
  Engine engine_;
  std::atomic<std::size_t> queue_length_ = 0;
  std::atomic<Time> held_since_ = kNever;
  std::atomic<Time::duration> longest_hold_{};
};

}  // namespace cellshare

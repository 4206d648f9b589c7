#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "scheduler/engine/engine.hpp"
#include "scheduler/engine/sidelines.hpp"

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
      shared_.note_hold(began_, clock_now());
    }

    Engine* operator->() const { return &shared_.engine_; }
    Engine& operator*() const { return shared_.engine_; }
    Sidelines& sidelines() const { return shared_.sidelines_; }

   private:
    std::lock_guard<std::mutex> lock_;
    SharedEngine& shared_;
    Time began_;
  };

  Lock lock() { return Lock(*this); }

  // These don't wait for the engine.
  std::size_t queue_length() const { return queue_length_; }
  Time held_since() const { return held_since_; }
  // In the last one to two minutes, so that every scraper sees it.
  Time::duration longest_hold() const { return std::max(longest_.load(), longest_before_.load()); }

 private:
  void note_hold(Time began, Time ended) {
    if (ended >= minute_ends_) {
      minute_ends_ = ended + std::chrono::minutes(1);
      longest_before_ = longest_.exchange({});
    }
    longest_ = std::max(longest_.load(), ended - began);
  }

  std::mutex mutex_;
  Engine engine_;
  Sidelines sidelines_;
  std::atomic<std::size_t> queue_length_ = 0;
  std::atomic<Time> held_since_ = kNever;
  Time minute_ends_;
  std::atomic<Time::duration> longest_{};
  std::atomic<Time::duration> longest_before_{};
};

}  // namespace cellshare

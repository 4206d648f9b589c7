#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cellshare::kit {

using Clock = std::chrono::steady_clock;

struct Command {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;  // added to our own
};

// A running program. It is killed, with all that it started, when this ends.
// The waits throw InputError, with the program's last words, once the deadline has passed.
class Child {
 public:
  static constexpr int kNotFound = 127;

  // Its output goes to files in `folder`.
  Child(const Command& command, const std::filesystem::path& folder, Clock::time_point deadline);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }
  std::string output() const;
  std::string errors() const;

  // As a shell gives it; nothing while the program runs.
  std::optional<int> status() const;
  int wait() const;
  // These also throw if the program fails.
  std::string output_once_done() const;
  void await_output(std::string_view text) const;

 private:
  void pause() const;
  [[noreturn]] void blame(std::string_view problem) const;

  std::string name_;
  std::filesystem::path output_, errors_;
  Clock::time_point deadline_;
  pid_t pid_ = 0;
};

}  // namespace cellshare::kit

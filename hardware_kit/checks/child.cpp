#include "hardware_kit/checks/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <span>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace cellshare::kit {
namespace {

constexpr std::size_t kMostOutputMiB = 16;

void redirect(int descriptor, const std::filesystem::path& file, int mode) {
  dup2(open(file.c_str(), mode | O_CLOEXEC), descriptor);
}

[[noreturn]] void become(Command command) {
  for (const auto& [name, value] : command.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words(command.words.size() + 1);
  for (std::size_t at = 0; std::string & word : command.words) words[at++] = word.data();
  execvp(command.words[0].c_str(), words.data());
  const int error = errno;
  fmt::print(stderr, "{}: {}\n", words[0], std::strerror(error));
  _exit(error == ENOENT ? Child::kNotFound : Child::kNotFound - 1);
}

// Without folders, and without the loader and its options.
std::string name_of(std::span<const std::string> words) {
  if (words[0].ends_with("/loader")) words = words.subspan(3);
  std::vector<std::string> short_words;
  for (const std::filesystem::path word : words) short_words.push_back(word.filename());
  return fmt::format("{}", fmt::join(short_words, " "));
}

}  // namespace

Child::Child(const Command& command, const std::filesystem::path& folder,
             Clock::time_point deadline)
    : name_(name_of(command.words)), deadline_(deadline) {
  static int count = 0;
  output_ = folder / fmt::format("{}.out", ++count);
  errors_ = folder / fmt::format("{}.err", count);
  write_file(output_, "");
  write_file(errors_, "");
  pid_ = fork();
  if (pid_ < 0) reject("cannot start {}: {}", name_, std::strerror(errno));
  setpgid(pid_, 0);  // on both sides, so that it holds whichever runs first
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, output_, O_WRONLY);
  redirect(STDERR_FILENO, errors_, O_WRONLY);
  become(command);
}

// It should be off the GPU before the next starts, but one that is stuck in the driver never is.
Child::~Child() {
  kill(-pid_, SIGKILL);
  for (int tries = 0; tries < 200 && waitpid(pid_, nullptr, WNOHANG) == 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

std::string Child::output() const {
  return read_file(output_, kMostOutputMiB);
}

std::string Child::errors() const {
  return read_file(errors_, kMostOutputMiB);
}

// It is not reaped here, so that its group's number stays ours to kill.
std::optional<int> Child::status() const {
  siginfo_t end{};
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) return {};
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

int Child::wait() const {
  while (!status()) pause();
  return *status();
}

std::string Child::output_once_done() const {
  if (wait() != 0) blame(fmt::format("ended with status {}", wait()));
  return output();
}

void Child::await_output(std::string_view text) const {
  for (; !status(); pause()) {
    if (output().find(text) != std::string::npos) return;
  }
  blame(fmt::format("ended with status {}", wait()));
}

void Child::pause() const {
  if (Clock::now() > deadline_) blame("ran out of time, and was stopped");
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void Child::blame(std::string_view problem) const {
  constexpr std::size_t kMostLines = 30;
  const std::string said = output() + errors();
  const auto all = lines(trim(said));
  reject("`{}` {}\n{}", name_, problem,
         fmt::join(std::span(all).last(std::min(all.size(), kMostLines)), "\n"));
}

}  // namespace cellshare::kit

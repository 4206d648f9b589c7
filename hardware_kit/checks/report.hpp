#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace cellshare::kit {

enum class Verdict { kPass, kFail, kSkipped };

inline Verdict pass_if(bool right) {
  return right ? Verdict::kPass : Verdict::kFail;
}

// Written to standard output and to a file as it grows, so a run that is cut short leaves its part.
class Report {
 public:
  // Throws InputError.
  explicit Report(std::filesystem::path file);

  void say(std::string_view text);
  void add(Verdict verdict, std::string_view check, std::string_view figures);

  // Writes the totals, and gives the exit status.
  [[nodiscard]] int finish(double seconds);

 private:
  int count(Verdict verdict) const { return counts_.at(static_cast<std::size_t>(verdict)); }

  std::filesystem::path path_;
  std::ofstream file_;
  std::array<int, 3> counts_{};
};

}  // namespace cellshare::kit

#include "hardware_kit/checks/report.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace cellshare::kit {

Report::Report(std::filesystem::path file) : path_(std::move(file)), file_(path_) {
  if (!file_) reject("cannot write {}; name another file with --output", path_.string());
}

void Report::say(std::string_view text) {
  file_ << text << std::endl;
  fmt::print("{}\n", text);
  std::fflush(stdout);
}

void Report::add(Verdict verdict, std::string_view check, std::string_view figures) {
  constexpr std::array kWords{"pass", "FAIL", "skipped"};
  const auto position = static_cast<std::size_t>(verdict);
  ++counts_.at(position);
  say(fmt::format("\n{:<8} {}", kWords.at(position), check));
  for (const auto line : tokens(figures, "\n")) say(fmt::format("{:<8} {}", "", line));
}

int Report::finish(double seconds) {
  say(fmt::format("\n{} passed, {} failed and {} skipped, in {:.0f} s.", count(Verdict::kPass),
                  count(Verdict::kFail), count(Verdict::kSkipped), seconds));
  if (!file_) reject("cannot write {}", path_.string());
  fmt::print("The report is in {}\n", path_.string());
  if (count(Verdict::kFail) > 0) return 1;
  return count(Verdict::kSkipped) > 0 ? 3 : 0;
}

}  // namespace cellshare::kit

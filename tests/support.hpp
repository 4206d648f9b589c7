#pragma once

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "base/error.hpp"

// Checks that a text holds a part, and shows the text if not.
#define CHECK_CONTAINS(text, part) \
  CHECK(doctest::String(std::string(text).c_str()) == doctest::Contains(std::string(part).c_str()))

namespace cellshare::testing {

// Runs a RapidCheck property on the same cases every time. RC_PARAMS="seed=7 max_success=10000"
// searches elsewhere and longer; only then is the seed that RapidCheck prints the one in use.
template <typename Property>
void check_property(Property&& property, int cases = 100) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = cases;
  if (std::getenv("RC_PARAMS") != nullptr) params = rc::detail::configuration().testParams;
  const auto result = rc::detail::checkTestable(std::forward<Property>(property),
                                                rc::detail::TestMetadata{}, params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), report.str());
}

// Within a property: a number from the whole range, both ends included, however early the case.
template <typename Number>
Number any_between(Number lowest, Number highest) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Number>(lowest, highest + 1));
}

// The message of the InputError that `action` throws, or "accepted".
template <typename Action>
std::string rejection(Action&& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

inline std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(CELLSHARE_SOURCE_DIR) / relative;
}

// A folder of outside samples in ../shared.
inline std::filesystem::path shared_folder(std::string_view name) {
  return source_path("../shared") / name;
}

// Marks a test that is skipped without that folder. ctest lists such tests apart, to show the skip.
#define NEEDS_SHARED(name)        \
  doctest::test_suite("shared") * \
      doctest::skip(!std::filesystem::is_directory(cellshare::testing::shared_folder(name)))

// A new, empty folder that is removed with its content.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "cellshare-test-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace cellshare::testing

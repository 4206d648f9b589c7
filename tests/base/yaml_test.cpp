#include "base/yaml_documents.hpp"
#include "tests/support.hpp"

namespace cellshare {
namespace {

std::string repeated(std::string_view piece, int times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

std::string verdict_on_yaml(const std::string& text) {
  return testing::rejection([&] { yaml_documents(text); });
}

}  // namespace

TEST_CASE("YAML is measured with its aliases written out") {
  const std::string list = "a: &a [" + repeated("x, ", 999) + "]\nb:\n";
  CHECK(verdict_on_yaml(list + repeated("- *a\n", 998)) == "accepted");
  CHECK_CONTAINS(verdict_on_yaml(list + repeated("- *a\n", 999)),
                 "line 1001: this goes past the limit of 1000000 values");
  CHECK_CONTAINS(verdict_on_yaml("- &a " + repeated("x", 4096) + repeated("\n- *a", 8192)),
                 "limit of 32 MiB");
  CHECK_CONTAINS(verdict_on_yaml("&a [*a]"), "an alias that repeats itself");
}

TEST_CASE("YAML that is too large is refused before it is built") {
  CHECK_CONTAINS(verdict_on_yaml(repeated("- x\n", 250'000)), "limit of 250000 keys and values");
  CHECK_CONTAINS(verdict_on_yaml("[" + repeated("x,", 2'000'000)), "limit of 500000 commas");
  CHECK_CONTAINS(verdict_on_yaml(repeated("k: v\n", 20'001)), "limit of 20000 keys in one");
  CHECK_CONTAINS(verdict_on_yaml("? " + repeated("k", 1025) + "\n: v"), "1024 bytes in a key");
}

}  // namespace cellshare

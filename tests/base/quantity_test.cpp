#include "base/quantity.hpp"

#include "base/timestamp.hpp"
#include "tests/support.hpp"

namespace cellshare {

using namespace std::chrono_literals;

TEST_CASE("quantities are read exactly") {
  struct Case {
    std::string text;
    std::int64_t scale;
    std::int64_t value;
  };
  const std::vector<Case> cases{{"0.5", 1000, 500},
                                {"500m", 1000, 500},
                                {".25", 1000, 250},
                                {"2.0", 1000, 2000},
                                {"2.", 1000, 2000},
                                {" +0.29 ", 1000, 290},
                                {"1e-1", 1000, 100},
                                {"0", 1000, 0},
                                {"16Gi", 1, 16 * kGiB},
                                {"1.5Gi", 1, 1536 * kMiB},
                                {"1Ki", 1, 1024},
                                {"3k", 1, 3000},
                                {"4G", 1, 4'000'000'000},
                                {"1E+9", 1, 1'000'000'000},
                                {"1E", 1, 1'000'000'000'000'000'000},
                                {"9223372036854775807", 1, INT64_MAX}};
  for (const Case& each : cases) {
    CAPTURE(each.text);
    const auto quantity = parse_quantity(each.text, each.scale);
    REQUIRE(quantity);
    CHECK(quantity->value == each.value);
    CHECK(quantity->exact);
  }
}

TEST_CASE("thousandths are written exactly, even past the precision of a double") {
  CHECK(format_milli(INT64_MAX) == "9223372036854775.807");
  CHECK(format_milli(100'000) == "100");
  CHECK(format_milli(-50) == "-0.05");
  CHECK(format_milli(0) == "0");
}

TEST_CASE("a quantity finer than its unit is rounded up and marked") {
  const auto quantity = parse_quantity("0.3331", 1000);
  REQUIRE(quantity);
  CHECK(quantity->value == 334);
  CHECK_FALSE(quantity->exact);
}

TEST_CASE("malformed, negative and overflowing quantities are refused") {
  for (const std::string text :
       {"", ".", "Gi", "-1", "0,5", "1.2.3", "1 Gi", "1GB", "1gi", "1K", "50%", "1e", "1e99",
        "1e+-2", "NaN", "0x10", "8Ei", "9223372036854775808", "99999999999999999999999999999Ei"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_quantity(text));
  }
}

TEST_CASE("a formatted share reads back as itself") {
  CHECK(format_milli(300) == "0.3");
  CHECK(format_milli(2000) == "2");
  testing::check_property(
      [] {
        const auto milli = testing::any_between<std::int64_t>(0, 256'000);
        const Quantity read = parse_quantity(format_milli(milli), 1000).value();
        RC_ASSERT(read.value == milli);
        RC_ASSERT(read.exact);
      },
      1000);
}

TEST_CASE("durations need a unit and end at a year") {
  CHECK(parse_duration("500ms") == 500ms);
  CHECK(parse_duration("1.5m") == 90s);
  CHECK(parse_duration("1h2m3s") == 3723s);
  for (const std::string text : {"", "5", "s", "-1s", "1w", "1m30", "8761h"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_duration(text));
  }
}

TEST_CASE("timestamps are read in any zone and written in UTC") {
  const std::chrono::system_clock::time_point time{1'700'000'000s};
  CHECK(parse_timestamp("2023-11-14T22:13:20Z") == time);
  CHECK(parse_timestamp("2023-11-15T00:13:20.75+02:00") == time);
  CHECK(format_timestamp(time + 42us) == "2023-11-14T22:13:20.000042Z");
  CHECK_FALSE(parse_timestamp("2023-11-14"));
  CHECK_FALSE(parse_timestamp("9999-12-31T23:59:59Z"));
}

TEST_CASE("bytes are shown rounded down, in the largest unit") {
  CHECK(format_bytes(0) == "0");
  CHECK(format_bytes(512 * kMiB) == "512Mi");
  CHECK(format_bytes(16 * kGiB / 10) == "1.6Gi");
  CHECK(format_bytes(16 * kGiB - kMiB) == "15.99Gi");
  CHECK(format_bytes(16 * kGiB) == "16Gi");
}

}  // namespace cellshare

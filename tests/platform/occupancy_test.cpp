#include "platform/http/occupancy.hpp"

#include "tests/support.hpp"

namespace cellshare::http {

TEST_CASE("a listener drops its stalest connections, and none that awaits an answer") {
  Occupancy occupancy(4, 100);
  std::string dropped;
  const auto enter = [&](char name) {
    return occupancy.enter([&dropped, name] { dropped += name; });
  };
  const auto a = enter('a');
  const auto b = enter('b');
  const auto c = enter('c');
  const auto d = enter('d');

  SUBCASE("for a new one") {
    CHECK(occupancy.await_answer(a));
    occupancy.hold(b, 0);
    enter('e');
    CHECK(dropped == "c");
    CHECK(occupancy.was_dropped(c));
  }
  SUBCASE("for bytes, of those that hold some") {
    occupancy.hold(b, 60);
    occupancy.hold(c, 40);
    CHECK(dropped == "");
    occupancy.hold(d, 1);
    CHECK(dropped == "b");
    occupancy.leave(c);
    occupancy.hold(a, 99);
    CHECK(dropped == "b");
  }
  SUBCASE("and keeps room for a probe") {
    for (const auto seat : {a, b, c}) CHECK(occupancy.await_answer(seat));
    CHECK_FALSE(occupancy.await_answer(d));
    CHECK_FALSE(occupancy.was_dropped(enter('e')));
    CHECK(dropped == "d");
  }
}

TEST_CASE("with 10,000 descriptors, all members of the largest gang can wait in bind") {
  Occupancy occupancy(affordable_connections(10'000), 100);
  int waiting = 0;
  while (waiting < 4096 && occupancy.await_answer(occupancy.enter([] {}))) ++waiting;
  CHECK(waiting == 4096);
  CHECK(4 * affordable_connections(1024) < 1024);
}

}  // namespace cellshare::http

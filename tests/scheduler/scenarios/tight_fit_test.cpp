// A small gang of unequal members starts exactly when brute force finds a way.

#include "scheduler/sim/driver.hpp"
#include "scheduler/sim/random.hpp"
#include "tests/scheduler/scenarios/objects.hpp"
#include "tests/support.hpp"

namespace cellshare::testing {
namespace {

struct Room {
  std::vector<int> tenths;  // free on each GPU
  int cpu = 0;
  bool port_taken = false;
};

struct Need {
  int tenths = 0;  // past ten, whole GPUs
  int cpu = 0;
  bool port = false;
};

// Each way that the member could take its GPUs there.
std::vector<Room> ways_into(Room room, const Need& need) {
  std::vector<Room> ways;
  if (room.cpu < need.cpu || (need.port && room.port_taken)) return ways;
  room.cpu -= need.cpu;
  room.port_taken = room.port_taken || need.port;
  if (need.tenths >= 10) {
    if (std::ranges::count(room.tenths, 10) < need.tenths / 10) return ways;
    for (int taken = 0; taken < need.tenths / 10; ++taken) *std::ranges::find(room.tenths, 10) = 0;
    return {room};
  }
  for (std::size_t gpu = 0; gpu < room.tenths.size(); ++gpu) {
    if (room.tenths[gpu] >= need.tenths) ways.emplace_back(room).tenths[gpu] -= need.tenths;
  }
  return ways;
}

bool can_fit(const std::vector<Room>& rooms, std::span<const Need> needs) {
  if (needs.empty()) return true;
  for (std::size_t node = 0; node < rooms.size(); ++node) {
    for (const Room& way : ways_into(rooms[node], needs.front())) {
      std::vector<Room> after = rooms;
      after[node] = way;
      if (can_fit(after, needs.subspan(1))) return true;
    }
  }
  return false;
}

bool starts(const std::vector<Room>& rooms, const std::vector<Need>& needs) {
  sim::Driver driver;
  for (std::size_t node = 0; node < rooms.size(); ++node) {
    driver.set_node(node_from(fmt::format("n{}", node),
                              {{"gpus", rooms[node].tenths.size()}, {"cpu", rooms[node].cpu}}, {}));
  }
  for (std::size_t member = 0; member < needs.size(); ++member) {
    const auto [tenths, cpu, port] = needs[member];
    Json form{{"name", "g"},
              {"gpu_request", tenths / 10.0},
              {"cpu", cpu},
              {"group_name", "g"},
              {"min_available", needs.size()}};
    if (port) form["port"] = 22;
    const std::string name = fmt::format("g-{}", member);
    driver.create(pod_from(name, name, form));
  }
  driver.run_until(driver.now() + std::chrono::seconds(5));
  return std::ranges::all_of(driver.api().pods(),
                             [](const auto& each) { return each.second.runs(); });
}

}  // namespace

TEST_CASE("a small gang finds a tight fit where one exists") {
  constexpr std::array kSizes{3, 4, 4, 5, 6, 7, 10, 20, 30};
  std::array<int, 2> outcomes{};
  for (std::uint64_t seed = 1; seed <= 1500; ++seed) {
    sim::Random dice(seed);
    const auto from = [&](int least, int most) {
      return least + static_cast<int>(dice.below(most - least + 1));
    };
    std::vector<Room> rooms(from(2, 3));
    for (Room& room : rooms) room = {std::vector<int>(from(1, 4), 10), from(6, 12)};
    std::vector<Need> needs(from(4, 7));
    for (Need& need : needs)
      need = {kSizes[dice.below(kSizes.size())], from(1, 5), from(1, 5) == 1};
    const bool fits = can_fit(rooms, needs);
    REQUIRE_MESSAGE(starts(rooms, needs) == fits, "seed ", seed);
    ++outcomes[fits ? 1 : 0];
  }
  CHECK(std::ranges::min(outcomes) > 300);
}

}  // namespace cellshare::testing

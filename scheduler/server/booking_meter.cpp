#include "scheduler/server/booking_meter.hpp"

#include <fmt/core.h>

#include "platform/http/exposition.hpp"

namespace cellshare {

std::map<BookingMeter::Key, std::int64_t> BookingMeter::booked_milli() {
  constexpr std::size_t kNodesPerHold = 50;
  std::map<Key, std::int64_t> booked;
  for (std::size_t first = 0;; first += kNodesPerHold) {
    const auto engine = cluster_.engine();
    const auto nodes = engine->ledger().nodes();
    if (first >= nodes.size()) return booked;
    for (const Node& node : nodes.subspan(first, std::min(kNodesPerHold, nodes.size() - first))) {
      for (const Booking* pod : node.bookings()) {
        if (!is_bound(pod->phase)) continue;
        for (const Grant& grant : pod->gpus) {
          const bool known = grant.position != Grant::kAbsent;
          booked[{pod->ns, known ? node.spec()->gpus[grant.position].device.model : ""}] +=
              Charge::of(grant.booked(), grant.gpu_bytes, grant.part).weight;
        }
      }
    }
  }
}

void BookingMeter::count() {
  // A large ledger is read less often, so that this takes a small part of one core.
  constexpr int kRestPerWork = 100;
  constexpr Time::duration kLongestRest = std::chrono::seconds(5);
  // After a longer pause, what was booked meanwhile is not known.
  constexpr auto kLongestPause = std::chrono::minutes(1);

  const Time now = clock_now();
  if (now < due_) return;
  const std::chrono::duration<double> wall = std::chrono::system_clock::now().time_since_epoch();
  const auto booked = booked_milli();
  due_ = now + std::min(kRestPerWork * (clock_now() - now), kLongestRest);

  const std::lock_guard lock(mutex_);
  const bool begins = !run_ || now - run_->counted > kLongestPause;
  if (begins) run_ = {wall.count(), now, now};
  const std::chrono::duration<double> step = now - std::exchange(run_->counted, now);
  for (auto& [key, account] : run_->accounts)
    account.seconds += std::exchange(account.gpus, 0) * step.count();
  const std::chrono::duration<double> age = now - run_->began;
  for (const auto& [key, milli] : booked) {
    Account& account =
        run_->accounts.try_emplace(key, Account{run_->since + age.count()}).first->second;
    account.gpus = static_cast<double>(milli) / kWholeGpu;
    if (begins) account.gpus_at_start = account.gpus;
  }
}

std::string BookingMeter::metrics() const {
  const auto config = cluster_.config();
  const std::lock_guard lock(mutex_);
  if (!run_) return "";
  const std::string run = fmt::format("{:.3f}", run_->since);
  http::Exposition page;
  const auto add_all = [&](double Account::*figure) {
    for (const auto& [key, account] : run_->accounts) {
      page.add(account.*figure, {{"namespace", key.first},
                                 {"team", config->settings.rules.teams.name_for(key.first)},
                                 {"model", key.second},
                                 {"run", run},
                                 {"since", fmt::format("{:.3f}", account.since)}});
    }
  };
  page.begin_counter("cellshare_booked_gpu_seconds_total", "GPU seconds that pods have booked.");
  add_all(&Account::seconds);
  page.begin_gauge("cellshare_booked_gpus_at_start", "GPUs that were booked when counting began.");
  add_all(&Account::gpus_at_start);
  page.begin_counter("cellshare_counted_seconds_total", "The time that those counts cover.");
  page.add(std::chrono::duration<double>(run_->counted - run_->began).count(), {{"run", run}});
  return page.finish();
}

}  // namespace cellshare

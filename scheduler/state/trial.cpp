#include "scheduler/state/trial.hpp"

namespace cellshare {

void Trial::set_attached(Booking& booking, bool attached) {
  booking.aside = !attached;
  attached ? ledger_.attach(booking) : ledger_.detach(booking);
}

void Trial::take(Change change, const Booking* booking) {
  const bool attaches = change == Change::kPutBack;
  if (booking == nullptr || booking->aside != attaches) return;
  // The ledger's own, which it shows to others as const.
  steps_.push_back({change, const_cast<Booking*>(booking)});
  set_attached(*steps_.back().booking, attaches);
}

void Trial::set_aside(const Booking* booking) {
  take(Change::kSetAside, booking);
}

void Trial::put_back(const Booking* booking) {
  take(Change::kPutBack, booking);
}

void Trial::add(const std::string& uid, Booking booking) {
  booking.uid = &uid;
  steps_.push_back(
      {Change::kAdd, added_.emplace_back(std::make_unique<Booking>(std::move(booking))).get()});
  set_attached(*steps_.back().booking, true);
}

void Trial::roll_back(std::size_t mark) {
  for (; steps_.size() > mark; steps_.pop_back()) {
    const auto [change, booking] = steps_.back();
    set_attached(*booking, change == Change::kSetAside || change == Change::kEvict);
    if (change == Change::kAdd) added_.pop_back();
  }
}

}  // namespace cellshare

#include "platform/http/occupancy.hpp"

#include <vector>

namespace cellshare::http {

void Occupancy::move(Seat seat, std::list<Entry>& to, std::size_t bytes) {
  bytes_ = bytes_ - seat->bytes + bytes;
  seat->bytes = bytes;
  to.splice(to.end(), *seat->list, seat);
  seat->list = &to;
}

Occupancy::Seat Occupancy::enter(std::function<void()> drop) {
  std::unique_lock lock(mutex_);
  const auto seat = active_.insert(active_.end(), {std::move(drop), 0, &active_});
  lock.unlock();
  hold(seat, 0);
  return seat;
}

void Occupancy::hold(Seat seat, std::size_t bytes) {
  std::vector<std::function<void()>> drops;
  std::unique_lock lock(mutex_);
  if (seat->list == &dropped_) return;
  move(seat, active_, bytes);
  for (auto next = active_.begin(); next != seat;) {
    const bool crowded = active_.size() + waiting_.size() > most_connections_;
    if (!crowded && bytes_ <= most_bytes_) break;
    const auto stalest = next++;
    if (!crowded && stalest->bytes == 0) continue;
    drops.push_back(std::move(stalest->drop));
    move(stalest, dropped_, 0);
  }
  lock.unlock();  // since a dropped connection may leave at once
  for (const auto& drop : drops) drop();
}

bool Occupancy::await_answer(Seat seat) {
  const std::lock_guard lock(mutex_);
  if (seat->list == &dropped_ || waiting_.size() >= most_connections_ * 3 / 4) return false;
  move(seat, waiting_, 0);
  return true;
}

bool Occupancy::was_dropped(Seat seat) {
  const std::lock_guard lock(mutex_);
  return seat->list == &dropped_;
}

void Occupancy::leave(Seat seat) {
  const std::lock_guard lock(mutex_);
  bytes_ -= seat->bytes;
  seat->list->erase(seat);
}

}  // namespace cellshare::http

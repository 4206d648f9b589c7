#pragma once

#include <memory>
#include <vector>

#include "scheduler/state/ledger.hpp"

namespace cellshare {

// Asks "what if" of the ledger: its changes are undone when it ends. Trials may nest. Nothing is
// booked or released for real while one has changes.
class Trial {
 public:
  explicit Trial(Ledger& ledger) : ledger_(ledger) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { roll_back(0); }

  const Ledger& ledger() const { return ledger_; }

  // Each does nothing for null, or if it is so already.
  void set_aside(const Booking* booking);
  void put_back(const Booking* booking);

  // For roll_back, which undoes all that came after it.
  std::size_t mark() const { return steps_.size(); }
  void roll_back(std::size_t mark);

 protected:
  enum class Change { kSetAside, kPutBack, kEvict, kAdd };
  struct Step {
    Change change;
    Booking* booking;
  };

  void take(Change change, const Booking* booking);
  void add(const std::string& uid, Booking booking);
  const std::vector<Step>& steps() const { return steps_; }

 private:
  void set_attached(Booking& booking, bool attached);

  Ledger& ledger_;
  std::vector<Step> steps_;
  std::vector<std::unique_ptr<Booking>> added_;
};

}  // namespace cellshare

#include "scheduler/state/team.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cellshare {
namespace {

constexpr std::chrono::duration<double> kHalfLife = std::chrono::hours(24);

// The most that any figure is over its limit by; negative if all are under.
std::int64_t overshoot(const GpuLimit& limit, const Charge& held) {
  if (limit.bytes == GpuLimit::kUnlimited) return held.weight - limit.share;
  return std::max(held.share - limit.share, held.bytes - limit.bytes);
}

}  // namespace

void Holding::add(ModelId model, const Charge& charge, int sign) {
  total_.add(charge, sign);
  if (model == Grant::kUnknownModel) return;
  if (model >= models_.size()) models_.resize(model + 1);
  models_[model].add(charge, sign);
}

void Holding::add(const Holding& more) {
  total_.add(more.total_);
  models_.resize(std::max(models_.size(), more.models_.size()));
  for (ModelId model = 0; model < more.models_.size(); ++model)
    models_[model].add(more.models_[model]);
}

bool Guarantee::covers(const Holding& held, ModelId model) const {
  const auto own = models.find(model);
  if (own == models.end()) return total.is_stated() && overshoot(total, held.total()) <= 0;
  return std::max(overshoot(total, held.total()), overshoot(own->second, held.of(model))) <= 0;
}

bool Guarantee::is_met(const Holding& held, ModelId model) const {
  const auto own = models.find(model);
  if (own == models.end()) return !total.is_stated() || overshoot(total, held.total()) >= 0;
  return std::max(overshoot(total, held.total()), overshoot(own->second, held.of(model))) >= 0;
}

double Guarantee::fullness(const Charge& held) const {
  if (!is_stated() || in_all.share == 0 || in_all.bytes == 0)
    return std::numeric_limits<double>::infinity();
  const std::int64_t share = in_all.bytes == GpuLimit::kUnlimited ? held.weight : held.share;
  return std::max(static_cast<double>(share) / static_cast<double>(in_all.share),
                  static_cast<double>(held.bytes) / static_cast<double>(in_all.bytes));
}

double Guarantee::borrowed(const Charge& held) const {
  return static_cast<double>(held.weight) * (1 - 1 / std::max(1.0, fullness(held)));
}

Holding Team::held() const {
  Holding all = running;
  all.add(unsettled);
  return all;
}

double Team::borrowed_lately(Time now) const {
  const double present = guarantee.borrowed(running.total());
  return now <= as_of ? lately
                      : present + (lately - present) * std::exp2(-(now - as_of) / kHalfLife);
}

std::pair<const Team*, const Team*> branches_of(const Team& first, const Team& second) {
  const Team* one = &first;
  const Team* other = &second;
  while (one->depth > other->depth) one = one->parent;
  while (other->depth > one->depth) other = other->parent;
  if (one == other) return {};
  while (one->parent != other->parent) std::tie(one, other) = std::pair(one->parent, other->parent);
  return {one, other};
}

}  // namespace cellshare

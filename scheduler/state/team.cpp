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

double fullness_of(const GpuLimit& limit, const Charge& held) {
  if (!limit.is_stated() || limit.share == 0 || limit.bytes == 0)
    return std::numeric_limits<double>::infinity();
  const std::int64_t share = limit.bytes == GpuLimit::kUnlimited ? held.weight : held.share;
  return std::max(static_cast<double>(share) / static_cast<double>(limit.share),
                  static_cast<double>(held.bytes) / static_cast<double>(limit.bytes));
}

// In thousandths of a GPU.
double part_within(const GpuLimit& limit, const Charge& held) {
  return static_cast<double>(held.weight) / std::max(1.0, fullness_of(limit, held));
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

bool Guarantee::is_short(const Holding& held) const {
  return !is_met(held, Grant::kUnknownModel) ||
         std::ranges::any_of(models, [&](const auto& each) { return !is_met(held, each.first); });
}

double Guarantee::fullness(const Charge& held) const {
  return fullness_of(in_all, held);
}

double Guarantee::borrowed(const Charge& all, const Holding& known) const {
  // Without a total, it covers only the models that it names.
  auto coverable = static_cast<double>(total.is_stated() ? all.weight : 0);
  for (const auto& [model, part] : models) {
    const Charge held = known.of(model);
    coverable += part_within(part, held) - static_cast<double>(total.is_stated() ? held.weight : 0);
  }
  return static_cast<double>(all.weight) - std::min(coverable, part_within(in_all, all));
}

Holding Team::held() const {
  Holding all = running;
  all.add(unsettled);
  return all;
}

double Team::borrowed_lately(Time now) const {
  const double present = guarantee.borrowed(running.total(), running);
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

#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/quota.hpp"
#include "scheduler/state/charge.hpp"

namespace cellshare {

// What some pods have booked, in all and by model.
class Holding {
 public:
  const Charge& total() const { return total_; }
  Charge of(ModelId model) const { return model < models_.size() ? models_[model] : Charge{}; }
  void add(ModelId model, const Charge& charge, int sign = 1);
  void add(const Holding& more);

 private:
  Charge total_;
  std::vector<Charge> models_;
};

// What a team can take back. It counts as a quota does, but a figure that is left out promises
// nothing.
struct Guarantee {
  GpuLimit total;
  std::map<ModelId, GpuLimit> models;
  GpuLimit in_all;  // the total, or else the models' parts together

  bool is_stated() const { return in_all.is_stated(); }
  // Whether a team that holds so much has no GPU of that model on loan.
  bool covers(const Holding& held, ModelId model) const;
  // Whether it is then owed no GPU of that model.
  bool is_met(const Holding& held, ModelId model) const;
  // Whether it is owed some GPU.
  bool is_short(const Holding& held) const;
  // 1 at the guarantee, and infinite without one.
  double fullness(const Charge& held) const;
  // In thousandths of a GPU. `all` may be more than the part whose models are known.
  double borrowed(const Charge& all, const Holding& known) const;
};

// A team of the config file, or a namespace that is in none. Its figures include its children's.
struct Team {
  std::string name;
  Team* parent = nullptr;
  int depth = 0;
  int weight = 1;
  Guarantee guarantee;
  Quota limit;
  // Stands for a parent's own namespaces, as one more child.
  bool is_rest_of_parent = false;

  Holding running;    // neither leaving nor about to be evicted
  Holding unsettled;  // has room but is not yet being bound, or may be about to be evicted
  double lately = 0;  // what it has borrowed, as a mean that fades
  Time as_of;

  Holding held() const;
  double borrowed_lately(Time now) const;
};

// The two teams with one parent, or none, that these two are or are under. Null if they are the
// same team.
std::pair<const Team*, const Team*> branches_of(const Team& first, const Team& second);

}  // namespace cellshare

#include "topology/best_set.hpp"

#include <algorithm>
#include <bitset>
#include <limits>
#include <numeric>
#include <tuple>

namespace cellshare {
namespace {

constexpr std::int64_t kMostExactSets = 12'870;  // 8 of 16
constexpr std::int64_t kGreedySteps = 2'000'000;

auto rank(const GpuSet& set) {
  return std::tuple(set.penalty, -set.score, -set.weakest, set.boundaries, set.cost, set.severed,
                    set.load);
}

bool few_enough_sets(int candidates, int count) {
  std::int64_t sets = 1;
  for (int i = 1; i <= std::min(count, candidates - count); ++i) {
    sets = sets * (candidates - i + 1) / i;
    if (sets > kMostExactSets) return false;
  }
  return true;
}

// Sums over the members so far.
struct Partial {
  std::int64_t penalty = 0;
  int score = 0;
  int weakest = std::numeric_limits<int>::max();
  std::int64_t cost = 0;
  int severed = 0;
  int load = 0;
};

class SetSearch {
 public:
  SetSearch(const LinkMatrix& links, std::span<const SetCandidate> candidates,
            std::span<const int> free, int count)
      : links_(links),
        candidates_(candidates),
        size_(static_cast<int>(candidates.size())),
        count_(count) {
    for (const int gpu : free) is_free_.set(gpu);
    for (const auto& each : candidates)
      free_links_.push_back(is_free_[each.gpu] ? links_to(links, each.gpu, free) : 0);
  }

  GpuSet run() {
    if (few_enough_sets(size_, count_)) {
      try_all(0, {});
    } else {
      for (int seed = 0; seed < size_ && steps_ < kGreedySteps; ++seed) climb_from(seed);
    }
    std::ranges::sort(best_.gpus);
    return best_;
  }

 private:
  Partial add(Partial sums, int member) {
    const SetCandidate& added = candidates_[member];
    for (const int gpu : chosen_) {
      const int link = links_.at(added.gpu, gpu);
      sums.score += link;
      if (is_free_[gpu] && is_free_[added.gpu]) sums.severed -= 2 * link;
      sums.weakest = std::min(sums.weakest, link);
    }
    sums.penalty += added.penalty;
    sums.cost += added.cost;
    sums.severed += free_links_[member];
    sums.load += added.load;
    chosen_.push_back(added.gpu);
    return sums;
  }

  void offer(const Partial& sums) {
    GpuSet set{.penalty = sums.penalty,
               .score = sums.score,
               .weakest = count_ > 1 ? sums.weakest : 0,
               .cost = sums.cost,
               .severed = sums.severed,
               .load = sums.load};
    const auto beats_best = [&] { return best_.gpus.empty() || rank(set) < rank(best_); };
    if (!beats_best()) return;  // even with no boundary crossed
    set.boundaries = links_.boundaries(chosen_);
    if (!beats_best()) return;
    set.gpus = chosen_;
    best_ = std::move(set);
  }

  void try_all(int first, const Partial& sums) {
    const int missing = count_ - static_cast<int>(chosen_.size());
    if (missing == 0) return offer(sums);
    for (int member = first; member <= size_ - missing; ++member) {
      try_all(member + 1, add(sums, member));
      chosen_.pop_back();
    }
  }

  int link(int a, int b) const {
    return a == b ? 0 : links_.at(candidates_[a].gpu, candidates_[b].gpu);
  }

  // Grows a set from the seed, then swaps members for outsiders while that helps.
  void climb_from(int seed) {
    std::vector<int> inside;
    std::vector<int> outside(size_);
    std::iota(outside.begin(), outside.end(), 0);
    std::vector<int> pull(size_);  // each candidate's links to the members
    const auto move = [&](int member, std::vector<int>& from, std::vector<int>& to, int sign) {
      std::erase(from, member);
      to.push_back(member);
      for (int other = 0; other < size_; ++other) pull[other] += sign * link(member, other);
      steps_ += size_;
    };
    const auto growth_cost = [&](int member) {
      return std::tuple(candidates_[member].penalty, -pull[member], candidates_[member].cost,
                        free_links_[member], member);
    };

    move(seed, outside, inside, 1);
    while (std::ssize(inside) < count_) {
      move(std::ranges::min(outside, {}, growth_cost), outside, inside, 1);
    }
    while (steps_ < kGreedySteps) {
      std::tuple<std::int64_t, int, int, int> swap{0, 0, -1, -1};  // two losses, leaver, joiner
      for (const int leaver : inside) {
        for (const int joiner : outside) {
          swap =
              std::min(swap, {candidates_[joiner].penalty - candidates_[leaver].penalty,
                              pull[leaver] - pull[joiner] + link(leaver, joiner), leaver, joiner});
        }
      }
      steps_ += std::ssize(inside) * std::ssize(outside);
      const auto [penalty, loss, leaver, joiner] = swap;
      if (leaver < 0) break;
      move(leaver, inside, outside, -1);
      move(joiner, outside, inside, 1);
    }

    Partial sums;
    for (const int member : inside) sums = add(sums, member);
    offer(sums);
    chosen_.clear();
  }

  const LinkMatrix& links_;
  std::span<const SetCandidate> candidates_;
  int size_;
  int count_;
  std::bitset<kMostGpusPerNode> is_free_;
  std::vector<int> free_links_;
  std::vector<int> chosen_;
  std::int64_t steps_ = 0;
  GpuSet best_;
};

}  // namespace

int links_to(const LinkMatrix& links, int gpu, std::span<const int> peers) {
  int sum = 0;
  for (const int peer : peers) {
    if (peer != gpu) sum += links.at(gpu, peer);
  }
  return sum;
}

std::optional<GpuSet> best_set(const LinkMatrix& links, std::span<const SetCandidate> candidates,
                               std::span<const int> free, int count) {
  if (count < 1 || std::ssize(candidates) < count) return std::nullopt;
  return SetSearch(links, candidates, free, count).run();
}

}  // namespace cellshare

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace cellshare {

// A falling function of an amount, tabulated at 16 points in each doubling from 2^-10 to 2^50.
// A float's bits are already such an index, so a look-up takes no search and no logarithm.
class Curve {
 public:
  static constexpr std::uint32_t kKnots = 60 * 16 + 1;

  // Weighted amounts that pods need, to make curves from.
  class Needs {
   public:
    void add(float need, double weight) {
      if (need <= 0) return;
      const auto knot = position(need) >> kFractionBits;
      weight_[knot] += weight;
      weight_per_need_[knot] += weight / need;
    }

    // x -> the weight of the needs above x.
    Curve unmet(double scale) const { return tabulate(scale, 0); }
    // x -> the same, each counted by the part of it that is missing: 1 - x / need.
    Curve missing(double scale) const { return tabulate(scale, 1); }

   private:
    Curve tabulate(double scale, double relief) const {
      Curve curve;
      double weight = 0;
      double per_need = 0;
      for (std::uint32_t knot = kKnots; knot-- > 0;) {
        weight += weight_[knot];
        per_need += weight_per_need_[knot];
        const auto x = std::bit_cast<float>(kLowest + (knot << kFractionBits));
        curve.values_[knot] = static_cast<float>(scale * (weight - relief * x * per_need));
      }
      return curve;
    }

    std::array<double, kKnots> weight_{};
    std::array<double, kKnots> weight_per_need_{};
  };

  float operator()(float x) const {
    const std::uint32_t at = position(x);
    const float* knot = &values_[at >> kFractionBits];
    const auto fraction = static_cast<float>(at & ((1U << kFractionBits) - 1));
    return knot[0] + (knot[1] - knot[0]) * fraction * (1.0F / (1U << kFractionBits));
  }

 private:
  static constexpr int kFractionBits = 19;
  static constexpr auto kLowest = std::bit_cast<std::int32_t>(0x1p-10F);
  static constexpr auto kHighest = std::bit_cast<std::int32_t>(0x1p50F);

  // Negative floats are negative as integers too.
  static std::uint32_t position(float x) {
    return std::clamp(std::bit_cast<std::int32_t>(x), kLowest, kHighest) - kLowest;
  }

  std::array<float, kKnots + 1> values_{};
};

}  // namespace cellshare

#include "lwdr/subsample.h"

#include <limits>
#include <tuple>

namespace viewfold::lwdr {

Subsample subsample(const Context& context, const Bounds& class_bounds, const std::uint64_t* keys,
                    const double* odds, const double* weights, Index limit) {
  struct Candidate {
    double rank;
    std::uint64_t key;
    Index row;
    double weight;
  };
  std::vector<Candidate> candidates;
  double highest;  // no row with a larger rank can be among the smallest
  const auto keep_smallest = [&] {
    std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
      return std::tie(a.rank, a.key, a.row) < std::tie(b.rank, b.key, b.row);
    });
    Index kept = 0;
    for (const Candidate& next : candidates) {
      if (kept > 0 && candidates[kept - 1].key == next.key &&
          candidates[kept - 1].rank == next.rank) {
        candidates[kept - 1].weight += next.weight;
      } else if (kept < limit) {
        candidates[kept++] = next;
      }
    }
    candidates.resize(kept);
    if (kept == limit) highest = candidates.back().rank;
  };

  Subsample found;
  for (Index j = 0; j < count_parts(class_bounds); ++j) {
    candidates.clear();
    highest = std::numeric_limits<double>::infinity();
    for (Index i = class_bounds[j]; i < class_bounds[j + 1]; ++i) {
      const double rank = std::int64_t(keys[i] >> 11) * 0x1p-53 / odds[i];
      if (rank > highest) continue;
      candidates.push_back({rank, keys[i], i, weights[i]});
      if (Index(candidates.size()) < 2 * limit) continue;
      context.check_interrupt();
      keep_smallest();
    }
    keep_smallest();
    // Each weight is divided by the row's chance, as a share of the best chance.
    double best = 0, total = 0, evened = 0;
    const auto chance = [&](const Candidate& kept) {
      return std::min(1.0, odds[kept.row] * std::max(highest, 1e-300));
    };
    for (const Candidate& kept : candidates) best = std::max(best, chance(kept));
    for (const Candidate& kept : candidates) {
      total += kept.weight;
      evened += kept.weight * (best / chance(kept));
    }
    for (const Candidate& kept : candidates) {
      found.rows.push_back(kept.row);
      found.weights.push_back(kept.weight);
      found.shares.push_back(kept.weight * (best / chance(kept)) *
                             (evened > 0 ? total / evened : 0));
    }
  }
  return found;
}

}  // namespace viewfold::lwdr

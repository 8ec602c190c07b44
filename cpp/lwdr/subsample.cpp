#include "lwdr/subsample.h"

#include <limits>

namespace viewfold::lwdr {

Subsample subsample(const Context& context, const Bounds& class_bounds, const std::uint64_t* keys,
                    const double* weights, Index limit) {
  struct Candidate {
    std::uint64_t key;
    Index row;
    double weight;
  };
  std::vector<Candidate> candidates;
  std::uint64_t highest;  // no row with a larger key can be among the smallest
  const auto keep_smallest = [&] {
    std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
      return a.key < b.key || (a.key == b.key && a.row < b.row);
    });
    Index kept = 0;
    for (const Candidate& next : candidates) {
      if (kept > 0 && candidates[kept - 1].key == next.key) {
        candidates[kept - 1].weight += next.weight;
      } else if (kept < limit) {
        candidates[kept++] = next;
      }
    }
    candidates.resize(kept);
    if (kept == limit) highest = candidates.back().key;
  };

  Subsample found;
  for (Index j = 0; j < count_parts(class_bounds); ++j) {
    candidates.clear();
    highest = std::numeric_limits<std::uint64_t>::max();
    for (Index i = class_bounds[j]; i < class_bounds[j + 1]; ++i) {
      if (keys[i] > highest) continue;
      candidates.push_back({keys[i], i, weights[i]});
      if (Index(candidates.size()) < 2 * limit) continue;
      context.check_interrupt();
      keep_smallest();
    }
    keep_smallest();
    for (const Candidate& kept : candidates) {
      found.rows.push_back(kept.row);
      found.weights.push_back(kept.weight);
    }
  }
  return found;
}

}  // namespace viewfold::lwdr

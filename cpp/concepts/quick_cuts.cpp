#include "concepts/quick_cuts.h"

#include "concepts/kmeans.h"
#include "graph/spectrum.h"

namespace viewfold {

QuickCuts quick_cuts(const Context& context, const Graph& affinity, const Indices& counts,
                     std::uint64_t seed) {
  const Index n = affinity.rows(), most = counts.back();
  std::mt19937_64 random(seed);
  const Eigenpairs pairs =
      leading_eigenpairs(context, affinity, most, std::min(spectrum_width(most), n), random);
  QuickCuts found{std::vector<Indices>(counts.size()), pairs.values};
  parallel_for(context, counts.size(), 20.0 * counts.size() * n * most * most, [&](Index c) {
    Points points = pairs.vectors.leftCols(counts[c]).cast<float>();
    const Indices pivots = pivot_rows(context, points, counts[c], 0);
    for (Index i = 0; i < n; ++i) points.row(i).normalize();
    Points centres = points(pivots, Eigen::placeholders::all);
    found.labels[c] = lloyd(context, points, 0, centres).labels;
  });
  return found;
}

}  // namespace viewfold

// k-means on the rows of a small embedding.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

using Points = Matrix<float>;

// In each function, point c < `pinned` belongs to cluster c, and is its first centre.

// Centres by greedy k-means++.
Points random_centres(const Context& context, const Points& points, Index count, Index pinned,
                      std::mt19937_64& random);

// The rows that a QR decomposition of the transpose would take as pivots: each is the farthest
// from the span of the ones before. Unlike random centres, they find small clusters.
Indices pivot_rows(const Context& context, const Points& points, Index count, Index pinned);

struct Partition {
  Indices labels;
  double inertia = 0;
};

// Each point's nearest centre. A centre that is left without a point takes the point that is
// farthest from its own centre.
Partition assign(const Context& context, const Points& points, const Points& centres, Index pinned);

// Lloyd's iterations, which move `centres`.
Partition lloyd(const Context& context, const Points& points, Index pinned, Points& centres);

// The centres with the least inertia, out of several random starts.
Points kmeans(const Context& context, const Points& points, Index count, std::uint64_t seed);

}  // namespace viewfold

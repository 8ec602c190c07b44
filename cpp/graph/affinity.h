// The symmetric, non-negative graph that a start cuts, and how well a partition cuts it.
#pragma once

#include "graph/sparse.h"

namespace viewfold {

// A link of squared length d weighs (1 + d/s)^−power, where s is the median squared distance to a
// fifth neighbour. It counts twice if both ends have it, and else `one_way` times.
struct Weighting {
  Index neighbours;  // the nearest links of each node that are kept
  double power;
  double one_way;
};

// `links` and `bridges` hold squared distances. Bridges are all kept. A node that is left without a
// link gets one to itself. `links` is overwritten.
Graph affinity(const Context& context, Graph& links, Graph bridges, const Weighting& weighting);

struct Cut {
  double leak;        // the share of a cluster's weight that leaves it, as a mean over the clusters
  double modularity;  // the share of all weight that stays inside them, less its chance value
};

Cut measure_cut(const Graph& affinity, const Indices& labels, Index clusters);

}  // namespace viewfold

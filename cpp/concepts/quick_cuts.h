// Spectral partitions of one graph into several numbers of clusters, with one k-means run each.
#pragma once

#include "graph/sparse.h"

namespace viewfold {

struct QuickCuts {
  std::vector<Indices> labels;  // for each count
  Vector<double> eigenvalues;   // the leading ones of the normalised affinity
};

// `counts` rise, up to the number of nodes.
QuickCuts quick_cuts(const Context& context, const Graph& affinity, const Indices& counts,
                     std::uint64_t seed);

}  // namespace viewfold

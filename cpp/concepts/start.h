// The partition from which the factorization starts.
//
// Both starts first use the graph alone, and measure how much of it their clusters leak. Then they
// bring in the fit term, with a weight in proportion to that leak: a graph that splits cleanly is
// left alone, and a noisy one is corrected by the directions of the data.
#pragma once

#include "concepts/groups.h"
#include "concepts/kernel.h"

namespace viewfold {

struct SpectralOptions {
  Index clusters;
  Index components;  // of the graph
  double trust;      // the variance of the samples that neighbours explain, over the rest
  std::uint64_t seed;
};

// Each takes the affinity between the rows of Z, and returns a cluster for each of them.

// Clusters an embedding by eigenvectors. Labelled class c is in cluster c.
Indices spectral_start(const Context& context, const Kernel& kernel, const Graph& affinity,
                       const Groups& groups, const SpectralOptions& options);

// Spreads the labels over the graph, when every cluster is a labelled class.
Indices harmonic_start(const Context& context, const Kernel& kernel, const Graph& affinity,
                       const Groups& groups);

}  // namespace viewfold

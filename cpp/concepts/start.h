// The partition from which the factorization starts.
//
// Both starts first use the graph alone, and measure the share of its weight that their clusters
// cut. Then they bring in the fit term, with a weight in proportion to that cut share. A graph
// that splits cleanly is left alone, and a noisy one is corrected by the directions of the data.
#pragma once

#include "concepts/groups.h"
#include "concepts/kernel.h"

namespace viewfold {

// What the spectral start needs of the graph. It serves any number of clusters up to its width.
struct Spectrum {
  Graph affinity;          // between the rows of Z
  Eigenpairs pairs;        // the leading ones of the normalised affinity
  std::mt19937_64 random;  // as the eigensolver left it
};

struct SpectralOptions {
  Index clusters;
  Index parts;     // cut the graph into this many, and join them until `clusters` are left
  bool fit_leads;  // whether the fit term weighs as much as the graph, whatever is cut
};

// Each start returns a cluster for each row of Z.

// Clusters an embedding by eigenvectors. Labelled class c is in cluster c.
Indices spectral_start(const Context& context, const Kernel& kernel, const Groups& groups,
                       const Spectrum& spectrum, const SpectralOptions& options);

// Spreads the labels over the graph, when every cluster is a labelled class.
Indices harmonic_start(const Context& context, const Kernel& kernel, const Graph& affinity,
                       const Groups& groups);

}  // namespace viewfold

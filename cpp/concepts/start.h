// The partition from which the factorization starts.
//
// It first uses the graph alone, and estimates the share of its weight that the clusters cut. Then
// it brings in the fit term, with a weight in proportion to that share. A graph that splits cleanly
// is left alone, and a noisy one is corrected by the directions of the data.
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
  Indices parts;   // rising: cut the graph into so many, and join them until `clusters` are left
  bool fit_leads;  // whether the fit term weighs as much as the graph, whatever is cut
};

// For each number of parts, a cluster for each row of Z, from an embedding by eigenvectors.
// Labelled class c is in cluster c.
std::vector<Indices> spectral_start(const Context& context, const Kernel& kernel,
                                    const Groups& groups, const Spectrum& spectrum,
                                    const SpectralOptions& options);

}  // namespace viewfold

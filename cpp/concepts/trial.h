// A quick clustering of a few samples, by which a scaling is judged.
#pragma once

#include "graph/affinity.h"
#include "linalg/dense.h"

namespace viewfold {

struct TrialOptions {
  Index clusters;
  Weighting weighting;
  double ridge;  // of the whitening, as in rows/whiten.h; 0 for none
};

struct Trial {
  Cut cut;
  double directions;  // (Σλ)² / Σλ², over the eigenvalues λ of the samples' covariance
};

// Cuts the neighbour graph of the samples whose inner products are `gram`. With a ridge, they are
// first whitened and brought to unit length.
Trial try_metric(const Context& context, Matrix<float> gram, const TrialOptions& options);

}  // namespace viewfold

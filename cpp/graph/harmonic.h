// Spreads values over a graph from nodes at which they are fixed.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

// Minimises tr(HᵀLH) + prior_weight · Σ dᵢ ‖Hᵢ − priorᵢ‖², where L is the Laplacian of `affinity`
// and d its row sums. The first `fixed` rows of H equal the prior's. `values` holds a guess, and
// then H.
void spread_values(const Context& context, const Graph& affinity, Index fixed, DenseIn prior,
                   double prior_weight, Dense& values);

// The same with no prior and no guess, where node c < `class_count` is the indicator of class c.
Dense spread_labels(const Context& context, const Graph& affinity, Index class_count);

}  // namespace viewfold

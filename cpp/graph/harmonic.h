// Spreads values over a graph from nodes at which they are fixed.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

// Minimises tr(HᵀLH) + pull · Σ dᵢ ‖Hᵢ − priorᵢ‖², where L is the Laplacian of `affinity` and d its
// row sums. The first `fixed` rows of H equal the prior's. `values` holds a guess, and then H.
void spread_values(const Context& context, const Graph& affinity, Index fixed, DenseIn prior,
                   double pull, Dense& values);

// The same with no pull and no guess, where node c < `classes` is the indicator of class c.
Dense spread_labels(const Context& context, const Graph& affinity, Index classes);

}  // namespace viewfold

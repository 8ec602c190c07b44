// Spreads labels over a graph.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

// H with (L + decay · D) H = sources, where L is the Laplacian of `affinity` and D holds its row
// sums. A random walk from a source then lasts about 1/decay steps.
Dense spread(const Context& context, const Graph& affinity, DenseIn sources, double decay);

}  // namespace viewfold

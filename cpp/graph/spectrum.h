// Leading eigenvectors of a normalised affinity N = D^(-1/2) S D^(-1/2), plus a low-rank term.
//
// The solver is subspace iteration with a Chebyshev filter. Working on a block, it finds repeated
// eigenvalues, which every graph with several components has. It starts from the answer on a
// coarser graph, so that the number of products does not grow with the graph.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

// The vectors to iterate on: spare ones make the wanted converge, and eights fill SIMD registers.
inline Index spectrum_width(Index wanted) {
  return ceil_div(wanted + std::max<Index>(6, wanted / 6), 8) * 8;
}

// `width` eigenpairs of N, of which the first `wanted` are converged.
Eigenpairs leading_eigenpairs(const Context& context, const Graph& affinity, Index wanted,
                              Index width, std::mt19937_64& random);

// Turns eigenpairs of N into those of N + FFᵀ, where F is `factor` and ‖FFᵀ‖ ≤ `norm`.
void add_low_rank(const Context& context, const Graph& affinity, DenseIn factor, double norm,
                  Index wanted, Eigenpairs& pairs);

}  // namespace viewfold

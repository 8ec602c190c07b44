// What LWDR does to a kernel matrix before it solves with it: centring it, or factorising it.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

struct Centring {
  Vector<double> means;  // of the columns, before
  double gain;           // the factor g, or zero if the kernel is constant
};

// K ← g · diag(u) C K Cᵀ diag(u), where C centres by the weights u². g gives the weighted mean
// diagonal the `size`. A kernel whose own is below `least` counts as constant.
template <typename T>
Centring centre_kernel(const Context& context, Out<T> matrix, const Vector<double>& u, double size,
                       double least);

struct Pivots {
  std::vector<Index> rows;
  Matrix<double> inverse_root;  // U⁻¹, where UᵀU = K[rows, rows] and U is upper triangular
};

// A pivoted Cholesky factorisation. It takes the row that those before it explain least, until no
// row has more than `tolerance` of its diagonal left. It takes at least one, and overwrites K.
Pivots independent_rows(const Context& context, Out<double> matrix, double tolerance);

}  // namespace viewfold::lwdr

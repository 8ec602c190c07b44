// Small dense helpers for the graph and concept solvers, which work in double.
#pragma once

#include <random>

#include "linalg/products.h"

namespace viewfold {

using Dense = Matrix<double>;
using DenseIn = In<double>;

// a b
inline Dense times(const Context& context, DenseIn a, DenseIn b) {
  Dense product(a.rows(), b.cols());
  multiply<double>(context, a, b, product);
  return product;
}

// aᵀ b, for tall a and b.
Dense inner(const Context& context, DenseIn a, DenseIn b);

// The diagonal of aᵀ b.
Eigen::RowVectorXd column_dots(DenseIn a, DenseIn b);

struct Eigenpairs {
  Vector<double> values;  // largest first
  Dense vectors;          // in columns
};

Eigenpairs symmetric_eigenpairs(DenseIn matrix);

// B such that Bᵀ gram B = I, without the directions in which `gram` is negligible.
Dense whitener(DenseIn gram);

// Uniform in [0, 1). The standard's distributions differ between libraries; its engines do not.
inline double draw(std::mt19937_64& random) { return (random() >> 11) * 0x1p-53; }

}  // namespace viewfold

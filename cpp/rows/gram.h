// Gram matrices of scaled rows. The scaling is applied on the way into each product.
#pragma once

#include "rows/rows.h"

namespace viewfold {

// Rows [k·n, (k + 1)·n) of `grams` become Z_k Z_kᵀ, for each view k. Dense rows may have longer
// floats than T, and are then rounded after their scaling.
template <typename T, typename S>
void sample_grams(const Context& context, const Rows<S>& rows, Out<T> grams);

// The upper triangle of `gram` becomes ZᵀZ. Returns Zᵀu, for one number u[i] a row.
// Products are in T and their running sums in double, so rounding does not grow with the rows.
template <typename T>
Vector<double> feature_gram(const Context& context, const Rows<T>& rows, const double* u,
                            Out<double> gram);

}  // namespace viewfold

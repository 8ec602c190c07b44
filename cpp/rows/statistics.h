// The single passes over the samples that input checks and scalings are built from.
#pragma once

#include "rows/rows.h"

namespace viewfold {

// lengths[i, k] = ‖X[i, view k]‖², which is not finite if an entry is not. Unless `keys` is null,
// keys[i] is a hash of the row's values, the same for dense and sparse, float and double.
// Both ignore the scaling.
template <typename T>
void scan_rows(const Context& context, const Rows<T>& rows, Out<double> lengths,
               std::uint64_t* keys);

struct ColumnMoments {
  Vector<double> mean, variance;
};

// The mean and variance of each column of gain · X, where row i weighs root_weight[i, k]².
template <typename T>
ColumnMoments column_moments(const Context& context, const Rows<T>& rows);

// The value of each column of X that is constant where the gain is not zero, and 0 for the other
// columns. NaN marks a view that no row has.
template <typename T>
Vector<double> constant_values(const Context& context, const Rows<T>& rows);

}  // namespace viewfold

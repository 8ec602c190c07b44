// A map under which no direction of the samples varies much more than the others.
#pragma once

#include "linalg/dense.h"
#include "rows/rows.h"

namespace viewfold {

// For centred rows Z with C = ZᵀZ, the matrix M with Mᵀ(C + ridge · I)M = I whose columns span the
// leading directions of C. They are found by a step of subspace iteration from the columns of
// `guess`, which is exact if those span all rows.
template <typename T>
Matrix<T> whitening(const Context& context, const Rows<T>& rows, Matrix<T> guess, double ridge);

}  // namespace viewfold

// Rotating the rows of a class changes no term of the objective. So any number of them can be
// replaced by d + 1 rows with the same sums of squares and products.
#pragma once

#include "rows/rows.h"

namespace viewfold::lwdr {

// Each of `strata`, whose rows have one class and the same missing views, becomes d + 1 rows of
// `reduced`: its weighted mean, then a triangle F whose FᵀF is its scatter about that mean.
// `root_weights` holds the root of each row's weight. The rows carry no centre or scale.
// False if the products overflow.
template <typename T>
[[nodiscard]] bool reduce_strata(const Context& context, const Rows<T>& rows, const Bounds& strata,
                                 const Vector<double>& root_weights, Out<double> reduced);

}  // namespace viewfold::lwdr

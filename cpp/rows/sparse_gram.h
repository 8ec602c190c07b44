// The sparse halves of gram.h. Each fills an upper triangle.
#pragma once

#include "rows/rows.h"

namespace viewfold {

template <typename T>
void sparse_sample_gram(const Context& context, const Rows<T>& rows, Index view, Out<T> gram);

template <typename T>
Vector<double> sparse_feature_gram(const Context& context, const Rows<T>& rows, const double* u,
                                   Out<double> gram);

}  // namespace viewfold

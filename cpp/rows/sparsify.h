// Z as a CSR matrix, from dense or sparse rows. A column that is centred fills in.
#pragma once

#include "rows/rows.h"

namespace viewfold {

using RowStarts = std::vector<std::int64_t>;

// Where each row's non-zeros start, and then their number.
template <typename T>
RowStarts count_non_zeros(const Context& context, const Rows<T>& rows);

// Writes those non-zeros, in the order of their columns.
template <typename T>
void sparsify(const Context& context, const Rows<T>& rows, const RowStarts& starts,
              std::int64_t* columns, T* values);

}  // namespace viewfold

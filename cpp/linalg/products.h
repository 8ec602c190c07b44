// Dense products on one register-blocked kernel.
//
// Most of our products are small or thin, where a general library spends as long packing its
// operands as multiplying them. This kernel reads them in place and allocates nothing. Each entry
// is one sum in a fixed order, whatever the thread count and whatever other rows are in the call.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold {

enum class Update { kSet, kAdd, kSubtract };

// c = a b, or c ± a b
template <typename T>
void multiply(const Context& context, In<T> a, In<T> b, Out<T> c, Update update = Update::kSet);

// c = aᵀ b, or c ± aᵀ b
template <typename T>
void multiply_transposed(const Context& context, In<T> a, In<T> b, Out<T> c,
                         Update update = Update::kSet);

// The upper triangle of c = aᵀ a, or of c ± aᵀ a. Entries below the diagonal become unspecified.
template <typename T>
void multiply_symmetric(const Context& context, In<T> a, Out<T> c, Update update = Update::kSet);

// to = fromᵀ
template <typename T>
void transpose(In<T> from, Out<T> to);

// Copies the upper triangle over the lower one.
template <typename T>
void mirror_upper(const Context& context, Out<T> matrix);

}  // namespace viewfold

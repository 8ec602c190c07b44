// Cholesky factors M = UᵀU, held in the upper triangle, and solves with them.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold {

// Overwrites the upper triangle of M with U. False if M is not positive definite as rounded.
template <typename T>
[[nodiscard]] bool cholesky(const Context& context, Out<T> matrix);

// b ← U⁻ᵀ b
template <typename T>
void solve_forward(const Context& context, In<T> factor, Out<T> b);

// b ← U⁻¹ b
template <typename T>
void solve_backward(const Context& context, In<T> factor, Out<T> b);

// b ← M⁻¹ b
template <typename T>
void solve_cholesky(const Context& context, In<T> factor, Out<T> b) {
  solve_forward<T>(context, factor, b);
  solve_backward<T>(context, factor, b);
}

// The diagonal of M⁻¹.
template <typename T>
Vector<double> inverse_diagonal(const Context& context, In<T> factor);

}  // namespace viewfold

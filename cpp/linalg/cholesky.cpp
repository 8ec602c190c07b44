// Each routine recurses on the halves of its triangle, so that products do nearly all the work.
#include "linalg/cholesky.h"

#include <cmath>

#include "linalg/products.h"

namespace viewfold {
namespace {

constexpr Index kSmallest = 8;
constexpr Index kSolveColumns = 96;

Index first_half(Index n) { return ceil_div(n / 2, kSmallest) * kSmallest; }

// Substitution through a triangle of at most kSmallest rows, on `Width` columns held in registers.
template <bool Forward, int Width, typename T>
void substitute(In<T> factor, const T* inverse_pivots, Out<T>& b, Index col) {
  using Lanes = Eigen::Array<T, Width, 1>;
  const Index n = factor.rows();
  for (; col + Width <= b.cols(); col += Width) {
    Lanes solved[kSmallest];
    for (Index step = 0; step < kSmallest && step < n; ++step) {
      const Index i = Forward ? step : n - 1 - step;
      Eigen::Map<Lanes> row(&b(i, col));
      Lanes value = row;
      for (Index done = 0; done < step; ++done) {
        value -= (Forward ? factor(done, i) : factor(i, n - 1 - done)) * solved[done];
      }
      row = solved[step] = value * inverse_pivots[i];
    }
  }
  if constexpr (Width > 1) substitute<Forward, Width / 2, T>(factor, inverse_pivots, b, col);
}

template <bool Forward, typename T>
void solve(const Context& context, In<T> factor, Out<T> b) {
  const Index n = factor.rows();
  if (n <= kSmallest) {
    T inverse_pivots[kSmallest];
    for (Index i = 0; i < n; ++i) inverse_pivots[i] = 1 / factor(i, i);
    return substitute<Forward, 64 / sizeof(T), T>(factor, inverse_pivots, b, 0);
  }
  const Index top = first_half(n), bottom = n - top;
  const auto corner = factor.topRightCorner(top, bottom);
  if constexpr (Forward) {
    solve<true, T>(context, factor.topLeftCorner(top, top), b.topRows(top));
    multiply_transposed<T>(context, corner, b.topRows(top), b.bottomRows(bottom),
                           Update::kSubtract);
    solve<true, T>(context, factor.bottomRightCorner(bottom, bottom), b.bottomRows(bottom));
  } else {
    solve<false, T>(context, factor.bottomRightCorner(bottom, bottom), b.bottomRows(bottom));
    multiply<T>(context, corner, b.bottomRows(bottom), b.topRows(top), Update::kSubtract);
    solve<false, T>(context, factor.topLeftCorner(top, top), b.topRows(top));
  }
}

// Columns are independent, so threads take blocks of them. With too few columns for that, the
// products inside the solve are threaded instead.
template <bool Forward, typename T>
void solve_columns(const Context& context, In<T> factor, Out<T> b) {
  if (b.cols() <= kSolveColumns) return solve<Forward, T>(context, factor, b);
  const Index blocks = 2 * ceil_div(b.cols(), 2 * kSolveColumns);
  const Index width = 16 * ceil_div(b.cols(), 16 * blocks);
  const double work = 0.5 * factor.size() * b.cols();
  parallel_blocks(context, b.cols(), width, work, [&](Index first, Index size) {
    solve<Forward, T>(context, factor, b.middleCols(first, size));
  });
}

}  // namespace

template <typename T>
bool cholesky(const Context& context, Out<T> matrix) {
  const Index n = matrix.rows();
  if (n > kSmallest) {
    const Index top = first_half(n), bottom = n - top;
    if (!cholesky<T>(context, matrix.topLeftCorner(top, top))) return false;
    auto corner = matrix.topRightCorner(top, bottom);
    solve_forward<T>(context, matrix.topLeftCorner(top, top), corner);
    multiply_symmetric<T>(context, corner, matrix.bottomRightCorner(bottom, bottom),
                          Update::kSubtract);
    return cholesky<T>(context, matrix.bottomRightCorner(bottom, bottom));
  }
  for (Index i = 0; i < n; ++i) {
    if (!(matrix(i, i) > 0 && std::isfinite(matrix(i, i)))) return false;
    matrix(i, i) = std::sqrt(matrix(i, i));
    const T inverse_pivot = 1 / matrix(i, i);
    for (Index j = i + 1; j < n; ++j) {
      matrix(i, j) *= inverse_pivot;
      for (Index k = i + 1; k <= j; ++k) matrix(k, j) -= matrix(i, k) * matrix(i, j);
    }
  }
  return true;
}

template <typename T>
void solve_forward(const Context& context, In<T> factor, Out<T> b) {
  solve_columns<true, T>(context, factor, b);
}

template <typename T>
void solve_backward(const Context& context, In<T> factor, Out<T> b) {
  solve_columns<false, T>(context, factor, b);
}

// (M⁻¹)ⱼⱼ = ‖U⁻ᵀeⱼ‖², and U⁻ᵀeⱼ is zero above row j.
template <typename T>
Vector<double> inverse_diagonal(const Context& context, In<T> factor) {
  const Index n = factor.rows();
  Vector<double> diagonal(n);
  parallel_blocks(context, n, 48, n / 6.0 * n * n, [&](Index first, Index size) {
    Matrix<T> columns = Matrix<T>::Identity(n - first, size);
    solve<true, T>(context, factor.bottomRightCorner(n - first, n - first), columns);
    auto squares = diagonal.segment(first, size).setZero();
    for (const auto& row : columns.rowwise()) {
      squares += row.transpose().template cast<double>().cwiseAbs2();
    }
  });
  return diagonal;
}

#define VIEWFOLD_INSTANTIATE(T)                                   \
  template bool cholesky<T>(const Context&, Out<T>);              \
  template void solve_forward<T>(const Context&, In<T>, Out<T>);  \
  template void solve_backward<T>(const Context&, In<T>, Out<T>); \
  template Vector<double> inverse_diagonal<T>(const Context&, In<T>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

// Eigen's LLT and triangular solves. Threads share blocks of a fixed size, as results must not
// depend on their number.
#include "linalg/cholesky.h"

#include <Eigen/Cholesky>

namespace viewfold {
namespace {

template <typename Triangle, typename T>
void solve_by_columns(const Context& context, const Triangle& triangle, Out<T>& b) {
  if (b.size() == 0) return;
  if (b.cols() == 1) return triangle.solveInPlace(b.col(0));
  const double work = 0.5 * b.size() * b.rows();
  const Index width =
      work < kWorthThreads ? b.cols() : ceil_div(b.cols(), 2 * ceil_div(b.cols(), 256));
  parallel_blocks(context, b.cols(), width, work, [&](Index first, Index size) {
    triangle.solveInPlace(b.middleCols(first, size));
  });
}

}  // namespace

template <typename T>
bool cholesky(const Context& context, Out<T> matrix) {
  constexpr Index kBlock = 128;
  if (matrix.rows() <= 2 * kBlock) {
    return Eigen::LLT<Out<T>, Eigen::Upper>(matrix).info() == Eigen::Success;
  }
  const Index n = matrix.rows() - kBlock;
  auto corner = matrix.topRightCorner(kBlock, n), rest = matrix.bottomRightCorner(n, n);
  if (!cholesky<T>(context, matrix.topLeftCorner(kBlock, kBlock))) return false;
  solve_forward<T>(context, matrix.topLeftCorner(kBlock, kBlock), corner);
  parallel_blocks(context, n, kBlock, 0.5 * n * n * kBlock, [&](Index first, Index size) {
    const Index later = n - first - size;
    const auto own = corner.middleCols(first, size).transpose();
    rest.block(first, first, size, size)
        .template selfadjointView<Eigen::Upper>()
        .rankUpdate(own, -1);
    rest.block(first, first + size, size, later).noalias() -= own * corner.rightCols(later);
  });
  return cholesky<T>(context, rest);
}

template <typename T>
void solve_forward(const Context& context, In<T> factor, Out<T> b) {
  solve_by_columns(context, factor.transpose().template triangularView<Eigen::Lower>(), b);
}

template <typename T>
void solve_backward(const Context& context, In<T> factor, Out<T> b) {
  solve_by_columns(context, factor.template triangularView<Eigen::Upper>(), b);
}

template <typename T>
Vector<double> inverse_diagonal(const Context& context, In<T> factor) {
  const Index n = factor.rows();
  Vector<double> diagonal(n);
  parallel_blocks(context, n, 96, n / 6.0 * n * n, [&](Index first, Index size) {
    Matrix<T> columns = Matrix<T>::Identity(n - first, size);
    solve_forward<T>(Context(1), factor.bottomRightCorner(n - first, n - first), columns);
    diagonal.segment(first, size) = columns.colwise().squaredNorm().template cast<double>();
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

}  // namespace viewfold

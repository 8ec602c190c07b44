// Eigen's products, with one block of the result for each thread.
#include "linalg/products.h"

// The core's file is included for its transposes, which are not on trial.
#define multiply unused_multiply
#define multiply_transposed unused_multiply_transposed
#define multiply_symmetric unused_multiply_symmetric
#include "linalg/products.cpp"
#undef multiply
#undef multiply_transposed
#undef multiply_symmetric

#include <cmath>

namespace viewfold {
namespace {

template <typename T, typename Left>
void eigen_product(const Context& context, const Left& a, In<T> b, Out<T> c, Update update) {
  const double work = 1.0 * c.size() * b.rows();
  const Index blocks = work < kWorthThreads ? 1 : context.threads();
  const bool by_rows = c.rows() >= c.cols();
  const Index total = by_rows ? c.rows() : c.cols();
  if (c.size() == 0) return;
  parallel_blocks(context, total, ceil_div(total, blocks), work, [&](Index first, Index size) {
    const Index row = by_rows ? first : 0, rows = by_rows ? size : c.rows();
    const Index col = by_rows ? 0 : first, cols = by_rows ? c.cols() : size;
    auto part = c.block(row, col, rows, cols);
    if (update == Update::kSet) part.setZero();
    part.noalias() +=
        T(update == Update::kSubtract ? -1 : 1) * a.middleRows(row, rows) * b.middleCols(col, cols);
  });
}

}  // namespace

template <typename T>
void multiply(const Context& context, In<T> a, In<T> b, Out<T> c, Update update) {
  eigen_product<T>(context, a, b, c, update);
}

template <typename T>
void multiply_transposed(const Context& context, In<T> a, In<T> b, Out<T> c, Update update) {
  eigen_product<T>(context, a.transpose(), b, c, update);
}

template <typename T>
void multiply_symmetric(const Context& context, In<T> a, Out<T> c, Update update) {
  const double work = 0.5 * c.size() * a.rows();
  const Index blocks = work < kWorthThreads ? 1 : context.threads();
  // These cuts give each block of columns an equal part of the triangle.
  const auto cut = [&](Index i) -> Index { return c.cols() * std::sqrt(1.0 * i / blocks); };
  const T sign = update == Update::kSubtract ? -1 : 1;
  parallel_for(context, blocks, work, [&](Index i) {
    const Index first = cut(i), size = cut(i + 1) - first;
    const auto own = a.middleCols(first, size);
    if (update == Update::kSet) c.block(0, first, first + size, size).setZero();
    if (own.size() == 0) return;
    c.block(0, first, first, size).noalias() += sign * a.leftCols(first).transpose() * own;
    c.block(first, first, size, size)
        .template selfadjointView<Eigen::Upper>()
        .rankUpdate(own.transpose(), sign);
  });
}

#define VIEWFOLD_INSTANTIATE(T)                                                       \
  template void multiply<T>(const Context&, In<T>, In<T>, Out<T>, Update);            \
  template void multiply_transposed<T>(const Context&, In<T>, In<T>, Out<T>, Update); \
  template void multiply_symmetric<T>(const Context&, In<T>, Out<T>, Update);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)

}  // namespace viewfold

#include "lwdr/kernel_matrix.h"

#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/products.h"

namespace viewfold::lwdr {

template <typename T>
Centring centre_kernel(const Context& context, Out<T> matrix, const Vector<double>& u, double size,
                       double least) {
  const Index n = matrix.rows();
  const auto for_rows = [&](const auto& step) {
    parallel_blocks(context, n, 32, kStreamCost * n * n, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) step(i, matrix.row(i).data());
    });
  };
  const Vector<double> shares = u.cwiseAbs2() / u.squaredNorm();
  Vector<double> means(n);
  for_rows([&](Index i, const T* row) {
    means[i] = shares.dot(Vector<T>::Map(row, n).template cast<double>());
  });
  const Vector<double> offsets = means.array() - shares.dot(means) / 2;
  const double spread = shares.dot(matrix.diagonal().template cast<double>() - 2 * offsets);
  const double gain = spread > least ? size / spread : 0;
  for_rows([&](Index i, T* row) {
    const double factor = gain * u[i], offset = offsets[i];
    for (Index j = 0; j < n; ++j) row[j] = T(factor * u[j] * (row[j] - offset - offsets[j]));
  });
  return {means, gain};
}

// The rows of the factor are taken from the matrix a block at a time, by one product.
Pivots independent_rows(const Context& context, Out<double> matrix, double tolerance) {
  constexpr Index kBlock = 48;
  const Index n = matrix.rows();
  Workspace<double> factor(n, n);
  Vector<double> left = matrix.diagonal();
  std::vector<Index> rows;
  for (Index rank = 0, taken = 0, pivot; rank < n; ++rank) {
    const double largest = left.maxCoeff(&pivot);
    if (rank > 0 && !(largest > tolerance)) break;
    if (rank - taken == kBlock) {
      context.check_interrupt();
      multiply_symmetric<double>(context, factor.middleRows(taken, kBlock), matrix,
                                 Update::kSubtract);
      taken = rank;
    }
    auto row = factor.row(rank);
    row << matrix.col(pivot).head(pivot).transpose(), matrix.row(pivot).tail(n - pivot);
    for (Index k = taken; k < rank; ++k) row -= factor(k, pivot) * factor.row(k);
    const double root = std::sqrt(std::max(largest, tolerance));
    row /= root;
    left -= row.cwiseAbs2().transpose();
    row[pivot] = root;
    left[pivot] = 0;
    rows.push_back(pivot);
  }
  const Index rank = rows.size();
  auto root = matrix.topLeftCorner(rank, rank);
  root = factor.topRows(rank)(Eigen::placeholders::all, rows);
  Matrix<double> inverse = Matrix<double>::Identity(rank, rank);
  parallel_blocks(context, rank, kBlock, rank / 6.0 * rank * rank, [&](Index first, Index size) {
    const Index end = first + size;  // these columns of the inverse are zero from that row on
    solve_backward<double>(context, root.topLeftCorner(end, end),
                           inverse.block(0, first, end, size));
  });
  return {std::move(rows), std::move(inverse)};
}

template Centring centre_kernel<float>(const Context&, Out<float>, const Vector<double>&, double,
                                       double);
template Centring centre_kernel<double>(const Context&, Out<double>, const Vector<double>&, double,
                                        double);

}  // namespace viewfold::lwdr

#include "linalg/dense.h"

#include <Eigen/Eigenvalues>

namespace viewfold {

// The result is too small to split, so the threads share the rows, in parts of a fixed size.
Dense inner(const Context& context, DenseIn a, DenseIn b) {
  const Index block = std::max<Index>(ceil_div(a.rows(), 8), std::max<Index>(512, 4 * a.cols()));
  std::vector<Dense> parts(ceil_div(a.rows(), block));
  const double work = static_cast<double>(a.size()) * b.cols();
  parallel_blocks(context, a.rows(), block, work, [&](Index first, Index size) {
    Dense& part = parts[first / block];
    part.resize(a.cols(), b.cols());
    multiply_transposed<double>(context, a.middleRows(first, size), b.middleRows(first, size),
                                part);
  });
  for (std::size_t p = 1; p < parts.size(); ++p) parts[0] += parts[p];
  return std::move(parts[0]);
}

Eigen::RowVectorXd column_dots(DenseIn a, DenseIn b) {
  Eigen::RowVectorXd sums = Eigen::RowVectorXd::Zero(a.cols());
  for (Index i = 0; i < a.rows(); ++i) sums += a.row(i).cwiseProduct(b.row(i));
  return sums;
}

Eigenpairs symmetric_eigenpairs(DenseIn matrix) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{Eigen::MatrixXd(matrix)};
  if (solver.info() != Eigen::Success) throw std::domain_error("a matrix is not finite");
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

Dense whitener(DenseIn gram) {
  const auto [values, vectors] = symmetric_eigenpairs(gram);
  const Index rank = (values.array() > std::max(1e-10 * values[0], 0.0)).count();
  return vectors.leftCols(rank) * values.head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
}

}  // namespace viewfold

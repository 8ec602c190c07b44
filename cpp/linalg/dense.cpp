#include "linalg/dense.h"

#include <Eigen/Eigenvalues>
#include <limits>

namespace viewfold {

// The result is too small to split among threads, so each sums a block of the rows. The blocks
// depend only on the shape, and are added in order.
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

// Eigen reduces the matrix to QTQᵀ and decomposes T. The reflections that make up Q are applied
// here, because Eigen would compile its whole product kernel to form Q.
Eigenpairs symmetric_eigenpairs(DenseIn matrix) {
  if (!matrix.allFinite()) throw std::domain_error("a matrix is not finite");
  const Index n = matrix.rows();
  const double scale = std::max(matrix.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  const Eigen::Tridiagonalization<Eigen::MatrixXd> reduced(Eigen::MatrixXd(matrix / scale));
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(reduced.diagonal(), reduced.subDiagonal());
  if (solver.info() != Eigen::Success) throw std::domain_error("eigenvalues did not converge");

  Dense vectors = solver.eigenvectors().rowwise().reverse();
  const Vector<double> factors = reduced.householderCoefficients();
  Eigen::RowVectorXd along(n);
  for (Index k = n - 2; k >= 0; --k) {
    // Reflection k is I − factor · vvᵀ. v starts with a 1 at k + 1, and the rest is stored.
    const auto v = reduced.packedMatrix().col(k);
    along = vectors.row(k + 1);
    for (Index i = k + 2; i < n; ++i) along += v[i] * vectors.row(i);
    along *= factors[k];
    vectors.row(k + 1) -= along;
    for (Index i = k + 2; i < n; ++i) vectors.row(i) -= v[i] * along;
  }
  return {scale * solver.eigenvalues().reverse(), std::move(vectors)};
}

Dense whitener(DenseIn gram) {
  // Eigenvalues below this share of the largest are mostly rounding error.
  constexpr double kRankTolerance = 1e-10;
  const auto [values, vectors] = symmetric_eigenpairs(gram);
  const Index rank = (values.array() > std::max(kRankTolerance * values[0], 0.0)).count();
  return vectors.leftCols(rank) * values.head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
}

}  // namespace viewfold

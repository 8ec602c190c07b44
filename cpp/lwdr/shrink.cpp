#include "lwdr/shrink.h"

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "common/products.h"

namespace viewfold::lwdr {
namespace {

// Singular values above the threshold, with their right singular vectors as rows.
struct Leading {
  Vector<double> values;
  Matrix<double> vectors;
};

Leading leading_by_svd(In<double> tall, double threshold) {
  const Eigen::BDCSVD<Eigen::MatrixXd, Eigen::ComputeThinV> svd(tall);
  const Index rank = (svd.singularValues().array() > threshold).count();
  return {svd.singularValues().head(rank), svd.matrixV().leftCols(rank).transpose()};
}

Leading leading_by_gram(const Context& context, In<double> tall, double threshold) {
  Matrix<double> gram(tall.cols(), tall.cols());
  multiply_symmetric<double>(context, tall, gram);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen(gram.transpose());
  const Index rank = (eigen.eigenvalues().array() > threshold * threshold).count();
  return {eigen.eigenvalues().tail(rank).cwiseSqrt(),
          eigen.eigenvectors().rightCols(rank).transpose()};
}

double shrink_tall(const Context& context, In<double> tall, double threshold, Out<double> shrunk) {
  // Squaring costs a singular value σ about (σ₁/σ)² of its precision.
  const bool squares_suffice = threshold > 1e-4 * tall.norm();
  Leading leading =
      squares_suffice ? leading_by_gram(context, tall, threshold) : leading_by_svd(tall, threshold);
  const Matrix<double> columns = leading.vectors.transpose();
  Matrix<double> scores(tall.rows(), columns.cols());
  multiply<double>(context, tall, columns, scores);
  leading.vectors.array().colwise() *= 1 - threshold / leading.values.array();
  multiply<double>(context, scores, leading.vectors, shrunk);
  return (leading.values.array() - threshold).sum();
}

}  // namespace

double shrink_singular_values(const Context& context, In<double> block, double threshold,
                              Out<double> shrunk) {
  if (block.rows() >= block.cols()) return shrink_tall(context, block, threshold, shrunk);
  Matrix<double> tall(block.cols(), block.rows()), result(block.cols(), block.rows());
  transpose<double>(block, tall);
  const double norm = shrink_tall(context, tall, threshold, result);
  transpose<double>(result, shrunk);
  return norm;
}

}  // namespace viewfold::lwdr

#include "lwdr/metric.h"

#include "common/cholesky.h"
#include "common/products.h"

namespace viewfold::lwdr {

Matrix<double> within_class_metric(const Context& context, In<double> features,
                                   const Bounds& classes, const Vector<double>& weights,
                                   double floor) {
  const Index c = features.cols();
  const auto centre = [&](Index first, Index size, Matrix<double>& deviations) {
    const auto own = weights.segment(first, size);
    Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(c);
    for (Index i = 0; i < size; ++i) mean += own[i] * features.row(first + i);
    mean /= own.sum();
    deviations.middleRows(first, size) =
        own.cwiseSqrt().asDiagonal() * (features.middleRows(first, size).rowwise() - mean);
  };
  Matrix<double> deviations(features.rows(), c), scatter(c, c);
  centre(0, features.rows(), deviations);
  const double least = floor * deviations.squaredNorm() / c;
  for (Index j = 0; j < count_parts(classes); ++j)
    centre(classes[j], classes[j + 1] - classes[j], deviations);

  multiply_symmetric<double>(context, deviations, scatter);
  scatter /= least;
  scatter.diagonal().array() += 1;
  Matrix<double> metric = Matrix<double>::Identity(c, c);
  // Features that are all the same have no scatter, and keep the identity.
  if (cholesky<double>(context, scatter)) solve_backward<double>(context, scatter, metric);
  return metric;
}

}  // namespace viewfold::lwdr

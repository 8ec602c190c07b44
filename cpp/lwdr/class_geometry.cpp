#include "lwdr/class_geometry.h"

#include "linalg/cholesky.h"
#include "linalg/products.h"

namespace viewfold::lwdr {

ClassGeometry class_geometry(const Context& context, In<double> fitted, const Labels& labels,
                             double floor) {
  const Index c = fitted.cols(), classes = count_parts(labels.class_bounds);
  const Vector<double> u = labels.root_weights.normalized();
  const double scale = 1 / labels.root_weights.norm();
  ClassGeometry found{Matrix<double>::Zero(classes, c), Matrix<double>::Identity(c, c), 0};
  Matrix<double> deviations(fitted.rows(), c), within(c, c);
  Vector<double> shares(classes);
  parallel_for(context, classes, 2 * kStreamCost * fitted.size(), [&](Index j) {
    const Index first = labels.class_bounds[j], end = labels.class_bounds[j + 1];
    shares[j] = u.segment(first, end - first).squaredNorm();
    auto mean = found.means.row(j);
    for (Index i = first; i < end; ++i) mean += scale * u[i] / shares[j] * fitted.row(i);
    for (Index i = first; i < end; ++i) deviations.row(i) = scale * fitted.row(i) - u[i] * mean;
  });
  multiply_symmetric<double>(context, deviations, within);
  mirror_upper<double>(context, within);

  // The second term keeps features that differ only by rounding from being told apart.
  const Eigen::RowVectorXd centre = shares.transpose().lazyProduct(found.means);
  const double between = shares.dot((found.means.rowwise() - centre).rowwise().squaredNorm());
  Matrix<double> factor = within;
  factor.diagonal().array() +=
      floor * (within.trace() + between) / c + 1e-10 * centre.squaredNorm();
  if (cholesky<double>(context, factor)) solve_backward<double>(context, factor, found.metric);

  Matrix<double> whitened(classes, c), spread(c, c);
  multiply<double>(context, found.means, found.metric, whitened);
  multiply<double>(context, within, found.metric, spread);
  found.mean_square =
      shares.dot(whitened.rowwise().squaredNorm()) + spread.cwiseProduct(found.metric).sum();
  return found;
}

}  // namespace viewfold::lwdr

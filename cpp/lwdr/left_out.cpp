#include "linalg/products.h"
#include "lwdr/solve.h"
#include "lwdr/steps.h"
#include "lwdr/view_weights.h"

namespace viewfold::lwdr {

Solution solve_ridge(const Context& context, const Labels& labels, const Options& options,
                     Ridge& ridge) {
  const Vector<double>& weights = options.start_weights;
  Steps steps(context, labels, options, ridge);
  steps.factorise(weights, 4 * options.beta);
  steps.fit(steps.targets());
  if (options.learn_view_weights && weights.size() > 1) {
    steps.factorise(NewtonWeights().step(context, weights, steps.gains(), ridge.curvature()),
                    4 * options.beta);
    steps.fit(steps.targets());
  }
  Solution solution;
  solution.status = Status::kConverged;
  steps.finish(solution);
  return solution;
}

// Past a norm of 2γ, a column's error counts as its square would at the weight γ/norm.
double like_shift(const Options& options, double error, Index class_count) {
  return 2 * options.beta * std::max(2.0, error / std::sqrt(class_count) / options.gamma);
}

Influence influence(const Context& context, const Labels& labels, Options options,
                    const Solution& solution, Ridge& ridge, In<double> rows, In<double> unknown) {
  const Vector<double>&u = labels.root_weights, &weights = solution.view_weights;
  options.leave_one_out = false;
  Steps steps(context, labels, options, ridge);
  const Matrix<double>& y = steps.targets();
  const double shift = like_shift(options, (y - solution.fitted).norm(), y.cols());
  steps.factorise(weights, shift);
  steps.fit(y);
  Solution like;
  steps.finish(like);

  const Matrix<double> ours = solution.fitted - u.lazyProduct(solution.intercept.transpose()),
                       theirs = like.fitted - u.lazyProduct(like.intercept.transpose());
  constexpr double kRoundingShare = 1e-24;  // features of pure rounding error get no gain
  Influence found;
  found.intercept = like.intercept;
  found.gains = ours.cwiseProduct(theirs).colwise().sum().array() /
                (theirs.colwise().squaredNorm().array() + kRoundingShare * y.squaredNorm());
  const auto shifts = [&](In<double> squares, Index count) -> Eigen::ArrayXd {
    if (!squares.size()) return Eigen::ArrayXd::Constant(count, shift);
    return shift + squares.lazyProduct(weights).array();
  };
  if (rows.cols()) {
    found.features = like.intercept.transpose().replicate(rows.rows(), 1);
    multiply<double>(context, rows, like.coefficients, found.features, Update::kAdd);
    found.leverages = ridge.leverages(rows) * shift / shifts(unknown, rows.rows());
  } else {
    found.features = u.cwiseInverse().asDiagonal() * like.fitted;
    found.leverages =
        (1 - shifts(labels.unknown, u.size()) * ridge.inverse_diagonal()) / u.array().square();
  }
  found.degrees_of_freedom = ridge.degrees_of_freedom();
  return found;
}

Vector<double> explained_alone(const Context& context, Matrix<double> gram, const Labels& labels,
                               double shift) {
  const Index n = gram.cols();
  const Vector<double> direction = labels.root_weights.normalized();
  Vector<double> means = gram.lazyProduct(direction);
  means -= direction.dot(means) / 2 * direction;
  for (Index i = 0; i < n; ++i)
    gram.row(i) -= means[i] * direction.transpose() + direction[i] * means.transpose();
  const auto ridge =
      make_sample_ridge<double>(context, {gram.data(), n, n, {n}}, labels.root_weights, true);
  Solution solution;
  try {
    solution =
        solve_ridge(context, labels,
                    {0, shift / 4, 1, true, false, 0, 1, Vector<double>::Ones(1), true}, *ridge);
  } catch (const Breakdown&) {
    return Vector<double>::Zero(n);
  }
  // The features get their best gain, so that no view wins by being shrunk more.
  constexpr double kLeastSquare = 1e-12;  // features of pure rounding error explain nothing
  const Matrix<double>& features = solution.left_out;
  Vector<double> along = -features.lazyProduct(solution.intercept);
  for (Index j = 0; j < features.cols(); ++j) {
    for (Index i = labels.class_bounds[j]; i < labels.class_bounds[j + 1]; ++i)
      along[i] += features(i, j);
  }
  const Vector<double> squares = features.rowwise().squaredNorm(), shares = direction.cwiseAbs2();
  const double gain = std::max(shares.dot(along), 0.0) / (shares.dot(squares) + kLeastSquare);
  return gain * (2 * along - gain * squares);
}

}  // namespace viewfold::lwdr

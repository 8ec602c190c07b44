#include "lwdr/rule.h"

#include <cmath>
#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/products.h"
#include "lwdr/anchors.h"
#include "lwdr/rule_calibration.h"

namespace viewfold::lwdr {
namespace {

// Scatter within the classes counts in the metric once it is this share of the whole. Less than
// that is what is left of a fit that passes through its training rows, and says nothing of new
// ones.
constexpr double kMetricFloor = 0.03;
// Of the mean feature's squared length. Features that differ only by rounding are not told apart.
constexpr double kRoundingFloor = 1e-10;
// How much more the distance to a class's nearest anchors counts than that to its mean.
constexpr double kNeighbourWeight = 6;
// The cosine rule adds this distance, so that class weights decide between equal cosines.
constexpr double kTieDistance = 1e-6;

Vector<double> class_totals(const ClassRows& rows) {
  Vector<double> totals(count_parts(rows.class_bounds));
  for (Index j = 0; j < totals.size(); ++j) {
    const double* weights = rows.weights.data();
    totals[j] =
        std::accumulate(weights + rows.class_bounds[j], weights + rows.class_bounds[j + 1], 0.0);
  }
  return totals;
}

struct ClassGeometry {
  Matrix<double> means;
  // MMᵀ = (within-class covariance + floor · the diagonal of the total covariance)⁻¹
  Matrix<double> metric;
  double mean_square;  // of the lengths of the features, in that metric
};

// Overwrites the rows' features with their deviations from their class's mean.
ClassGeometry class_geometry(const Context& context, ClassRows& rows, const Vector<double>& totals,
                             const Vector<double>& offset) {
  Matrix<double>& deviations = rows.features;
  const Index c = deviations.cols(), class_count = totals.size();
  const Vector<double> roots = rows.weights.cwiseSqrt(), shares = totals / totals.sum();
  const double scale = 1 / std::sqrt(totals.sum());
  ClassGeometry found{Matrix<double>::Zero(class_count, c), Matrix<double>::Identity(c, c), 0};
  parallel_for(context, class_count, 2 * kStreamCost * deviations.size(), [&](Index j) {
    const Index first = rows.class_bounds[j], end = rows.class_bounds[j + 1];
    auto mean = found.means.row(j);
    for (Index i = first; i < end; ++i) mean += roots[i] / totals[j] * deviations.row(i);
    for (Index i = first; i < end; ++i)
      deviations.row(i) = scale * (deviations.row(i) - roots[i] * mean);
    mean += offset.transpose();
  });
  Matrix<double> within(c, c);
  multiply_symmetric<double>(context, deviations, within);
  mirror_upper<double>(context, within);

  const Eigen::RowVectorXd centre = shares.transpose().lazyProduct(found.means);
  // Each feature has its own floor: that of a small class varies little, and is no less telling.
  const Eigen::RowVectorXd between =
      shares.transpose().lazyProduct((found.means.rowwise() - centre).cwiseAbs2().eval());
  Matrix<double> factor = within;
  factor.diagonal().array() += kMetricFloor * (within.diagonal() + between.transpose()).array() +
                               kRoundingFloor * centre.squaredNorm();
  if (cholesky<double>(context, factor)) solve_backward<double>(context, factor, found.metric);

  Matrix<double> whitened(class_count, c), spread(c, c);
  multiply<double>(context, found.means, found.metric, whitened);
  multiply<double>(context, within, found.metric, spread);
  found.mean_square =
      shares.dot(whitened.rowwise().squaredNorm()) + spread.cwiseProduct(found.metric).sum();
  return found;
}

Matrix<double> in_metric(const Context& context, const Matrix<double>& points,
                         const Matrix<double>& metric) {
  Matrix<double> mapped(points.rows(), points.cols());
  multiply<double>(context, points, metric, mapped);
  return mapped;
}

// A class weight w divides that class's distances by w^(2/c), which in c dimensions multiplies the
// volume within a given distance by w. Only the ratios of the weights count.
void set_cosine_gains(const Vector<double>& class_weights, Rule& rule) {
  const Eigen::ArrayXd logs = class_weights.array().log();
  rule.gain = (-2.0 / logs.size() * (logs - logs.mean())).exp();
  rule.bias = 1 - kTieDistance * (rule.gain.array() - rule.gain.minCoeff());
}

ClassRows one_row_each(const Matrix<double>& centres) {
  Bounds bounds(centres.rows() + 1);
  std::iota(bounds.begin(), bounds.end(), 0);
  return {centres, bounds, Vector<double>::Ones(centres.rows())};
}

void set_anchors(ClassRows anchors, Rule& rule) {
  rule.anchors = std::move(anchors.features);
  for (auto anchor : rule.anchors.rowwise()) anchor.normalize();
  rule.class_bounds = std::move(anchors.class_bounds);
  rule.weights = std::move(anchors.weights);
}

}  // namespace

Rule fit_rule(const Context& context, ClassRows training, ClassRows anchors,
              const LeftOutRows& left_out, const RuleOptions& options, Verdicts* verdicts) {
  const Vector<double> totals = class_totals(training), stored = class_totals(anchors);
  const Bounds bounds = anchors.class_bounds;
  anchors.features.rowwise() += options.offset.transpose();
  Rule rule;
  rule.offset = options.offset;
  if (options.neighbours > 0) {
    rule.metric.resize(0, options.offset.size());
    rule.centres = rule.metric;
    rule.quotas = stored.cwiseMin(options.neighbours);
    set_cosine_gains(options.class_weights, rule);
  } else {
    const ClassGeometry geometry = class_geometry(context, training, totals, options.offset);
    anchors.features = in_metric(context, anchors.features, geometry.metric);
    rule.metric = geometry.metric;
    rule.centres = in_metric(context, geometry.means, geometry.metric);
    rule.quotas = stored.array().sqrt().floor().max(1).min(stored.array());
    rule.gain.setConstant(totals.size(), kNeighbourWeight * geometry.mean_square);
    rule.bias.setZero(totals.size());
  }
  set_anchors(anchors, rule);

  const Vector<double> sizes = totals.cwiseProduct(options.class_weights),
                       priors = sizes / sizes.sum();
  Matrix<double> scores =
      options.neighbours > 0
          ? calibrate_cosine_rule(context, left_out, priors, rule)
          : calibrate_default_rule(context, left_out, totals.cwiseMax(stored), priors, rule);
  if (verdicts) {
    to_log_probabilities(context, mapped(rule), scores);
    *verdicts = {Vector<double>::Zero(scores.rows()), Vector<double>::Zero(scores.rows())};
    for (Index i = 0; i < scores.rows(); ++i) {
      const Index own = left_out.classes[i];
      if (bounds[own + 1] - bounds[own] == 1) continue;  // nothing is left to find it by
      verdicts->hits[i] = (scores.row(i).array() >= scores(i, own)).count() == 1;
      verdicts->log_likelihoods[i] = scores(i, own);
    }
    return rule;
  }
  if (!rule.gain.any()) {
    anchors = one_row_each(rule.centres);
    rule.quotas.setOnes();
  }
  if (options.hide_anchors) move_to_group_means(anchors);
  set_anchors(with_copies(std::move(anchors)), rule);
  return rule;
}

}  // namespace viewfold::lwdr

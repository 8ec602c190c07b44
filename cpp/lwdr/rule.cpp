#include "lwdr/rule.h"

#include <cmath>
#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/products.h"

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
// A subsample with fewer rows of a class than this, and not all of them, does not stand for it.
constexpr Index kFewestAnchors = 16;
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
  // MMᵀ = (within-class covariance + floor · mean eigenvalue of the total covariance · I)⁻¹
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
  const double between = shares.dot((found.means.rowwise() - centre).rowwise().squaredNorm());
  Matrix<double> factor = within;
  factor.diagonal().array() +=
      kMetricFloor * (within.trace() + between) / c + kRoundingFloor * centre.squaredNorm();
  if (cholesky<double>(context, factor)) solve_backward<double>(context, factor, found.metric);

  Matrix<double> whitened(class_count, c), spread(c, c);
  multiply<double>(context, found.means, found.metric, whitened);
  multiply<double>(context, within, found.metric, spread);
  found.mean_square =
      shares.dot(whitened.rowwise().squaredNorm()) + spread.cwiseProduct(found.metric).sum();
  return found;
}

// The subsample is drawn from all rows, and few of it may have the views of this model.
bool stands_for(const ClassRows& subsample, const Vector<double>& totals) {
  constexpr double kAllButRounding = 0.999;
  const Vector<double> held = class_totals(subsample);
  for (Index j = 0; j < totals.size(); ++j) {
    const Index size = subsample.class_bounds[j + 1] - subsample.class_bounds[j];
    if (size < kFewestAnchors && held[j] < kAllButRounding * totals[j]) return false;
  }
  return true;
}

ClassRows one_row_each(const Matrix<double>& means) {
  Bounds bounds(means.rows() + 1);
  std::iota(bounds.begin(), bounds.end(), 0);
  return {means, bounds, Vector<double>::Ones(means.rows())};
}

// Whole weights become copies, if that at most doubles the rows: equal weights score much faster.
ClassRows with_copies(ClassRows rows) {
  const Vector<double>& weights = rows.weights;
  const double total = weights.sum();
  const auto is_whole = [](double weight) { return weight == std::floor(weight); };
  if (total <= weights.size() || total > 2 * weights.size() ||
      !std::all_of(weights.data(), weights.data() + weights.size(), is_whole))
    return rows;
  const Index count = static_cast<Index>(total);
  ClassRows copies{Matrix<double>(count, rows.features.cols()), {0}, Vector<double>::Ones(count)};
  for (Index j = 0, at = 0; j < count_parts(rows.class_bounds); ++j) {
    for (Index i = rows.class_bounds[j]; i < rows.class_bounds[j + 1]; ++i) {
      for (Index copy = 0; copy < weights[i]; ++copy)
        copies.features.row(at++) = rows.features.row(i);
    }
    copies.class_bounds.push_back(at);
  }
  return copies;
}

Matrix<double> in_metric(const Context& context, const Matrix<double>& points,
                         const Matrix<double>& metric) {
  Matrix<double> mapped(points.rows(), points.cols());
  multiply<double>(context, points, metric, mapped);
  return mapped;
}

}  // namespace

Rule fit_rule(const Context& context, ClassRows training, ClassRows subsample,
              const RuleOptions& options) {
  const Vector<double> totals = class_totals(training);
  const ClassGeometry geometry = class_geometry(context, training, totals, options.offset);
  subsample.features.rowwise() += options.offset.transpose();
  ClassRows anchors =
      stands_for(subsample, totals) ? std::move(subsample) : one_row_each(geometry.means);
  if (!options.leave_one_out) anchors = with_copies(std::move(anchors));
  const Vector<double> stored = class_totals(anchors);
  const Vector<double>& weights = options.class_weights;
  const Index class_count = totals.size();
  double mean_log_weight = 0, weighted_total = 0;
  for (Index j = 0; j < class_count; ++j) {
    mean_log_weight += std::log(weights[j]) / class_count;
    weighted_total += weights[j] * totals[j];
  }
  // A class weight w divides that class's distances by w^(2/c), which in c dimensions multiplies
  // the volume within a given distance by w. Only the ratios of the weights count.
  const auto gain_of = [&](double weight) {
    return std::exp(-2.0 / class_count * (std::log(weight) - mean_log_weight));
  };
  const double least_gain =
      gain_of(*std::max_element(weights.data(), weights.data() + class_count));

  Rule rule;
  rule.quotas = rule.bias = rule.gain = stored;
  for (Index j = 0; j < class_count; ++j) {
    const double gain = gain_of(weights[j]);
    if (options.neighbours > 0) {
      rule.quotas[j] = std::min<double>(options.neighbours, stored[j]);
      rule.bias[j] = 1 - kTieDistance * (gain - least_gain);
      rule.gain[j] = gain;
    } else {
      rule.quotas[j] = std::min(std::max(std::floor(std::sqrt(stored[j])), 1.0), stored[j]);
      rule.bias[j] = std::log(weights[j] * totals[j] / weighted_total);
      rule.gain[j] = kNeighbourWeight * geometry.mean_square * gain;
    }
  }
  if (options.neighbours > 0) {
    rule.anchors = std::move(anchors.features);
    rule.metric.resize(0, options.offset.size());
    rule.centres.resize(0, options.offset.size());
  } else {
    rule.anchors = in_metric(context, anchors.features, geometry.metric);
    rule.metric = geometry.metric;
    rule.centres = in_metric(context, geometry.means, geometry.metric);
  }
  for (auto anchor : rule.anchors.rowwise()) anchor.normalize();
  rule.offset = options.offset;
  rule.class_bounds = std::move(anchors.class_bounds);
  rule.weights = std::move(anchors.weights);
  return rule;
}

}  // namespace viewfold::lwdr

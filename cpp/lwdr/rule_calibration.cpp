#include "lwdr/rule_calibration.h"

#include <cmath>

#include "linalg/dense.h"
#include "lwdr/calibration.h"

namespace viewfold::lwdr {
namespace {

// Costs past the reach count less and less, as in a Student's t distribution, so that a few far
// rows do not make all others uncertain. These are in typical costs of a row's own class.
constexpr double kAnchoredReach = 1, kNormalReach = 100, kLeastTypicalCost = 0.1;
// The log likelihood by which normal classes must lead, for the anchors to go, if all samples are
// left out in turn. If few of them are, the anchors must lead by as much: their rule is the less
// safe one to carry over to rare classes and unseen tails.
constexpr double kClearGain = 3;
// The sharpness that is expected before any row is seen, and the one that the search starts from.
constexpr double kUsualSharpness = 30, kFirstSharpness = 5;
// Cosine distances below this are rounding error.
constexpr double kLeastDistance = 1e-9;

Matrix<double> left_out_scores(const Context& context, const LeftOutRows& left_out,
                               const Rule& rule) {
  Matrix<double> scores(left_out.features.rows(), rule.bias.size());
  class_scores(context, left_out.features, mapped(rule), scores, &left_out);
  return scores;
}

// The rows' weights in the calibration. Each class's are multiplied by a `power` of how many
// samples it has for each of them. The only sample of a class has no score, and gets no weight.
Vector<double> calibration_weights(const LeftOutRows& left_out, const Vector<double>& sizes,
                                   double power, Matrix<double>& scores) {
  Vector<double> weights = left_out.weights, held = 0 * sizes;
  for (Index i = 0; i < scores.rows(); ++i) {
    if (!scores.row(i).allFinite()) scores.row(i).setZero(), weights[i] = 0;
    held[left_out.classes[i]] += weights[i];
  }
  const Vector<double> ratios = sizes.cwiseQuotient(held);
  const Vector<double> factors = (ratios / ratios.minCoeff()).array().pow(power);
  for (Index i = 0; i < scores.rows(); ++i) {
    if (weights[i] > 0) weights[i] *= factors[left_out.classes[i]];
  }
  return weights;
}

// How much further each row is from its class's centre, once it no longer counts in that.
Vector<double> own_costs(const Context& context, const LeftOutRows& left_out,
                         const Vector<double>& totals, const Rule& rule) {
  const auto points = [&](const Matrix<double>& features) {
    return times(context, features.rowwise() + rule.offset.transpose(), rule.metric);
  };
  const Matrix<double> seen = points(left_out.seen), unseen = points(left_out.features);
  Vector<double> costs(seen.rows());
  for (Index i = 0; i < seen.rows(); ++i) {
    const auto centre = rule.centres.row(left_out.classes[i]);
    const double own = std::min(left_out.removed[i], 1.0),
                 share = own / std::max(totals[left_out.classes[i]] - own, own);
    const auto move = share * (seen.row(i) - centre);
    costs[i] = move.dot(unseen.row(i) - centre + move / 2);
  }
  return costs;
}

struct Candidate {
  double reach, gain;
  Matrix<double> evidence;
  Calibration found;
};

}  // namespace

Matrix<double> calibrate_cosine_rule(const Context& context, const LeftOutRows& left_out,
                                     const Vector<double>& priors, Rule& rule) {
  Matrix<double> scores = left_out_scores(context, left_out, rule);
  // This rule takes no priors, so the rows must come in those shares.
  Vector<double> weights = calibration_weights(left_out, priors, 1, scores);
  const double total = left_out.weights.sum();
  weights *= total / std::max(weights.sum(), 1e-300);
  const Eigen::ArrayXXd costs = (1 - scores.array()).max(0);
  double logs = 0;
  for (Index i = 0; i < scores.rows(); ++i)
    logs += weights[i] * std::log(costs(i, left_out.classes[i]) + kLeastDistance);
  rule.reach = std::exp(logs / total);
  const Matrix<double> evidence = -(1 + costs / rule.reach).log();
  rule.sharpness = calibrate(context, evidence, left_out.classes, weights, {}, total,
                             kUsualSharpness, {kFirstSharpness, 0 * priors, 0})
                       .sharpness;
  return scores;
}

Matrix<double> calibrate_default_rule(const Context& context, const LeftOutRows& left_out,
                                      const Vector<double>& totals, const Vector<double>& priors,
                                      Rule& rule) {
  const Vector<double> gain = rule.gain, own = own_costs(context, left_out, totals, rule);
  Matrix<double> scores = left_out_scores(context, left_out, rule);
  // At their true weights, the few rows of a large class would be noisy. At equal ones, any misfit
  // would be judged in the wrong place.
  const Vector<double> weights = calibration_weights(left_out, totals, 0.5, scores);
  const auto candidate = [&](Matrix<double> costs, double reach, const Calibration& start,
                             double to_beat) {
    double logs = 0;
    for (Index i = 0; i < costs.rows(); ++i)
      logs += weights[i] * std::log1p(std::max(costs(i, left_out.classes[i]) += own[i], 0.0));
    const double typical = std::expm1(logs / std::max(weights.sum(), 1e-300)) + kLeastTypicalCost;
    // With this gain, a typical cost weighs about the same under any reach.
    Candidate made{reach * typical, (1 + reach) / 2, {}, {}};
    made.evidence = -made.gain * (1 + costs.array().max(0) / made.reach).log();
    made.found = calibrate(context, made.evidence, left_out.classes, weights, totals.array().log(),
                           totals.sum(), kUsualSharpness, start, to_beat);
    return made;
  };
  const Candidate anchored =
      candidate(-scores, kAnchoredReach, {kFirstSharpness, 0 * priors, 0}, INFINITY);
  rule.gain.setZero();
  Calibration start = anchored.found;
  start.sharpness /= 2;  // its costs are not held in, and would start with far too much confidence
  const double lead = kClearGain * (2 * left_out.weights.sum() / totals.sum() - 1);
  const double to_beat = anchored.found.loss - lead;
  const Candidate normal =
      candidate(-left_out_scores(context, left_out, rule), kNormalReach, start, to_beat);
  const Candidate& best = normal.found.loss < to_beat ? normal : anchored;
  if (&best == &anchored) rule.gain = gain;
  rule.reach = best.reach;
  rule.sharpness = best.gain * best.found.sharpness;
  rule.bias = best.found.bias.array() + priors.array().log();
  return (best.found.sharpness * best.evidence).rowwise() + rule.bias.transpose();
}

}  // namespace viewfold::lwdr

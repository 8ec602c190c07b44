#include "concepts/weight_step.h"

#include <limits>
#include <utility>

#include "linalg/cholesky.h"

namespace viewfold {
namespace {

// Lowers t A tᵀ − 2 b·t over 0 ≤ t ≤ `most` by coordinate steps, and returns its last value.
double minimise_in_box(const Dense& a, const Eigen::RowVectorXd& b, double most,
                       Eigen::RowVectorXd& t) {
  constexpr int kPasses = 10;  // any t lowers the objective, so it need not be exact
  for (int pass = 0; pass < kPasses; ++pass) {
    for (Index j = 0; j < t.size(); ++j) {
      if (a(j, j) > 0) t[j] = std::clamp(t[j] + (b[j] - a.row(j).dot(t)) / a(j, j), 0.0, most);
    }
  }
  return (t.lazyProduct(a) - 2 * b).dot(t);
}

// The inverse of a symmetric matrix, or an empty matrix if it is not positive definite.
Dense invert(const Context& context, Dense matrix) {
  Dense inverse = Dense::Identity(matrix.rows(), matrix.cols());
  if (!cholesky<double>(context, matrix)) return {};
  solve_cholesky<double>(context, matrix, inverse);
  return inverse.allFinite() ? inverse : Dense();
}

}  // namespace

WeightSteps::WeightSteps(const Context& context, const ConceptProblem& problem, Index concepts)
    : context_(context),
      problem_(problem),
      steps_(Eigen::RowVectorXd::Constant(concepts,
                                          problem.trace > 0 ? concepts / problem.trace : 0)) {}

void WeightSteps::improve(Factors& f, double negligible) {
  constexpr int kMostSteps = 8;  // each costs a product with K, and V is about to change
  // Without the sign constraint the minimiser is V S⁻¹, however ill-conditioned K is. While the
  // columns of V are nearly orthogonal, clipping it loses little.
  const Dense inverse = invert(context_, f.overlaps);
  if (least_squares_helps_ && inverse.size()) {
    const bool first = std::exchange(first_, false);
    const double gain = move_towards(f, times(context_, f.v, inverse).cwiseMax(0), false);
    // Gradient steps take over below this share of tr K, even if the tolerance is zero.
    constexpr double kLeastGain = 1e-6;
    least_squares_helps_ = gain > std::max(negligible, kLeastGain * problem_.trace);
    if (least_squares_helps_ || first) return;
  }
  const Dense kv = problem_.kernel.times(context_, f.v);
  if (inverse.size()) {
    const double most_gain = f.gram.cwiseProduct(f.overlaps).sum() -
                             2 * f.v.cwiseProduct(f.kw).sum() +
                             inner(context_, f.v, kv).cwiseProduct(inverse).sum();
    if (most_gain <= negligible) return;
  }
  // The first step may gain nothing, since its length is a guess. It measures the curvature.
  for (int step = 0; step < kMostSteps; ++step) {
    if (move_towards(f, gradient_trial(f, kv), true) <= negligible && step > 0) return;
  }
}

// max(W − (KWS − KV) · step, 0), with Barzilai and Borwein's step for each concept
Dense WeightSteps::gradient_trial(const Factors& f, const Dense& kv) const {
  const Eigen::ArrayXd lengths = f.overlaps.diagonal();
  const Vector<double> steps = (lengths > 0).select(steps_.transpose().array() / lengths, 0);
  return (f.w + (kv - times(context_, f.kw, f.overlaps)) * steps.asDiagonal()).cwiseMax(0);
}

// Gives each column of `trial` its best length, and moves each column of W the best part of the way
// there. Returns the fall in the objective.
double WeightSteps::move_towards(Factors& f, Dense trial, bool learn_steps) {
  const Index k = trial.cols();
  Dense image = problem_.kernel.times(context_, trial);
  Eigen::RowVectorXd scales = Eigen::RowVectorXd::Ones(k);
  minimise_in_box(inner(context_, trial, image).cwiseProduct(f.overlaps), column_dots(f.v, image),
                  std::numeric_limits<double>::max(), scales);
  Dense& change = trial = trial * scales.asDiagonal() - f.w;
  image = image * scales.asDiagonal() - f.kw;

  const Dense curvature = inner(context_, change, image);
  const Eigen::RowVectorXd slopes =
      column_dots(f.v, image) - column_dots(inner(context_, f.w, image), f.overlaps);
  Eigen::RowVectorXd shares = Eigen::RowVectorXd::Zero(k);
  const double gain = -minimise_in_box(curvature.cwiseProduct(f.overlaps), slopes, 1, shares);
  if (learn_steps) {
    const Eigen::RowVectorXd lengths = column_dots(change, change);
    for (Index j = 0; j < k; ++j) {
      if (curvature(j, j) > 0) steps_[j] = lengths[j] / curvature(j, j);
    }
  }
  f.w = (f.w + change * shares.asDiagonal()).cwiseMax(0);
  f.kw += image * shares.asDiagonal();
  f.set_w(context_, std::move(f.w), std::move(f.kw));
  return gain;
}

}  // namespace viewfold

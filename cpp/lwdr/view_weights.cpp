#include "lwdr/view_weights.h"

#include <optional>

#include "linalg/cholesky.h"

namespace viewfold::lwdr {
namespace {

Vector<double> on_simplex(const Vector<double>& weights) {
  return (weights / weights.sum()).cwiseMax(kLeastWeight);
}

// Minimises ½dᵀMd − qᵀd with Σd = 0 and d ≥ lowest, by a primal active-set method from d = 0.
std::optional<Vector<double>> bounded_step(const Context& context, const Matrix<double>& m,
                                           const Vector<double>& q, const Vector<double>& lowest) {
  // A bound is released only for a slope above this share of the gradient, so as not to cycle.
  constexpr double kLeastSlope = 1e-12;
  const Index views = q.size();
  const Index most_rounds = 4 * views + 10;  // a view seldom meets its bound more than once
  Vector<double> d = Vector<double>::Zero(views);
  Eigen::ArrayX<bool> bound = Eigen::ArrayX<bool>::Zero(views);
  for (Index round = 0; round < most_rounds; ++round) {
    std::vector<Index> free;
    for (Index k = 0; k < views; ++k) {
      bound[k] ? void(d[k] = lowest[k]) : free.push_back(k);
    }
    if (free.empty()) return std::nullopt;
    context.check_interrupt();

    // The move p on the free views solves Mp = q − Md − λ1, with λ set by Σ(d + p) = 0.
    const Vector<double> descent = q - m.lazyProduct(d);
    Matrix<double> factor = m(free, free), sides(free.size(), 2);
    sides.col(0) = descent(free);
    sides.col(1).setOnes();
    if (!cholesky<double>(context, factor)) return std::nullopt;
    solve_cholesky<double>(context, factor, sides);
    const double lambda = (sides.col(0).sum() + d.sum()) / sides.col(1).sum();
    const Vector<double> move = sides.col(0) - lambda * sides.col(1);

    double length = 1;
    Index blocker = -1;
    for (Index i = 0; i < move.size(); ++i) {
      const double room = std::min(0.0, lowest[free[i]] - d[free[i]]);
      if (length * move[i] < room) length = room / move[i], blocker = free[i];
    }
    d(free) += length * move;
    if (blocker >= 0) {
      bound[blocker] = true;
      continue;
    }
    // Release the bound view along which the objective falls fastest, if there is one.
    const Eigen::ArrayXd slopes = (q - m.lazyProduct(d)).array() - lambda;
    Index steepest;
    if (bound.select(slopes, 0).maxCoeff(&steepest) <= kLeastSlope * q.maxCoeff()) break;
    bound[steepest] = false;
  }
  if (!d.allFinite()) return std::nullopt;
  return d;
}

}  // namespace

Vector<double> proportional_weights(const Vector<double>& weights, const Vector<double>& gains) {
  const Vector<double> norms = weights.cwiseProduct(gains.cwiseSqrt());
  return norms.sum() > 0 ? on_simplex(norms) : weights;
}

Vector<double> NewtonWeights::step(const Context& context, const Vector<double>& weights,
                                   const Vector<double>& gains, Matrix<double> hessian) {
  // Identical views make the Hessian singular, and a view of zeros has no curvature at all.
  constexpr double kHessianRidge = 1e-8;
  // A weight loses at most this share in a step: the quadratic model fails near zero.
  constexpr double kMostDecrease = 0.9;
  // The damping stays above the first so that steps go on, and at most doubles by the second.
  constexpr double kLeastDamping = 0.1, kLeastDivisor = 0.5;
  hessian.diagonal() +=
      kHessianRidge * (hessian.diagonal() + gains.maxCoeff() * weights.cwiseInverse());
  const auto direction = bounded_step(context, hessian, gains, -kMostDecrease * weights);
  if (!direction) return proportional_weights(weights, gains);
  if (previous_.size()) {
    // If this step repeats a share r of the last, that one should have been 1/(1 − r) as long.
    const Vector<double> product = hessian.lazyProduct(previous_);
    const double repeat = direction->dot(product) / previous_.dot(product);
    if (std::isfinite(repeat))
      damping_ = std::clamp(damping_ / std::max(1 - repeat, kLeastDivisor), kLeastDamping, 1.0);
  }
  previous_ = *direction;
  return on_simplex(weights + damping_ * *direction);
}

}  // namespace viewfold::lwdr

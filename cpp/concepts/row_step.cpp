#include "concepts/row_step.h"

#include <cmath>

namespace viewfold {
namespace {

// The t ≥ 0 that minimises a t⁴/2 + c t² − 2 e t, or `now` if that has no minimum.
double best_coordinate(double a, double c, double e, double now) {
  if (c >= 0 && e <= 0) return 0;
  if (a == 0) return c > 0 ? e / c : now;
  // Newton's method falls monotonically to the largest root of a t³ + c t − e from above it. If
  // c > 0 there is one root, and the first step from anywhere ends above it.
  // Where the cubic term outweighs the linear one by this much, that step would overshoot far.
  constexpr double kCubicDominates = 100;
  // Convergence is quadratic, so the error left after a step this small is negligible.
  constexpr double kSmallStep = 1e-5;
  constexpr int kMostSteps = 50;  // reached only near a double root
  double t = now;
  if (c <= 0 || a * e * e > kCubicDominates * c * c * c) {
    t = std::sqrt(std::max(-c, 0.0) / a) + std::cbrt(std::max(e, 0.0) / a);
  }
  for (int step = 0; step < kMostSteps; ++step) {
    const double slope = 3 * a * t * t + c;
    if (slope <= 0) return 0;
    const double change = ((a * t * t + c) * t - e) / slope;
    t -= change;
    if (t <= 0) return 0;
    if (a * change * change < kSmallStep * slope) break;
  }
  return (a * t * t / 2 + c) * t < 2 * e ? t : 0;
}

}  // namespace

RowStep::RowStep(Dense coupling, double stiffness)
    : coupling_(std::move(coupling)),
      stiffness_(stiffness),
      residual_(coupling_.rows()),
      active_(coupling_.rows() + 1) {}

double RowStep::improve_new(double ridge, const Eigen::RowVectorXd& linear, double* z) {
  find_support(z);
  return pass(1, ridge, linear, z);
}

void RowStep::improve_counted(double size, double ridge, const Eigen::RowVectorXd& linear,
                              double* z) {
  find_support(z);
  count_row(-stiffness_ * size, z);
  pass(size, ridge, linear, z);
  count_row(stiffness_ * size, z);
}

void RowStep::find_support(const double* z) {
  Index used = 0;
  for (Index j = 0, k = residual_.size(); j < k; ++j) {
    active_[used] = j;
    used += z[j] != 0;
  }
  used_ = used;
}

// H ← H + weight · zᵀz
void RowStep::count_row(double weight, const double* z) {
  const Index k = residual_.size();
  for (Index a = 0, used = weight != 0 ? used_ : 0; a < used; ++a) {
    const double factor = weight * z[active_[a]];
    double* __restrict row = &coupling_(active_[a], 0);
    for (Index j = 0; j < k; ++j) row[j] += factor * z[j];
  }
}

double RowStep::pass(double size, double ridge, const Eigen::RowVectorXd& linear, double* z) {
  const Index k = residual_.size();
  double* __restrict residual = residual_.data();
  Index* __restrict active = active_.data();
  Index used = used_;
  double length = 0, gain = 0;
  residual_ = linear;
  for (Index n = 0; n < used; ++n) {
    const double factor = size * z[active[n]], *row = &coupling_(active[n], 0);
    for (Index j = 0; j < k; ++j) residual[j] -= factor * row[j];
    length += z[active[n]] * z[active[n]];
  }
  for (Index j = 0; j < k; ++j) {
    active[used] = j;
    used += (residual[j] > 0) & (z[j] == 0);
  }
  used_ = used;

  const double a = stiffness_ * size * size;
  for (Index n = 0; n < used; ++n) {
    const Index j = active[n];
    const double now = z[j], *row = &coupling_(j, 0);
    const double own = size * row[j], others = std::max(length - now * now, 0.0);
    const double c = own + ridge + a * others, e = residual[j] + own * now;
    const double next = best_coordinate(a, c, e, now);
    const double fall =
        (now - next) * ((a * (now * now + next * next) / 2 + c) * (now + next) - 2 * e);
    if (!(fall > 0)) continue;
    for (Index m = n + 1; m < used; ++m)
      residual[active[m]] -= size * (next - now) * row[active[m]];
    gain += fall;
    length = others + next * next;
    z[j] = next;
  }
  return gain;
}

Dense embed_rows(const Context& context, const Dense& coupling, double ridge, DenseIn linear_terms,
                 DenseIn start) {
  constexpr int kMostPasses = 1000;     // bounds the time if concepts are nearly parallel
  constexpr double kLeastGain = 1e-12;  // of the gain so far: rows are solved almost to rounding
  Dense v = start;
  parallel_blocks(context, v.rows(), 32, 20 * kScalarCost * v.size(), [&](Index first, Index size) {
    RowStep step(coupling, 0);
    Eigen::RowVectorXd linear;
    for (Index i = first; i < first + size; ++i) {
      linear = linear_terms.row(i);
      double gained = 0;
      for (int pass = 0; pass < kMostPasses; ++pass) {
        const double gain = step.improve_new(ridge, linear, &v(i, 0));
        gained += gain;
        if (gain <= kLeastGain * gained) break;
      }
    }
  });
  return v;
}

}  // namespace viewfold

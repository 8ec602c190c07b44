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
  double t = now;
  if (c <= 0 || a * e * e > 100 * c * c * c) {
    t = std::sqrt(std::max(-c, 0.0) / a) + std::cbrt(std::max(e, 0.0) / a);
  }
  for (int step = 0; step < 50; ++step) {
    const double slope = 3 * a * t * t + c;
    if (slope <= 0) return 0;
    const double change = ((a * t * t + c) * t - e) / slope;
    t -= change;
    if (t <= 0) return 0;
    if (a * change * change < 1e-5 * slope) break;
  }
  return (a * t * t / 2 + c) * t < 2 * e ? t : 0;
}

}  // namespace

RowStep::RowStep(Dense coupling, double stiffness)
    : coupling_(std::move(coupling)),
      stiffness_(stiffness),
      slack_(coupling_.rows()),
      active_(coupling_.rows() + 1) {}

double RowStep::improve_new(double anchor, const Eigen::RowVectorXd& pull, double* z) {
  find_support(z);
  return pass(1, anchor, pull, z);
}

void RowStep::improve_counted(double size, double anchor, const Eigen::RowVectorXd& pull,
                              double* z) {
  find_support(z);
  count_row(-stiffness_ * size, z);
  pass(size, anchor, pull, z);
  count_row(stiffness_ * size, z);
}

void RowStep::find_support(const double* z) {
  Index used = 0;
  for (Index j = 0, k = slack_.size(); j < k; ++j) {
    active_[used] = j;
    used += z[j] != 0;
  }
  used_ = used;
}

// H ← H + weight · zᵀz
void RowStep::count_row(double weight, const double* z) {
  const Index k = slack_.size();
  for (Index a = 0, used = weight != 0 ? used_ : 0; a < used; ++a) {
    const double factor = weight * z[active_[a]];
    double* __restrict row = &coupling_(active_[a], 0);
    for (Index j = 0; j < k; ++j) row[j] += factor * z[j];
  }
}

double RowStep::pass(double size, double anchor, const Eigen::RowVectorXd& pull, double* z) {
  const Index k = slack_.size();
  double* __restrict slack = slack_.data();
  Index* __restrict active = active_.data();
  Index used = used_;
  double length = 0, gain = 0;
  slack_ = pull;
  for (Index n = 0; n < used; ++n) {
    const double factor = size * z[active[n]], *row = &coupling_(active[n], 0);
    for (Index j = 0; j < k; ++j) slack[j] -= factor * row[j];
    length += z[active[n]] * z[active[n]];
  }
  for (Index j = 0; j < k; ++j) {
    active[used] = j;
    used += (slack[j] > 0) & (z[j] == 0);
  }
  used_ = used;

  const double a = stiffness_ * size * size;
  for (Index n = 0; n < used; ++n) {
    const Index j = active[n];
    const double now = z[j], *row = &coupling_(j, 0);
    const double own = size * row[j], others = std::max(length - now * now, 0.0);
    const double c = own + anchor + a * others, e = slack[j] + own * now;
    const double next = best_coordinate(a, c, e, now);
    const double fall =
        (now - next) * ((a * (now * now + next * next) / 2 + c) * (now + next) - 2 * e);
    if (!(fall > 0)) continue;
    for (Index m = n + 1; m < used; ++m) slack[active[m]] -= size * (next - now) * row[active[m]];
    gain += fall;
    length = others + next * next;
    z[j] = next;
  }
  return gain;
}

Dense embed_rows(const Context& context, const Dense& coupling, double anchor, DenseIn pulls,
                 DenseIn start) {
  constexpr int kMostPasses = 1000;
  Dense v = start;
  parallel_blocks(context, v.rows(), 32, 20 * kScalarCost * v.size(), [&](Index first, Index size) {
    RowStep step(coupling, 0);
    Eigen::RowVectorXd pull;
    for (Index i = first; i < first + size; ++i) {
      pull = pulls.row(i);
      double gained = 0;
      for (int pass = 0; pass < kMostPasses; ++pass) {
        const double gain = step.improve_new(anchor, pull, &v(i, 0));
        gained += gain;
        if (gain <= 1e-12 * gained) break;
      }
    }
  });
  return v;
}

}  // namespace viewfold

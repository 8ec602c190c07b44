#include "lwdr/reduce.h"

#include <atomic>
#include <limits>

#include "linalg/cholesky.h"
#include "rows/gram.h"
#include "rows/statistics.h"

namespace viewfold::lwdr {
namespace {

// FᵀF = scatter, which is often singular. The diagonal is raised by the least share that lets the
// factorisation through: no more than the rounding error that the scatter already holds.
bool square_root(const Context& context, Workspace<double>& scatter, Out<double> root) {
  const Eigen::ArrayXd diagonal = scatter.diagonal();
  if (!diagonal.allFinite()) return false;
  for (Index j = 0; j < diagonal.size(); ++j) {
    if (diagonal[j] >= std::numeric_limits<double>::min()) continue;
    scatter.row(j).setZero();
    scatter.col(j).setZero();
  }
  const auto constant = (scatter.diagonal().array() == 0).eval();
  // From a few units of rounding, in steps that reach 1 within a dozen factorisations.
  constexpr double kFirstJitter = 1e-15, kJitterGrowth = 30;
  for (double share = kFirstJitter; share < 1; share *= kJitterGrowth) {
    root = scatter;
    root.diagonal() = constant.select(1, diagonal * (1 + share));
    if (!cholesky<double>(context, root)) continue;
    root.diagonal() = constant.select(0, root.diagonal().array());
    root.triangularView<Eigen::StrictlyLower>().setZero();
    return true;
  }
  return false;
}

// The products are taken about a rough mean, so that an offset cancels no digits.
template <typename T>
bool reduce_stratum(const Context& context, Rows<T> rows, const double* u, Out<double> reduced) {
  constexpr Index kRoughMeanRows = 64;  // their mean is well within the spread of the true one
  const Index d = rows.width();
  const Index first_weighted =
      std::find_if(u, u + rows.count, [](double root) { return root > 0; }) - u;
  const Index subsample = std::min<Index>(kRoughMeanRows, rows.count - first_weighted);
  const Vector<double> rough = column_moments(context, rows.part(first_weighted, subsample)).mean;
  rows.centre = rough.data();

  Workspace<double> scatter(d, d);
  const Vector<double> sums = feature_gram<T>(context, rows, u, scatter);
  const Vector<double> offset =
      sums / Eigen::Map<const Vector<double>>(u, rows.count).squaredNorm();
  for (Index j = 0; j < d; ++j)
    scatter.row(j).tail(d - j) -= sums[j] * offset.tail(d - j).transpose();
  reduced.row(0) = rough + offset;
  return square_root(context, scatter, reduced.bottomRows(d));
}

}  // namespace

template <typename T>
bool reduce_strata(const Context& context, const Rows<T>& rows, const Bounds& strata,
                   const Vector<double>& root_weights, Out<double> reduced) {
  const Index d = rows.width();
  const double row_work = (0.5 * d + 2 * kStreamCost) * d;
  std::atomic<bool> finite{true};
  with_team(context, rows.count * row_work, [&] {
    parallel_parts(context, strata, row_work, [&](Index g) {
      const Rows<T> stratum = rows.part(strata[g], strata[g + 1] - strata[g]);
      const double* u = root_weights.data() + strata[g];
      if (!reduce_stratum<T>(context, stratum, u, reduced.middleRows(g * (d + 1), d + 1)))
        finite = false;
    });
  });
  return finite;
}

template bool reduce_strata<float>(const Context&, const Rows<float>&, const Bounds&,
                                   const Vector<double>&, Out<double>);
template bool reduce_strata<double>(const Context&, const Rows<double>&, const Bounds&,
                                    const Vector<double>&, Out<double>);

}  // namespace viewfold::lwdr

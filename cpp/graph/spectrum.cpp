#include "graph/spectrum.h"

#include <cmath>

#include "graph/coarsen.h"
#include "linalg/cholesky.h"

namespace viewfold {
namespace {

constexpr int kMostDegree = 24;
constexpr double kMostGrowth = 1e3;  // of one direction over another, between orthogonalisations

// A = N + FFᵀ, whose eigenvalues lie in [-1, top].
struct Operator {
  Graph normalised;
  Dense factor;
  double top = 1;

  // out = a·Ax + b·x + c·out
  void apply(const Context& context, const Dense& x, double a, double b, double c,
             Dense& out) const {
    const Dense loadings = factor.size() ? inner(context, factor, x) : Dense();
    const double work = sparse_work(normalised, x.cols());
    parallel_blocks(context, x.rows(), 128, work, [&](Index first, Index size) {
      Dense product(size, x.cols());
      multiply_rows<double>(normalised, first, x, product);
      if (factor.size()) {
        multiply<double>(context, factor.middleRows(first, size), loadings, product, Update::kAdd);
      }
      auto part = out.middleRows(first, size).reshaped<Eigen::RowMajor>();
      part = a * product.reshaped<Eigen::RowMajor>() +
             b * x.middleRows(first, size).reshaped<Eigen::RowMajor>() + c * part;
    });
  }
};

// The best approximations to eigenpairs of A in the span of x.
Eigenpairs rayleigh_ritz(const Context& context, const Operator& op, const Dense& x) {
  Dense image = Dense::Zero(x.rows(), x.cols());
  op.apply(context, x, 1, 0, 0, image);
  Dense factor = inner(context, x, x), projected = inner(context, x, image);
  factor.diagonal() *= 1 + 1e-13;
  if (!cholesky<double>(context, factor)) throw std::domain_error("the graph is not finite");
  solve_forward<double>(context, factor, projected);
  projected.transposeInPlace();
  solve_forward<double>(context, factor, projected);
  Eigenpairs pairs = symmetric_eigenpairs(projected);
  solve_backward<double>(context, factor, pairs.vectors);
  multiply<double>(context, x, pairs.vectors, image);
  return {pairs.values, std::move(image)};
}

// x ← T(A) x, for a Chebyshev polynomial T that is small on [-1, cut] and grows fast above it.
void filter(const Context& context, const Operator& op, double cut, Dense& x) {
  cut = std::clamp(cut, -0.5, op.top - 1e-3);
  const double centre = (cut - 1) / 2, radius = (cut + 1) / 2;
  const double affordable = std::acosh(kMostGrowth) / std::acosh((op.top - centre) / radius);
  Dense other = Dense::Zero(x.rows(), x.cols());
  for (int degree = 0; degree < std::min<double>(affordable, kMostDegree); ++degree) {
    const double slope = (degree ? 2 : 1) / radius;
    op.apply(context, x, slope, -slope * centre, -1, other);
    x.swap(other);
  }
}

// Filters until the wanted eigenvalues gain less than `tolerance` of their distance from the top,
// or of their lead over the rest of the block.
void refine(const Context& context, const Operator& op, Index wanted, double tolerance, int rounds,
            Eigenpairs& pairs) {
  if (pairs.vectors.cols() == pairs.vectors.rows()) return;
  for (int round = 0; round < rounds; ++round) {
    const double before = pairs.values.head(wanted).mean();
    filter(context, op, pairs.values.minCoeff(), pairs.vectors);
    pairs = rayleigh_ritz(context, op, pairs.vectors);
    const double after = pairs.values.head(wanted).mean();
    const double distance = std::max(op.top - after, (op.top - pairs.values.minCoeff()) / 4);
    if (after - before <= tolerance * distance + 1e-13) return;
  }
}

Eigenpairs solve_level(const Context& context, const Graph& affinity, Index wanted, Index width,
                       bool finest, std::mt19937_64& random) {
  const Index n = affinity.rows();
  const Operator op{normalise(affinity), {}};
  if (n <= 2 * width) {
    const Eigenpairs all = symmetric_eigenpairs(Dense(op.normalised));
    return {all.values.head(width), all.vectors.leftCols(width)};
  }
  const Graph groups = group_nodes(op.normalised, 0);
  if (groups.cols() < 3 * width || groups.cols() > 0.8 * n) {
    const Dense start = Dense::NullaryExpr(n, width, [&] { return draw(random) - 0.5; });
    Eigenpairs pairs = rayleigh_ritz(context, op, start);
    refine(context, op, wanted, finest ? 1e-2 : 1e-1, 30, pairs);
    return pairs;
  }
  context.check_interrupt();
  const Graph coarse = merge_nodes(context, affinity, groups);
  Eigenpairs pairs = solve_level(context, coarse, wanted, width, false, random);
  // This map keeps the vectors orthonormal, and their Rayleigh quotients as they were.
  const Vector<double> degrees = row_sums(affinity), coarse_degrees = row_sums(coarse);
  Graph spread = groups;
  for (Index i = 0; i < n; ++i) {
    spread.valuePtr()[i] = std::sqrt(degrees[i] / coarse_degrees[spread.innerIndexPtr()[i]]);
  }
  Dense vectors(n, width);
  multiply_sparse<double>(context, spread, pairs.vectors, vectors);
  pairs.vectors.swap(vectors);
  refine(context, op, wanted, 3e-2, finest ? 6 : 1, pairs);
  return pairs;
}

}  // namespace

Eigenpairs leading_eigenpairs(const Context& context, const Graph& affinity, Index wanted,
                              Index width, std::mt19937_64& random) {
  return solve_level(context, affinity, wanted, width, true, random);
}

void add_low_rank(const Context& context, const Graph& affinity, DenseIn factor, double norm,
                  Index wanted, Eigenpairs& pairs) {
  const Operator op{normalise(affinity), factor, 1 + norm};
  pairs = rayleigh_ritz(context, op, pairs.vectors);
  refine(context, op, wanted, 3e-2, 6, pairs);
}

}  // namespace viewfold

#include "graph/spectrum.h"

#include <cmath>

#include "graph/coarsen.h"
#include "linalg/cholesky.h"

namespace viewfold {
namespace {

// The degree of a filter, after which the vectors are checked for convergence.
constexpr int kMostDegree = 24;
// How far a filter may amplify one direction over another. Orthogonalising loses its square.
constexpr double kMostGrowth = 1e3;

// When to stop filtering. The vectors only seed k-means, so a few percent is close enough.
struct Stopping {
  double tolerance;
  int rounds;
};
// From random vectors a round gains little at first, and many may be needed.
constexpr Stopping kFromRandom{1e-2, 30};
// From the eigenvectors of a similar operator, a few rounds are enough.
constexpr Stopping kFromGuess{3e-2, 6};
// The vectors of a coarse graph are refined again on each finer one.
constexpr Stopping kCoarseFromRandom{1e-1, 30}, kCoarseFromGuess{3e-2, 1};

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
  // Keeps the factorisation from failing on columns that are dependent to rounding.
  constexpr double kJitter = 1e-13;
  factor.diagonal() *= 1 + kJitter;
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
  // The interval that is damped, and the one above it, must both have some width.
  constexpr double kLowestCut = -0.5, kLeastWidth = 1e-3;
  cut = std::clamp(cut, kLowestCut, op.top - kLeastWidth);
  const double centre = (cut - 1) / 2, radius = (cut + 1) / 2;
  const double affordable = std::acosh(kMostGrowth) / std::acosh((op.top - centre) / radius);
  Dense other = Dense::Zero(x.rows(), x.cols());
  for (int degree = 0; degree < std::min<double>(affordable, kMostDegree); ++degree) {
    const double slope = (degree ? 2 : 1) / radius;
    op.apply(context, x, slope, -slope * centre, -1, other);
    x.swap(other);
  }
}

// Filters until a round raises the mean of the wanted eigenvalues by less than the tolerance,
// relative to its distance from the top of the spectrum.
void refine(const Context& context, const Operator& op, Index wanted, Stopping stopping,
            Eigenpairs& pairs) {
  // That distance is zero on a graph with many components, so it counts as at least this share of
  // the last eigenvalue's.
  constexpr double kLeastDistanceShare = 0.25;
  constexpr double kRoundingGain = 1e-13;  // a gain that rounding alone can make
  if (pairs.vectors.cols() == pairs.vectors.rows()) return;
  for (int round = 0; round < stopping.rounds; ++round) {
    const double before = pairs.values.head(wanted).mean();
    filter(context, op, pairs.values.minCoeff(), pairs.vectors);
    pairs = rayleigh_ritz(context, op, pairs.vectors);
    const double after = pairs.values.head(wanted).mean();
    const double distance =
        std::max(op.top - after, (op.top - pairs.values.minCoeff()) * kLeastDistanceShare);
    if (after - before <= stopping.tolerance * distance + kRoundingGain) return;
  }
}

Eigenpairs solve_densely(const Operator& op, Index width) {
  const Eigenpairs all = symmetric_eigenpairs(Dense(op.normalised));
  return {all.values.head(width), all.vectors.leftCols(width)};
}

Eigenpairs solve_multilevel(const Context& context, const Graph& affinity, Index wanted,
                            Index width, bool finest, std::mt19937_64& random) {
  // With so few nodes for each vector, a dense decomposition is as cheap, and exact.
  constexpr Index kDenseNodesPerVector = 2;
  // Up to this many nodes it is still affordable, where the filters fail.
  constexpr Index kMostDenseNodes = 512;
  // A coarse graph with fewer cannot resolve the last vectors.
  constexpr Index kLeastNodesPerVector = 3;
  // Eigenvalues this close to the top are beyond the filters' degree, as on a long thin shape.
  constexpr double kUnresolved = 0.05;
  const Index n = affinity.rows();
  const Operator op{normalise(affinity), {}};
  if (n <= kDenseNodesPerVector * width) return solve_densely(op, width);
  const Graph groups = group_nodes(op.normalised);
  if (groups.cols() < kLeastNodesPerVector * width || groups.cols() > kMostCoarseShare * n) {
    const Dense start = Dense::NullaryExpr(n, width, [&] { return draw(random) - 0.5; });
    Eigenpairs pairs = rayleigh_ritz(context, op, start);
    refine(context, op, wanted, finest ? kFromRandom : kCoarseFromRandom, pairs);
    const bool is_small = n <= kMostDenseNodes;
    return is_small && 1 - pairs.values.minCoeff() < kUnresolved ? solve_densely(op, width) : pairs;
  }
  context.check_interrupt();
  const Graph coarse = merge_nodes(context, affinity, groups);
  Eigenpairs pairs = solve_multilevel(context, coarse, wanted, width, false, random);
  // Each node takes its group's entry times √(its degree / the group's degree), which keeps the
  // vectors orthonormal and their Rayleigh quotients as they were.
  const Vector<double> degrees = row_sums(affinity), coarse_degrees = row_sums(coarse);
  Graph interpolation = groups;
  for (Index i = 0; i < n; ++i) {
    interpolation.valuePtr()[i] =
        std::sqrt(degrees[i] / coarse_degrees[interpolation.innerIndexPtr()[i]]);
  }
  Dense vectors(n, width);
  multiply_sparse<double>(context, interpolation, pairs.vectors, vectors);
  pairs.vectors.swap(vectors);
  refine(context, op, wanted, finest ? kFromGuess : kCoarseFromGuess, pairs);
  return pairs;
}

}  // namespace

Eigenpairs leading_eigenpairs(const Context& context, const Graph& affinity, Index wanted,
                              Index width, std::mt19937_64& random) {
  return solve_multilevel(context, affinity, wanted, width, true, random);
}

void add_low_rank(const Context& context, const Graph& affinity, DenseIn factor, double norm,
                  Index wanted, Eigenpairs& pairs) {
  const Operator op{normalise(affinity), factor, 1 + norm};
  pairs = rayleigh_ritz(context, op, pairs.vectors);
  refine(context, op, wanted, kFromGuess, pairs);
}

}  // namespace viewfold

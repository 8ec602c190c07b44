// The singular values come from the smaller of SᵀS and SSᵀ, a batch of classes at a time. With its
// eigenvectors V and F = V max(1 − threshold/σ, 0) Vᵀ, the result is SF or FS.
#include "lwdr/shrink.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "linalg/eigen_batch.h"
#include "linalg/products.h"

namespace viewfold::lwdr {
namespace {

// Rotates pairs of rows until their first `length` entries are orthogonal (one-sided Jacobi).
void orthogonalise_rows(const Context& context, Index length, Matrix<double>& rows) {
  constexpr int kMostSweeps = 40;  // convergence is quadratic, so only NaN gets this far
  Vector<double> squares = rows.leftCols(length).rowwise().squaredNorm();
  // A pair is done when its rotation would change the matrix by no more than rounding has.
  const double rounding = 4 * std::numeric_limits<double>::epsilon() * std::sqrt(squares.sum());
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < kMostSweeps; ++sweep) {
    rotated = false;
    for (Index i = 0; i < rows.rows(); ++i) {
      if (i % 16 == 15) context.check_interrupt();
      for (Index j = i + 1; j < rows.rows(); ++j) {
        auto x = rows.row(i), y = rows.row(j);
        const double dot = x.head(length).dot(y.head(length));
        if (std::abs(dot) <= rounding * std::sqrt(std::max(squares[i], squares[j]))) continue;
        const double cot = (squares[j] - squares[i]) / (2 * dot);  // of twice the angle
        const double tan = 1 / (cot + std::copysign(std::sqrt(1 + cot * cot), cot));
        const double cos = 1 / std::sqrt(1 + tan * tan), sin = tan * cos;
        double* __restrict first = x.data(), * __restrict second = y.data();
        for (Index k = 0; k < rows.cols(); ++k) {
          const double a = first[k], b = second[k];
          first[k] = cos * a - sin * b;
          second[k] = sin * a + cos * b;
        }
        squares[i] = x.head(length).squaredNorm();
        squares[j] = y.head(length).squaredNorm();
        rotated = true;
      }
    }
  }
}

// Shrinks a block S without squaring its singular values. For A = S or Sᵀ, whichever is wide,
// rotations turn [A | I] into [ΣVᵀ | Uᵀ]. They start from `basis`, whose rows are the eigenvectors
// of AAᵀ, and so have only its rounding errors to remove.
double shrink_by_svd(const Context& context, In<double> block, In<double> basis, double threshold,
                     Out<double> shrunk) {
  const Index side = basis.rows(), length = std::max(block.rows(), block.cols());
  const bool tall = side == block.cols();
  Matrix<double> rows(side, length + side), transposed(tall ? side : 0, length);
  auto scaled = rows.leftCols(length), vectors = rows.rightCols(side);
  if (tall) transpose<double>(block, transposed);
  multiply<double>(context, basis, tall ? In<double>(transposed) : block, scaled);
  vectors = basis;
  orthogonalise_rows(context, length, rows);
  double total = 0;
  for (Index k = 0; k < side; ++k) {
    const double sigma = scaled.row(k).norm(), kept = std::max(sigma - threshold, 0.0);
    vectors.row(k) *= kept > 0 ? kept / sigma : 0;
    total += kept;
  }
  multiply_transposed<double>(context, tall ? scaled : vectors, tall ? vectors : scaled, shrunk);
  return total;
}

// `members` are at most a batch of classes, the largest first.
double shrink_batch(const Context& context, const Bounds& class_bounds, const Index* members,
                    Index count, In<double> source, double threshold, Out<double>& shrunk) {
  using Lanes = EigenBatch::Lanes;
  const Index c = source.cols();
  const auto rows_of = [&](auto& matrix, Index lane) {
    const Index first = class_bounds[members[lane]];
    return matrix.middleRows(first, class_bounds[members[lane] + 1] - first);
  };
  const Index size = std::min(rows_of(source, 0).rows(), c);
  Workspace<double> square(size, size), transposed(c, size);
  EigenBatch batch(size);
  Lanes norms = Lanes::Ones();
  for (Index lane = 0; lane < count; ++lane) {
    const auto block = rows_of(source, lane);
    const Index side = std::min(block.rows(), c);
    auto gram = square.topLeftCorner(side, side);
    if (side == c) {
      multiply_symmetric<double>(context, block, gram);
    } else {
      transpose<double>(block, transposed.leftCols(side));
      multiply_symmetric<double>(context, transposed.leftCols(side), gram);
    }
    constexpr double kLeastTrace = 1e-200;  // a block of zeros must not divide by zero
    const double trace = std::max(gram.trace(), kLeastTrace);
    norms[lane] = std::sqrt(trace);
    batch.set(lane, gram, 1 / trace);
  }

  // Squaring costs a singular value σ about (σ₁/σ)² of its precision, so a threshold below this
  // share of the norm would keep values that have lost half their digits.
  constexpr double kLeastSquarableShare = 1e-4;
  const bool converged = batch.decompose(context);
  double total = 0;
  if (!converged || threshold < kLeastSquarableShare * norms.head(count).maxCoeff()) {
    for (Index lane = 0; lane < count; ++lane) {
      const Index side = std::min(rows_of(source, lane).rows(), c);
      auto basis = square.topLeftCorner(side, side);
      batch.get_vectors(lane, basis);
      total +=
          shrink_by_svd(context, rows_of(source, lane), basis, threshold, rows_of(shrunk, lane));
    }
    return total;
  }
  std::vector<Lanes> factors(size);
  for (Index k = 0; k < size; ++k) {
    const Lanes sigma = (batch.eigenvalues()[k].max(0).sqrt() * norms).max(threshold);
    factors[k] = 1 - threshold / sigma;
    total += (sigma - threshold).sum();
  }
  batch.recompose(context, factors);
  for (Index lane = 0; lane < count; ++lane) {
    const auto block = rows_of(source, lane);
    const Index side = std::min(block.rows(), c);
    auto filter = square.topLeftCorner(side, side);
    batch.get(lane, filter);
    side == c ? multiply<double>(context, block, filter, rows_of(shrunk, lane))
              : multiply<double>(context, filter, block, rows_of(shrunk, lane));
  }
  return total;
}

}  // namespace

double shrink_classes(const Context& context, const Bounds& class_bounds, In<double> source,
                      double threshold, Out<double> shrunk) {
  const Index c = count_parts(class_bounds);
  const auto size = [&](Index j) { return class_bounds[j + 1] - class_bounds[j]; };
  std::vector<Index> order(c);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return size(a) > size(b); });
  double work = 0;
  for (Index j = 0; j < c; ++j) {
    const double side = std::min(size(j), c);
    work += side * (kStreamCost * side * (side + 20) + 2.0 * size(j) * c);
  }
  Vector<double> norms(ceil_div(c, EigenBatch::kWidth));
  parallel_blocks(context, c, EigenBatch::kWidth, work, [&](Index first, Index count) {
    norms[first / EigenBatch::kWidth] =
        shrink_batch(context, class_bounds, &order[first], count, source, threshold, shrunk);
  });
  return norms.sum();
}

}  // namespace viewfold::lwdr

// The singular values come from the smaller of SᵀS and SSᵀ, a batch of classes at a time. With its
// eigenvectors V and F = V max(1 − threshold/σ, 0) Vᵀ, the result is SF or FS.
#include "lwdr/shrink.h"

#include <Eigen/SVD>
#include <numeric>

#include "linalg/eigen_batch.h"
#include "linalg/products.h"

namespace viewfold::lwdr {
namespace {

using Lanes = EigenBatch::Lanes;

double shrink_by_svd(const Context& context, In<double> block, double threshold,
                     Out<double> shrunk) {
  context.check_interrupt();
  const Eigen::BDCSVD<Eigen::MatrixXd, Eigen::ComputeThinU | Eigen::ComputeThinV> svd(block);
  const Vector<double> kept = (svd.singularValues().array() - threshold).max(0);
  multiply<double>(context, svd.matrixU() * kept.asDiagonal(), svd.matrixV().transpose(), shrunk);
  return kept.sum();
}

// `members` are at most a batch of classes, the largest first.
double shrink_batch(const Context& context, const Bounds& classes, const Index* members,
                    Index count, In<double> source, double threshold, Out<double>& shrunk) {
  const Index c = source.cols();
  const auto rows_of = [&](auto& matrix, Index lane) {
    const Index first = classes[members[lane]];
    return matrix.middleRows(first, classes[members[lane] + 1] - first);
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
    const double trace = std::max(gram.trace(), 1e-200);
    norms[lane] = std::sqrt(trace);
    batch.set(lane, gram, 1 / trace);
  }

  // Squaring costs a singular value σ about (σ₁/σ)² of its precision.
  double total = 0;
  if (threshold < 1e-4 * norms.head(count).maxCoeff() || !batch.decompose(context)) {
    for (Index lane = 0; lane < count; ++lane) {
      total += shrink_by_svd(context, rows_of(source, lane), threshold, rows_of(shrunk, lane));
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

double shrink_classes(const Context& context, const Bounds& classes, In<double> source,
                      double threshold, Out<double> shrunk) {
  const Index c = count_parts(classes);
  const auto size = [&](Index j) { return classes[j + 1] - classes[j]; };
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
        shrink_batch(context, classes, &order[first], count, source, threshold, shrunk);
  });
  return norms.sum();
}

}  // namespace viewfold::lwdr

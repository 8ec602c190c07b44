#include "concepts/kmeans.h"

#include <cmath>
#include <numeric>

namespace viewfold {

Points random_centres(const Context& context, const Points& points, Index count, Index pinned,
                      std::mt19937_64& random) {
  // Each centre is the best of 2 + ln k draws, the usual number for greedy k-means++.
  const Index n = points.rows(), trials = 2 + static_cast<Index>(std::log(count));
  const Points transposed = points.transpose();
  const Eigen::RowVectorXf lengths = points.rowwise().squaredNorm();
  Eigen::RowVectorXf nearest = Eigen::RowVectorXf::Constant(n, 4 * lengths.maxCoeff());
  Points centres(count, points.cols()), tried(trials, points.cols()), distances(trials, n);
  std::vector<double> running(n);
  for (Index c = 0; c < count; ++c) {
    context.check_interrupt();
    double total = 0;
    for (Index i = 0; i < n; ++i) running[i] = total += nearest[i];
    const Index tries = c == 0 || c < pinned ? 1 : trials;
    for (Index t = 0; t < tries; ++t) {
      const auto drawn = std::upper_bound(running.begin(), running.end() - 1, total * draw(random));
      tried.row(t) = points.row(c < pinned ? c : drawn - running.begin());
    }
    multiply<float>(context, tried.topRows(tries), transposed, distances.topRows(tries));
    for (Index t = 0; t < tries; ++t) {
      auto row = distances.row(t).array();
      row = (lengths.array() + tried.row(t).squaredNorm() - 2 * row).max(0).min(nearest.array());
    }
    Index best;
    distances.topRows(tries).rowwise().sum().minCoeff(&best);
    centres.row(c) = tried.row(best);
    nearest = distances.row(best);
  }
  return centres;
}

Indices pivot_rows(const Context& context, const Points& points, Index count, Index pinned) {
  Vector<float> remainders = points.rowwise().squaredNorm();
  Points basis = Points::Zero(count, points.cols());
  Indices pivots(count);
  for (Index c = 0; c < count; ++c) {
    context.check_interrupt();
    pivots[c] = c;
    if (c >= pinned) remainders.maxCoeff(&pivots[c]);
    Eigen::RowVectorXf direction = points.row(pivots[c]);
    for (Index b = 0; b < c; ++b) direction -= direction.dot(basis.row(b)) * basis.row(b);
    basis.row(c) = direction.normalized();
    for (Index i = 0; i < points.rows(); ++i) {
      remainders[i] -= Eigen::numext::abs2(points.row(i).dot(basis.row(c)));
    }
  }
  return pivots;
}

Partition assign(const Context& context, const Points& points, const Points& centres,
                 Index pinned) {
  constexpr Index kBlock = 96;
  const Index n = points.rows(), count = centres.rows();
  const Points transposed = points.transpose();
  const Vector<float> lengths = centres.rowwise().squaredNorm();
  Indices labels(n);
  Vector<float> distances(n);
  parallel_blocks(context, n, kBlock, 1.0 * n * centres.size(), [&](Index first, Index size) {
    Points products(count, size);
    multiply<float>(context, centres, transposed.middleCols(first, size), products);
    float least[kBlock];
    std::int32_t nearest[kBlock] = {};
    std::fill_n(least, size, std::numeric_limits<float>::infinity());
    for (Index c = 0; c < count; ++c) {
      const float *row = &products(c, 0), length = lengths[c];
      for (Index i = 0; i < size; ++i) {
        const float distance = length - 2 * row[i];
        nearest[i] = distance < least[i] ? static_cast<std::int32_t>(c) : nearest[i];
        least[i] = std::min(least[i], distance);
      }
    }
    for (Index i = 0; i < size; ++i) {
      labels[first + i] = nearest[i];
      distances[first + i] = least[i] + points.row(first + i).squaredNorm();
    }
  });
  std::iota(labels.begin(), labels.begin() + pinned, 0);
  Indices sizes(count, 0);
  for (const Index label : labels) ++sizes[label];
  for (Index c = 0; c < count; ++c) {
    if (sizes[c] > 0) continue;
    Index worst = -1;
    for (Index i = pinned; i < n; ++i) {
      if (sizes[labels[i]] > 1 && (worst < 0 || distances[i] > distances[worst])) worst = i;
    }
    if (worst < 0) break;
    --sizes[labels[worst]];
    ++sizes[labels[worst] = c];
  }
  return {std::move(labels), distances.cast<double>().sum()};
}

Partition lloyd(const Context& context, const Points& points, Index pinned, Points& centres) {
  constexpr int kMostSteps = 50;       // bounds the time on points that have no clusters
  constexpr double kTolerance = 1e-3;  // of the inertia: the result is only a start
  Partition partition = assign(context, points, centres, pinned);
  for (int step = 0; step < kMostSteps; ++step) {
    context.check_interrupt();
    Vector<float> sizes = Vector<float>::Zero(centres.rows());
    centres.setZero();
    for (Index i = 0; i < points.rows(); ++i) {
      centres.row(partition.labels[i]) += points.row(i);
      ++sizes[partition.labels[i]];
    }
    centres = sizes.cwiseMax(1).cwiseInverse().asDiagonal() * centres;
    const double before = partition.inertia;
    partition = assign(context, points, centres, pinned);
    if (before - partition.inertia <= kTolerance * std::abs(before)) break;
  }
  return partition;
}

Points kmeans(const Context& context, const Points& points, Index count, std::uint64_t seed) {
  constexpr Index kStarts = 10;  // a single start often ends in a poor local minimum
  std::vector<Points> centres(kStarts);
  Vector<double> inertias(kStarts);
  parallel_for(context, kStarts, 100.0 * points.size() * count, [&](Index start) {
    std::mt19937_64 random(seed + start);
    centres[start] = random_centres(context, points, count, 0, random);
    inertias[start] = lloyd(context, points, 0, centres[start]).inertia;
  });
  return centres[std::min_element(inertias.begin(), inertias.end()) - inertias.begin()];
}

}  // namespace viewfold

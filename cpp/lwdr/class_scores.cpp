// Each SIMD lane follows one query, so selecting the nearest anchors takes no branches.
#include "lwdr/class_scores.h"

#include <cmath>

#include "common/products.h"

namespace viewfold::lwdr {
namespace {

template <typename T>
constexpr Index kLanes = 128 / sizeof(T);
template <typename T>
using Lanes = Eigen::Array<T, 1, kLanes<T>>;
template <typename T>
using LaneRows = Eigen::Array<T, Eigen::Dynamic, kLanes<T>, Eigen::RowMajor>;

// Keeps the `count` largest rows of `cosines` in each lane of `best`, in descending order.
template <typename T>
Lanes<T> mean_of_largest(const LaneRows<T>& cosines, Index size, Index count, LaneRows<T>& best) {
  for (Index i = 0; i < size; ++i) {
    Lanes<T> value = cosines.row(i);
    for (Index slot = 0; slot < std::min(i, count); ++slot) {
      const Lanes<T> held = best.row(slot);
      best.row(slot) = held.max(value);
      value = held.min(value);
    }
    if (i < count) best.row(i) = value;
  }
  Lanes<T> sum = Lanes<T>::Zero();
  for (Index slot = 0; slot < count; ++slot) sum += best.row(slot);
  return sum / T(count);
}

// Takes the nearest anchors until their weights fill the quota, the last one in part.
template <typename T>
T weighted_mean_of_largest(std::vector<std::pair<T, double>>& candidates, double quota) {
  std::make_heap(candidates.begin(), candidates.end());
  double sum = 0, left = quota;
  for (auto end = candidates.end(); left > 0 && end != candidates.begin(); --end) {
    const double share = std::min(left, candidates.front().second);
    sum += share * candidates.front().first;
    left -= share;
    std::pop_heap(candidates.begin(), end);
  }
  return T(sum / (quota - left));
}

}  // namespace

template <typename T>
void class_scores(const Context& context, In<T> features, const Anchors<T>& anchors,
                  Out<T> scores) {
  constexpr Index lanes = kLanes<T>;
  const Index classes = count_parts(anchors.classes), total = anchors.classes.back();
  Index largest = 0;
  std::vector<char> uniform(classes);
  for (Index j = 0; j < classes; ++j) {
    const Index first = anchors.classes[j], size = anchors.classes[j + 1] - first;
    largest = std::max(largest, size);
    uniform[j] = (anchors.weights.segment(first, size).array() == 1).all() &&
                 anchors.quotas[j] == std::floor(anchors.quotas[j]) && anchors.quotas[j] <= size;
  }

  const double work = 1.0 * features.rows() * total * (features.cols() + 2 * std::sqrt(largest));
  parallel_blocks(context, features.rows(), 4 * lanes, work, [&](Index start, Index count) {
    Matrix<T> queries = Matrix<T>::Zero(features.cols(), lanes);
    LaneRows<T> cosines(largest, lanes), best(largest, lanes);
    std::vector<std::pair<T, double>> candidates;
    for (Index row = start; row < start + count; row += lanes) {
      const Index used = std::min(lanes, start + count - row);
      for (Index q = 0; q < used; ++q) {
        double squares = 0;
        for (const double value : features.row(row + q)) squares += value * value;
        const double inverse = squares > 0 ? 1 / std::sqrt(squares) : 0;
        for (Index k = 0; k < features.cols(); ++k)
          queries(k, q) = T(features(row + q, k) * inverse);
      }
      for (Index j = 0; j < classes; ++j) {
        const Index first = anchors.classes[j], size = anchors.classes[j + 1] - first;
        multiply<T>(context, anchors.directions.middleRows(first, size), queries,
                    Mapped<T>(cosines.data(), size, lanes, {lanes}));
        if (uniform[j]) {
          const Lanes<T> means = mean_of_largest<T>(cosines, size, Index(anchors.quotas[j]), best);
          for (Index q = 0; q < used; ++q) scores(row + q, j) = means[q];
          continue;
        }
        candidates.resize(size);
        for (Index q = 0; q < used; ++q) {
          for (Index i = 0; i < size; ++i)
            candidates[i] = {cosines(i, q), anchors.weights[first + i]};
          scores(row + q, j) = weighted_mean_of_largest(candidates, anchors.quotas[j]);
        }
      }
    }
  });
}

template void class_scores<float>(const Context&, In<float>, const Anchors<float>&, Out<float>);
template void class_scores<double>(const Context&, In<double>, const Anchors<double>&, Out<double>);

}  // namespace viewfold::lwdr

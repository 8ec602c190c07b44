// Each SIMD lane follows one query, so selecting the nearest anchors takes no branches.
#include <cmath>

#include "linalg/products.h"
#include "lwdr/rule.h"

namespace viewfold::lwdr {
namespace {

constexpr Index kQueryLanes = 16;
using QueryLanes = Eigen::Array<double, 1, kQueryLanes>;
using LaneRows = Eigen::Array<double, Eigen::Dynamic, kQueryLanes, Eigen::RowMajor>;

// Keeps the `count` largest rows of `cosines` in each lane of `best`, in descending order.
QueryLanes mean_of_largest(const LaneRows& cosines, Index size, Index count, LaneRows& best) {
  for (Index i = 0; i < size; ++i) {
    QueryLanes value = cosines.row(i);
    for (Index slot = 0; slot < std::min(i, count); ++slot) {
      const QueryLanes held = best.row(slot);
      best.row(slot) = held.max(value);
      value = held.min(value);
    }
    if (i < count) best.row(i) = value;
  }
  QueryLanes sum = QueryLanes::Zero();
  for (Index slot = 0; slot < count; ++slot) sum += best.row(slot);
  return sum / count;
}

// Takes the nearest anchors until their weights fill the quota, the last one in part.
double weighted_mean_of_largest(std::vector<std::pair<double, double>>& candidates, double quota) {
  std::make_heap(candidates.begin(), candidates.end());
  double sum = 0, left = quota;
  for (auto end = candidates.end(); left > 0 && end != candidates.begin(); --end) {
    const double share = std::min(left, candidates.front().second);
    sum += share * candidates.front().first;
    left -= share;
    std::pop_heap(candidates.begin(), end);
  }
  return sum / (quota - left);
}

}  // namespace

void class_scores(const Context& context, In<double> features, const MappedRule& rule,
                  Out<double> scores, const LeftOutRows* left_out) {
  const Index class_count = count_parts(rule.class_bounds), c = features.cols();
  Index largest = 0;
  std::vector<char> uniform(class_count);
  for (Index j = 0; j < class_count; ++j) {
    const Index first = rule.class_bounds[j], size = rule.class_bounds[j + 1] - first;
    largest = std::max(largest, size);
    uniform[j] = (rule.weights.segment(first, size).array() == 1).all() &&
                 rule.quotas[j] == std::floor(rule.quotas[j]) &&
                 rule.quotas[j] <= size - (left_out != nullptr);
  }
  const Vector<double> centre_squares = rule.centres.rowwise().squaredNorm();

  const double work = 1.0 * features.rows() * rule.anchors.rows() * (c + 2 * std::sqrt(largest)) +
                      1.0 * features.size() * c;
  parallel_blocks(context, features.rows(), 4 * kQueryLanes, work, [&](Index start, Index count) {
    Matrix<double> points = features.middleRows(start, count).rowwise() + rule.offset.transpose();
    if (rule.metric.size()) multiply<double>(context, Matrix<double>(points), rule.metric, points);
    Matrix<double> queries = Matrix<double>::Zero(c, kQueryLanes),
                   along(rule.centres.rows(), kQueryLanes);
    LaneRows cosines(largest, kQueryLanes), best(largest, kQueryLanes);
    QueryLanes lengths = QueryLanes::Zero(), nearness = QueryLanes::Zero();
    std::vector<std::pair<double, double>> candidates;
    const auto nearness_to = [&](Index j, Index row, Index used) {
      const Index first = rule.class_bounds[j], size = rule.class_bounds[j + 1] - first;
      multiply<double>(context, rule.anchors.middleRows(first, size), queries,
                       Mapped<double>(cosines.data(), size, kQueryLanes, {kQueryLanes}));
      for (Index q = 0; left_out && uniform[j] && q < used; ++q) {
        const Index own = left_out->anchors[row + q] - first;
        if (own >= 0 && own < size) cosines(own, q) = -1;
      }
      if (uniform[j]) nearness = mean_of_largest(cosines, size, Index(rule.quotas[j]), best);
      for (Index q = 0; !uniform[j] && q < used; ++q) {
        candidates.resize(size);
        for (Index i = 0; i < size; ++i) candidates[i] = {cosines(i, q), rule.weights[first + i]};
        if (const Index own = left_out ? left_out->anchors[row + q] - first : -1;
            own >= 0 && own < size)
          candidates[own].second =
              std::max(candidates[own].second - left_out->removed[row + q], 0.0);
        nearness[q] = weighted_mean_of_largest(candidates, rule.quotas[j]);
      }
      return nearness;
    };
    for (Index row = start; row < start + count; row += kQueryLanes) {
      const Index used = std::min(kQueryLanes, start + count - row);
      for (Index q = 0; q < used; ++q) {
        double squares = 0;
        for (const double value : points.row(row - start + q)) squares += value * value;
        lengths[q] = std::sqrt(squares);
        queries.col(q) = points.row(row - start + q) * (squares > 0 ? 1 / lengths[q] : 0);
      }
      multiply<double>(context, rule.centres, queries, along);
      for (Index j = 0; j < class_count; ++j) {
        QueryLanes cost = QueryLanes::Zero();
        if (rule.gain[j] > 0) cost = rule.gain[j] * (1 - nearness_to(j, row, used));
        if (along.size())
          cost += lengths * (lengths / 2 - along.row(j).array()) + centre_squares[j] / 2;
        if (rule.reach > 0 && along.size())
          cost = rule.sharpness * (1 + cost.max(0) / rule.reach).log();
        QueryLanes score = rule.bias[j] - cost;
        // Scores that differ only by rounding must tie, as their probabilities will.
        const double steps = along.size() ? 0x1p30 : 0x1p44;
        if (rule.reach > 0) score = (score * steps).round() * (1 / steps);
        scores.col(j).segment(row, used) = score.head(used);
      }
    }
  });
}

void to_log_probabilities(const Context& context, const MappedRule& rule, Out<double> scores) {
  parallel_blocks(
      context, scores.rows(), 256, 4 * kScalarCost * scores.size(), [&](Index first, Index size) {
        for (Index i = first; i < first + size; ++i) {
          auto row = scores.row(i).array();
          for (Index j = 0; j < row.size() && !rule.centres.size(); ++j)
            row[j] = -rule.sharpness * std::log1p(std::max(1 - row[j], 0.0) / rule.reach);
          row -= row.maxCoeff();
          double sum = 0;
          for (const double value : row) sum += std::exp(value);
          row -= std::log(sum);
        }
      });
}

}  // namespace viewfold::lwdr

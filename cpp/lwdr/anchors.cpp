#include "lwdr/anchors.h"

#include <cmath>
#include <numeric>

namespace viewfold::lwdr {
namespace {

// With two samples to a group, each of them could work out the other.
constexpr double kLeastGroupWeight = 3;

// Halves the rows along their widest feature, until a half would be too light.
void split_into_groups(ClassRows& rows, Index* first, Index* end) {
  Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(rows.features.cols()), spread = mean;
  double total = 0;
  for (const Index* i = first; i < end; ++i) total += rows.weights[*i];
  for (const Index* i = first; i < end; ++i)
    mean += rows.weights[*i] / total * rows.features.row(*i);
  for (const Index* i = first; i < end; ++i) spread += (rows.features.row(*i) - mean).cwiseAbs2();
  Index widest;
  spread.maxCoeff(&widest);
  std::stable_sort(first, end, [&](Index a, Index b) {
    return rows.features(a, widest) < rows.features(b, widest);
  });
  Index* cut = first + 1;
  double before = rows.weights[*first];
  for (; cut + 1 < end && before + rows.weights[*cut] / 2 < total / 2; ++cut)
    before += rows.weights[*cut];
  if (std::min(before, total - before) < kLeastGroupWeight) {
    for (const Index* i = first; i < end; ++i) rows.features.row(*i) = mean;
    return;
  }
  split_into_groups(rows, first, cut);
  split_into_groups(rows, cut, end);
}

}  // namespace

ClassRows with_copies(ClassRows rows) {
  const Vector<double>& weights = rows.weights;
  const double total = weights.sum();
  const auto is_whole = [](double weight) { return weight == std::floor(weight); };
  if (total <= weights.size() || total > 2 * weights.size() ||
      !std::all_of(weights.data(), weights.data() + weights.size(), is_whole))
    return rows;
  const Index count = static_cast<Index>(total);
  ClassRows copies{Matrix<double>(count, rows.features.cols()), {0}, Vector<double>::Ones(count)};
  for (Index j = 0, at = 0; j < count_parts(rows.class_bounds); ++j) {
    for (Index i = rows.class_bounds[j]; i < rows.class_bounds[j + 1]; ++i) {
      for (Index copy = 0; copy < weights[i]; ++copy)
        copies.features.row(at++) = rows.features.row(i);
    }
    copies.class_bounds.push_back(at);
  }
  return copies;
}

void move_to_group_means(ClassRows& rows) {
  std::vector<Index> order(rows.weights.size());
  std::iota(order.begin(), order.end(), 0);
  for (Index j = 0; j < count_parts(rows.class_bounds); ++j)
    split_into_groups(rows, order.data() + rows.class_bounds[j],
                      order.data() + rows.class_bounds[j + 1]);
}

}  // namespace viewfold::lwdr

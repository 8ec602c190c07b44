#include <numeric>

#include "concepts/start.h"
#include "graph/harmonic.h"

namespace viewfold {
namespace {

// The weight of the nearest-mean prior, over the share of the graph that joins different classes:
// the noisier the graph, the more the data itself counts.
constexpr double kPriorWeightPerCut = 0.2;

// Each row's best class, or -1 if no label reached it. The values are about
//
//     constant + contrast · (the true indicators),
//
// with one constant for each class. It says only how well that class's labels are connected, yet
// with few labels it would decide. So it is estimated, from the columns' means and the classes'
// shares of the labels, and subtracted.
Indices best_classes(const Dense& values, const Groups& groups) {
  const Index class_count = groups.class_count();
  const Eigen::RowVectorXd shares =
      groups.sizes().head(class_count) / groups.sizes().head(class_count).sum();
  const Eigen::RowVectorXd means = values.colwise().mean();
  const double variance = std::max(values.squaredNorm() / values.rows() - means.squaredNorm(), 0.0);
  constexpr double kLeastVariance = 1e-12;  // one class alone must not divide by zero
  const double contrast =
      std::sqrt(variance / std::max({1 - means.squaredNorm(), variance, kLeastVariance}));
  const Eigen::RowVectorXd offsets = means - contrast * shares;
  Indices labels(values.rows(), -1);
  for (Index i = 0; i < values.rows(); ++i) {
    if (values.row(i).maxCoeff() > 0) (values.row(i) - offsets).maxCoeff(&labels[i]);
  }
  std::iota(labels.begin(), labels.begin() + class_count, 0);
  return labels;
}

// The share of the graph's weight that joins different classes.
double cut_share(const Graph& affinity, const Indices& labels) {
  double crossing = 0;
  for (Index i = 0; i < affinity.rows(); ++i) {
    for (Graph::InnerIterator link(affinity, i); link; ++link) {
      if (labels[link.col()] != labels[i]) crossing += link.value();
    }
  }
  return crossing / affinity.sum();
}

// Indicators of the class whose mean is nearest in the kernel's space: what the fit term prefers.
Dense nearest_means(const Context& context, const Kernel& kernel, const Groups& groups,
                    const Indices& labels) {
  Dense members = Dense::Zero(groups.count(), groups.class_count());
  for (Index i = 0; i < members.rows(); ++i) {
    if (labels[i] >= 0) members(i, labels[i]) = 1;
  }
  Dense means = groups.expand(context, members);
  means *= column_dots(means, means).cwiseInverse().asDiagonal();
  const Dense products = kernel.times(context, means);
  const Eigen::RowVectorXd lengths = column_dots(means, products);
  const Dense scores = groups.collapse(context, (2 * products).rowwise() - lengths);
  for (Index i = groups.class_count(), best; i < members.rows(); ++i) {
    scores.row(i).maxCoeff(&best);
    members.row(i).setZero()[best] = 1;
  }
  return members;
}

}  // namespace

Indices harmonic_start(const Context& context, const Kernel& kernel, const Graph& affinity,
                       const Groups& groups) {
  Dense values = spread_labels(context, affinity, groups.class_count());
  const Indices labels = best_classes(values, groups);

  const Dense prior = nearest_means(context, kernel, groups, labels);
  for (Index i = 0; i < values.rows(); ++i) {
    if (labels[i] < 0) values.row(i) = prior.row(i);
  }
  spread_values(context, affinity, groups.class_count(), prior,
                kPriorWeightPerCut * cut_share(affinity, labels), values);
  Indices final_labels = best_classes(values, groups);
  for (Index i = 0; i < values.rows(); ++i) {
    if (final_labels[i] < 0) prior.row(i).maxCoeff(&final_labels[i]);
  }
  return final_labels;
}

}  // namespace viewfold

#include "lwdr/pattern.h"

#include <numeric>

#include "linalg/dense.h"
#include "lwdr/solve.h"
#include "lwdr/steps.h"
#include "lwdr/view_weights.h"

namespace viewfold::lwdr {
namespace {

// Stand-ins are normal about their class's mean, and would blur any other shape. So only the stored
// rows that have all of the pattern's views are used, if that leaves the classes enough.
std::pair<ClassRows, LeftOutRows> rows_for_pattern(const ViewFeatures& all, const bool* present) {
  constexpr Index kMeanRows = 16, kFewestRows = 3;
  const auto wanted = Eigen::Array<bool, 1, Eigen::Dynamic>::Map(present, all.has.cols());
  const ClassRows& anchors = all.anchors;
  const Index c = count_parts(anchors.class_bounds);
  std::vector<Index> rows, classes;
  Bounds bounds{0};
  Vector<double> weights = anchors.weights;
  for (Index k = 0; k < c; ++k) {
    const Index first = anchors.class_bounds[k], size = anchors.class_bounds[k + 1] - first;
    double kept = 0;
    for (Index i = first; i < first + size; ++i) {
      if ((wanted && !all.has.row(i).array()).any()) continue;
      rows.push_back(i);
      classes.push_back(k);
      kept += weights[i];
    }
    bounds.push_back(rows.size());
    if (bounds[k + 1] - bounds[k] < std::min(kFewestRows, size)) return {anchors, all.left_out};
    weights.segment(first, size) *= weights.segment(first, size).sum() / kept;
  }
  if (bounds.back() < kMeanRows * c) return {anchors, all.left_out};

  std::vector<Index> own(rows.size());
  std::iota(own.begin(), own.end(), 0);
  const auto every = Eigen::placeholders::all;
  const LeftOutRows& left = all.left_out;
  const Vector<double> removed = left.removed.cwiseProduct(weights).cwiseQuotient(anchors.weights);
  return {{anchors.features(rows, every), bounds, weights(rows)},
          {left.features(rows, every), left.seen(rows, every), classes, own, removed(rows),
           weights(rows)}};
}

}  // namespace

PatternModel fit_pattern(const Context& context, const ViewFeatures& all, const bool* present,
                         const Options& options, const RuleOptions& rule_options) {
  // Rounds of the paper's step for the view weights. Learned features of wide views look alike, so
  // the optimum would stake all on one of them for next to no gain.
  constexpr int kRounds = 5;
  Bounds views{0};
  std::vector<Index> columns;
  double count = 0;
  bool any_learned = false;
  for (Index k = 0; k < count_parts(all.views); ++k) {
    if (!present[k]) continue;
    for (Index j = all.views[k]; j < all.views[k + 1]; ++j) columns.push_back(j);
    views.push_back(columns.size());
    count = std::max(count, all.counts[k]);
    any_learned |= all.learned[k];
  }

  // The problem is reduced: a row for each class, and then the scatter rows of all of them.
  const Index c = all.totals.size(), d = all.root.rows(), v = count_parts(views);
  const Vector<double> sizes = all.totals.cwiseProduct(rule_options.class_weights);
  Labels labels{Bounds(c + 1, c + d), Vector<double>::Zero(c + d)};
  std::iota(labels.class_bounds.begin(), labels.class_bounds.end() - 1, 0);
  labels.root_weights.head(c) = (count / sizes.sum() * sizes).cwiseSqrt();
  Matrix<double> reduced(c + d, views.back());
  reduced << labels.root_weights.head(c).asDiagonal() *
                 all.means(Eigen::placeholders::all, columns),
      std::sqrt(count) * all.root(Eigen::placeholders::all, columns);
  const Rows<double> rows{reduced.data(), nullptr, nullptr, c + d, views};
  const auto ridge = make_feature_ridge<double>(context, rows, labels, true);

  Steps steps(context, labels, options, *ridge);
  Vector<double> weights = Vector<double>::Constant(v, options.learn_view_weights ? 1.0 / v : 1);
  double shift = like_shift(options, std::sqrt(count) / 2, c);
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) shift = like_shift(options, shift * steps.dual().norm(), c);
    if (round > 0 && options.learn_view_weights && v > 1)
      weights = proportional_weights(weights, steps.gains());
    steps.factorise(weights, shift);
    steps.fit(steps.targets());
  }

  const Index width = rule_options.offset.size();
  PatternModel model{Matrix<double>::Zero(d, width), Vector<double>::Zero(width), {}};
  model.coefficients(columns, all.positions) = ridge->coefficients();
  model.intercept(all.positions) = sizes / sizes.sum();
  const auto features = [&](const Matrix<double>& of) -> Matrix<double> {
    return times(context, of, model.coefficients).rowwise() + model.intercept.transpose();
  };
  ClassRows training{Matrix<double>(c + d, width), labels.class_bounds,
                     Vector<double>::Zero(c + d)};
  training.weights.head(c) = all.totals;
  training.features << all.totals.cwiseSqrt().asDiagonal() * features(all.means),
      std::sqrt(all.totals.sum()) * times(context, all.root, model.coefficients);

  // Leaving a row out of this fit too moves it by h/(1 − h) times its error, for a mean leverage h.
  // Of that, learned features have already used up one degree of freedom for each class but one.
  const double degrees = std::max(ridge->degrees_of_freedom() - any_learned * (c - 1), 0.0);
  auto [anchors, left_out] = rows_for_pattern(all, present);
  Matrix<double> errors = left_out.seen = features(left_out.seen);
  for (Index i = 0; i < errors.rows(); ++i) --errors(i, all.positions[left_out.classes[i]]);
  left_out.features =
      features(left_out.features) + degrees / std::max(count - 1 - degrees, 1.0) * errors;
  anchors.features = features(anchors.features);
  model.rule = fit_rule(context, std::move(training), std::move(anchors), left_out, rule_options);
  return model;
}

}  // namespace viewfold::lwdr

// Leave-one-out accuracy under the rule that predicts.
#pragma once

#include "lwdr/problem.h"
#include "lwdr/rule.h"

namespace viewfold::lwdr {

// One for each row whose left-out features the rule gives its own class, and zero for the others.
// The row's own anchor is left out too. `class_roots` is the part of each root weight that comes
// from the row's class.
inline Vector<double> left_out_hits(const Context& context, const Solution& solution,
                                    const Labels& labels, const Vector<double>& class_roots,
                                    Index neighbours) {
  const Bounds& bounds = labels.class_bounds;
  const Index count = bounds.back(), class_count = count_parts(bounds);
  const Vector<double> weights = labels.root_weights.cwiseQuotient(class_roots).cwiseAbs2();
  ClassRows training{solution.fitted, bounds, weights}, anchors = training;
  Matrix<double> features = solution.left_out;
  for (Index i = 0; i < count; ++i) {
    training.features.row(i) /= class_roots[i];
    anchors.features.row(i) /= labels.root_weights[i];
    features.row(i) += solution.intercept.transpose();
  }
  RuleOptions options{neighbours, Vector<double>::Zero(class_count), Vector<double>(class_count),
                      true};
  for (Index j = 0; j < class_count; ++j)
    options.class_weights[j] = class_roots[bounds[j]] * class_roots[bounds[j]];

  const Rule rule = fit_rule(context, std::move(training), std::move(anchors), options);
  Matrix<double> scores(count, class_count);
  class_scores(context, features, mapped(rule), scores, true);
  Vector<double> hits = Vector<double>::Ones(count);
  for (Index own = 0; own < class_count; ++own) {
    for (Index i = bounds[own]; i < bounds[own + 1]; ++i) {
      for (Index j = 0; j < class_count; ++j) {
        if (j != own && !(scores(i, own) > scores(i, j))) hits[i] = 0;
      }
    }
  }
  return hits;
}

}  // namespace viewfold::lwdr

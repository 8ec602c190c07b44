// Leave-one-out accuracy under the rule that predicts.
#pragma once

#include <numeric>

#include "lwdr/problem.h"
#include "lwdr/rule.h"

namespace viewfold::lwdr {

// One for each row whose left-out features the rule gives its own class, and zero for the others.
// The row's own anchor is left out too. `weights` are the rows' own, without their classes'.
inline Vector<double> left_out_hits(const Context& context, const Solution& solution,
                                    const Labels& labels, const Vector<double>& weights,
                                    const RuleOptions& options) {
  const Vector<double>& u = labels.root_weights;
  ClassRows anchors{u.cwiseInverse().asDiagonal() * solution.fitted, labels.class_bounds, weights};
  ClassRows training{weights.cwiseSqrt().asDiagonal() * anchors.features, labels.class_bounds,
                     weights};
  LeftOutRows rows{solution.left_out.rowwise() + solution.intercept.transpose(),
                   anchors.features,
                   {},
                   std::vector<Index>(u.size()),
                   weights,
                   weights};
  std::iota(rows.anchors.begin(), rows.anchors.end(), 0);
  for (Index j = 0; j < count_parts(labels.class_bounds); ++j)
    rows.classes.resize(labels.class_bounds[j + 1], j);
  Vector<double> hits;
  fit_rule(context, std::move(training), std::move(anchors), rows, options, &hits);
  return hits;
}

}  // namespace viewfold::lwdr

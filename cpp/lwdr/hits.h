// Leave-one-out accuracy under the rule that predicts.
#pragma once

#include <numeric>

#include "lwdr/problem.h"
#include "lwdr/rule.h"

namespace viewfold::lwdr {

// What the rule makes of each row's left-out features.
// The row's own anchor is left out too. `weights` are the rows' own, without their classes'.
inline Verdicts left_out_verdicts(const Context& context, const Solution& solution,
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
  Verdicts verdicts;
  fit_rule(context, std::move(training), std::move(anchors), rows, options, &verdicts);
  return verdicts;
}

}  // namespace viewfold::lwdr

// The classification rules. A sample's features f become the point p = (f + offset) · metric. With
// r the mean cosine distance from p to the nearest anchors of class j:
//
//     score[j] = bias[j] − gain[j]·r − ½‖p − centres[j]‖²
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

template <typename M, typename V>
struct RuleOf {
  V offset;
  M metric;   // without rows, it is the identity
  M anchors;  // the directions of some training samples, sorted by class
  Bounds class_bounds;
  V weights;  // how many samples each anchor counts as
  V quotas;   // how many samples each class averages over
  V bias, gain;
  M centres;  // without rows, the last term is left out
};

using Rule = RuleOf<Matrix<double>, Vector<double>>;
using MappedRule = RuleOf<ConstMapped<double>, Eigen::Map<const Vector<double>>>;

inline MappedRule mapped(const Rule& rule) {
  const auto vector = [](const Vector<double>& v) {
    return Vector<double>::Map(v.data(), v.size());
  };
  const auto matrix = [](const Matrix<double>& m) {
    return ConstMapped<double>(m.data(), m.rows(), m.cols(), {m.cols()});
  };
  return {vector(rule.offset), matrix(rule.metric),  matrix(rule.anchors),
          rule.class_bounds,   vector(rule.weights), vector(rule.quotas),
          vector(rule.bias),   vector(rule.gain),    matrix(rule.centres)};
}

// Features of rows that are sorted by class. A class may have no rows.
struct ClassRows {
  Matrix<double> features;
  Bounds class_bounds;
  Vector<double> weights;
};

struct RuleOptions {
  Index neighbours;              // 0 for the default rule, else the plain cosine rule's count
  Vector<double> offset;         // for each feature
  Vector<double> class_weights;  // for each class
  bool leave_one_out = false;    // anchor i must be row i of the subsample
};

// `training` has all rows, each times the root of its weight. A row of weight zero is a scatter
// row, and is not multiplied. `subsample` has plain features, which become the anchors.
Rule fit_rule(const Context& context, ClassRows training, ClassRows subsample,
              const RuleOptions& options);

// With `leave_one_out`, row i is scored without anchor i. A class with no other anchor scores NaN.
void class_scores(const Context& context, In<double> features, const MappedRule& rule,
                  Out<double> scores, bool leave_one_out = false);

}  // namespace viewfold::lwdr

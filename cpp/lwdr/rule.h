// The classification rules. A sample's features f become the point p = (f + offset) · metric. With
// r the mean cosine distance from p to the nearest anchors of class j:
//
//     cost[j] = gain[j]·r + ½‖p − centres[j]‖²
//     score[j] = bias[j] − sharpness · log(1 + cost[j]/reach)
//
// These scores are log probabilities, but for a constant. The plain cosine rule has no centres. It
// scores bias[j] − cost[j], and takes 1 − score[j] for the cost in its probabilities. A rule with a
// reach of zero scores likewise, and has no probabilities.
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
  double sharpness = 1, reach = 0;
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
  return {vector(rule.offset),
          matrix(rule.metric),
          matrix(rule.anchors),
          rule.class_bounds,
          vector(rule.weights),
          vector(rule.quotas),
          vector(rule.bias),
          vector(rule.gain),
          matrix(rule.centres),
          rule.sharpness,
          rule.reach};
}

// Features of rows that are sorted by class. A class may have no rows.
struct ClassRows {
  Matrix<double> features;
  Bounds class_bounds;
  Vector<double> weights;
};

// Some training rows, as a fit without each of them would see it.
struct LeftOutRows {
  Matrix<double> features;
  Matrix<double> seen;  // their features in the fit itself
  std::vector<Index> classes;
  std::vector<Index> anchors;  // or −1 for a row that is none
  Vector<double> removed;      // the weight that each takes from its anchor
  Vector<double> weights;      // in the calibration
};

struct RuleOptions {
  Index neighbours;              // 0 for the default rule, else the plain cosine rule's count
  Vector<double> offset;         // for each feature
  Vector<double> class_weights;  // for each class
  bool hide_anchors = false;     // replace them by the means of small groups
};

// For each left-out row: 1 if the rule gets it right and else 0, and its class's log probability.
struct Verdicts {
  Vector<double> hits, log_likelihoods;
};

// A rule that is calibrated on the left-out rows. `training` has all rows, each times the root of
// its weight. A row of weight zero is a scatter row, and is not multiplied. `anchors` has plain
// features. With `verdicts` to fill, the rule is left unfinished.
Rule fit_rule(const Context& context, ClassRows training, ClassRows anchors,
              const LeftOutRows& left_out, const RuleOptions& options,
              Verdicts* verdicts = nullptr);

// If the features are those of `left_out`, a class that has no anchor left scores NaN.
void class_scores(const Context& context, In<double> features, const MappedRule& rule,
                  Out<double> scores, const LeftOutRows* left_out = nullptr);

void to_log_probabilities(const Context& context, const MappedRule& rule, Out<double> scores);

}  // namespace viewfold::lwdr

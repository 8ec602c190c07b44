// Steps on W ≥ 0 for fixed V. They lower tr(WᵀKW S) − 2 tr(VᵀKW), and use K only through products.
#pragma once

#include "concepts/model.h"

namespace viewfold {

class WeightSteps {
 public:
  WeightSteps(const Context& context, const ConceptProblem& problem, Index concepts);

  // Takes steps while they gain more than `negligible`.
  void improve(Factors& f, double negligible);

 private:
  Dense gradient_trial(const Factors& f, const Dense& kv) const;
  double move_towards(Factors& f, Dense trial, bool learn_steps);

  const Context& context_;
  const ConceptProblem& problem_;
  Eigen::RowVectorXd steps_;  // for each concept, the inverse curvature of K along its last step
  bool first_ = true;
  bool least_squares_helps_ = true;
};

}  // namespace viewfold

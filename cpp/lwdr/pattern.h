// The model for rows that have only some of the views. It is fitted within a few features of each
// view, from their moments, so it needs no training row and next to no time.
#pragma once

#include "lwdr/problem.h"
#include "lwdr/rule.h"

namespace viewfold::lwdr {

// All views' features side by side, centred.
struct ViewFeatures {
  Bounds views;
  Vector<double> counts;         // the weight of the rows that have each view
  std::vector<char> learned;     // whether a view's features were fitted to the labels
  Matrix<double> means;          // of each class
  Matrix<double> root;           // RᵀR is the covariance within the classes
  Vector<double> totals;         // the weight of each class
  std::vector<Index> positions;  // of the classes among the model's features
  ClassRows anchors;
  LeftOutRows left_out;  // the anchors again, each left out of the learning of the features
  Matrix<bool> has;      // by anchor and view. The features of a missing view are stand-ins
};

struct PatternModel {
  Matrix<double> coefficients;  // zero in the other views
  Vector<double> intercept;
  Rule rule;
};

// A ridge fit with view weights, and its rule. Throws Breakdown.
PatternModel fit_pattern(const Context& context, const ViewFeatures& all, const bool* present,
                         const Options& options, const RuleOptions& rule_options);

}  // namespace viewfold::lwdr

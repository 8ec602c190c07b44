// The classification rules. With r the mean cosine distance to the nearest anchors of class j:
//
//     score[j] = bias[j] − gain[j]·r − ½‖features − centres[j]‖²
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

struct Rule {
  ConstMapped<double> anchors;  // unit rows, sorted by class
  Bounds classes;
  Eigen::Map<const Vector<double>> weights;  // how many samples each anchor counts as
  Eigen::Map<const Vector<double>> quotas;   // how many samples each class averages over
  Eigen::Map<const Vector<double>> bias, gain;
  ConstMapped<double> centres;  // without rows, the last term is left out
};

void class_scores(const Context& context, In<double> features, const Rule& rule,
                  Out<double> scores);

}  // namespace viewfold::lwdr

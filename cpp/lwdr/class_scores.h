// The classification rule: the mean cosine to the nearest stored samples of each class.
#pragma once

#include "common/matrix.h"
#include "common/parallel.h"

namespace viewfold::lwdr {

template <typename T>
struct Anchors {
  ConstMapped<T> directions;  // unit rows, sorted by class
  Bounds classes;
  Eigen::Map<const Vector<double>> weights;  // how many samples each anchor counts as
  Eigen::Map<const Vector<double>> quotas;   // how many samples each class averages over
};

template <typename T>
void class_scores(const Context& context, In<T> features, const Anchors<T>& anchors, Out<T> scores);

}  // namespace viewfold::lwdr

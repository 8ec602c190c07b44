// Where the classes lie in feature space, and how they are spread.
#pragma once

#include "lwdr/problem.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

struct ClassGeometry {
  Matrix<double> means;
  // MMᵀ = (within-class covariance + floor · mean eigenvalue of the total covariance · I)⁻¹
  Matrix<double> metric;
  double mean_square;  // of the lengths of the features, in that metric
};

// Row i of `fitted` is u[i] times a sample's features, or a scatter row where u[i] is zero.
ClassGeometry class_geometry(const Context& context, In<double> fitted, const Labels& labels,
                             double floor);

}  // namespace viewfold::lwdr

// The leave-one-out score that chooses scalings and parameters: a smooth kind of accuracy.
#pragma once

#include <cmath>
#include <limits>

#include "lwdr/problem.h"

namespace viewfold::lwdr {

// How far each left-out row's own class leads its closest rival. The lead is divided by about the
// length of the row's features, so that a model gains nothing by confidence alone. The only sample
// of a class cannot be predicted, and has a margin of zero.
inline Vector<double> margins(const Matrix<double>& left_out, const Bounds& class_bounds) {
  const Index class_count = count_parts(class_bounds);
  const Vector<double> squares = left_out.rowwise().squaredNorm();
  constexpr double kLeastSquare = 1e-12;  // features of pure rounding error earn no margin
  const double typical = squares.mean() + kLeastSquare;
  Vector<double> leads = Vector<double>::Zero(left_out.rows());
  for (Index own = 0; own < class_count && class_count > 1; ++own) {
    const Index first = class_bounds[own], end = class_bounds[own + 1];
    for (Index i = first; i < end && end - first > 1; ++i) {
      double rival = -std::numeric_limits<double>::infinity();
      for (Index j = 0; j < class_count; ++j) {
        if (j != own) rival = std::max(rival, left_out(i, j));
      }
      leads[i] = (left_out(i, own) - rival) / std::sqrt(squares[i] + typical);
    }
  }
  return leads;
}

}  // namespace viewfold::lwdr

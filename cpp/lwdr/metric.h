// The metric in which the default rule takes its cosines.
#pragma once

#include "common/matrix.h"
#include "common/parallel.h"

namespace viewfold::lwdr {

// A matrix M with MMᵀ ∝ (S_within + floor · mean eigenvalue of S_total · I)⁻¹, for the scatters of
// weighted features. It discounts the directions in which a class's own samples differ. Where the
// fit is so close that they hardly differ at all, the floor leaves the plain cosine.
Matrix<double> within_class_metric(const Context& context, In<double> features,
                                   const Bounds& classes, const Vector<double>& weights,
                                   double floor);

}  // namespace viewfold::lwdr

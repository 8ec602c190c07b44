// The proximal step of the classes' nuclear norms.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

// Tᵢ = U max(Σ − threshold, 0) Vᵀ, for each class's rows Sᵢ = UΣVᵀ. Returns Σ‖Tᵢ‖_*.
double shrink_classes(const Context& context, const Bounds& class_bounds, In<double> source,
                      double threshold, Out<double> shrunk);

}  // namespace viewfold::lwdr

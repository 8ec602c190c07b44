// The proximal step of the nuclear norm.
#pragma once

#include "common/matrix.h"
#include "common/parallel.h"

namespace viewfold::lwdr {

// shrunk = U max(Σ − threshold, 0) Vᵀ, for block = UΣVᵀ. Returns its nuclear norm.
double shrink_singular_values(const Context& context, In<double> block, double threshold,
                              Out<double> shrunk);

}  // namespace viewfold::lwdr

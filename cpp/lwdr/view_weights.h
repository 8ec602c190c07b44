// Steps for the view weights δ, which minimise tr(Bᵀ(ΣδₖKₖ + sI)⁻¹B) on the simplex.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

// The feature space divides by √δ. A view this light has no effect, and can still come back.
constexpr double kLeastWeight = 1e-24;

// The paper's step: δₖ ∝ ‖Wₖ‖ = δₖ√qₖ.
Vector<double> proportional_weights(const Vector<double>& weights, const Vector<double>& gains);

// Newton steps, damped when they start to undo one another. Each new δ costs a factorisation, and
// these need about five where the paper's step needs a hundred.
class NewtonWeights {
 public:
  Vector<double> step(const Context& context, const Vector<double>& weights,
                      const Vector<double>& gains, Matrix<double> hessian);

 private:
  Vector<double> previous_;
  double damping_ = 1;
};

}  // namespace viewfold::lwdr

// The LWDR problem, for scaled rows Z sorted by class and targets Y:
//
//     ½‖ZW + ubᵀ − H‖² + ½‖H + E − Y‖² + α Σᵢ‖Hᵢ‖_* + β Σₖ‖Wₖ‖²/δₖ + γ Σⱼ‖E[:, j]‖
//
// Y[i, j] is u[i] if row i is in class j. The view weights δ lie on the simplex.
//
// Where a row lacks a view, Z holds a guess. What the guess leaves unknown is one more column of
// that view, which only this row has. New rows have none of these, so only their effect is kept.
#pragma once

#include "linalg/matrix.h"

namespace viewfold::lwdr {

struct Labels {
  Bounds class_bounds;
  Vector<double> root_weights;  // u, by which the rows of Z are already multiplied
  Matrix<double> unknown = {};  // (n, views), or empty: the squares of the rows' own columns
};

struct Options {
  double alpha, beta, gamma;
  bool fit_intercept;  // requires Zᵀu = 0
  bool learn_view_weights;
  double tol;
  Index max_iter;
  Vector<double> start_weights;  // δ to start from
  bool leave_one_out;
};

enum class Status {
  kConverged,
  kOutOfIterations,
  kOutOfPrecision,  // rounding keeps the gap above the tolerance
  kBrokenDown,      // a factorisation failed, and there is no solution
};

struct Solution {
  Status status = Status::kOutOfIterations;
  Matrix<double> coefficients;  // W in feature space, A in sample space: Wₖ = δₖZₖᵀA
  Vector<double> view_weights;  // that δ
  Vector<double> view_norms;    // ‖Wₖ‖
  Vector<double> intercept;
  Matrix<double> fitted;    // ZW + ubᵀ, without the rows' own columns
  Matrix<double> left_out;  // see Steps::left_out
  std::vector<double> objectives;
  double gap = 0;  // relative
};

}  // namespace viewfold::lwdr

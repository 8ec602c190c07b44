// Exact coordinate steps on one row of Z, for fitting and for new samples alike.
#pragma once

#include "graph/sparse.h"
#include "linalg/dense.h"

namespace viewfold {

// As a function of one row z ≥ 0 that `size` samples share, the objective is
//
//     (stiffness · size² / 2) ‖z‖⁴ + size · z H zᵀ + ridge ‖z‖² − 2 z · linear,
//
// where H = B + stiffness (S − I), and S leaves this row out. A row has few non-zeros, so a step
// works on just those, and on the entries that would gain by leaving zero.
class RowStep {
 public:
  RowStep(Dense coupling, double stiffness);

  // One pass over the entries of z. Here `coupling` is H itself. Returns the fall in the objective.
  double improve_new(double ridge, const Eigen::RowVectorXd& linear, double* z);

  // The same for a row that is counted in the S of `coupling`, which is kept up to date.
  void improve_counted(double size, double ridge, const Eigen::RowVectorXd& linear, double* z);

  const Dense& coupling() const { return coupling_; }

 private:
  void find_support(const double* z);
  void count_row(double weight, const double* z);
  double pass(double size, double ridge, const Eigen::RowVectorXd& linear, double* z);

  Dense coupling_;
  double stiffness_;
  Eigen::RowVectorXd residual_;  // linear − size · zH
  Indices active_;               // the first `used_` are in play
  Index used_ = 0;
};

// The rows of V for new samples, each from its row of `start`. They leave S as it is, so
// their objective has no quartic term.
Dense embed_rows(const Context& context, const Dense& coupling, double ridge, DenseIn linear_terms,
                 DenseIn start);

}  // namespace viewfold

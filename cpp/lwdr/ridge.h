// The ridge step that both schedules share. For targets B and a shift s:
//
//     A = (Σₖ δₖKₖ + sI)⁻¹B,   Wₖ = δₖZₖᵀA,   ZW = B − sA,   where Kₖ = ZₖZₖᵀ
//
// It works on n × n matrices in sample space, and on one d × d matrix in feature space.
#pragma once

#include <memory>
#include <stdexcept>

#include "lwdr/problem.h"
#include "parallel/parallel.h"
#include "rows/rows.h"

namespace viewfold::lwdr {

// The system is too ill-conditioned for the scalar type.
struct Breakdown : std::exception {};

class Ridge {
 public:
  virtual ~Ridge() = default;

  // Sets δ and s. Throws Breakdown.
  virtual void factorise(const Vector<double>& weights, double shift) = 0;

  // dual = A. The functions below describe the latest solve.
  virtual void solve(const Matrix<double>& targets, Matrix<double>& dual) = 0;

  // qₖ = ‖ZₖᵀA‖², the descent direction for δ
  virtual Vector<double> view_gains() = 0;

  // How far rounding may have moved each qₖ.
  virtual Vector<double> gain_errors() const = 0;

  // Mₖₗ = 2 tr(AᵀKₖ(K + sI)⁻¹KₗA), the Hessian in δ, estimated from a few columns of A
  virtual Matrix<double> curvature() = 0;

  // A in sample space, W in feature space
  virtual Matrix<double> coefficients() const = 0;

  // ‖W − W′‖², for earlier coefficients and their δ
  virtual double squared_distance(const Matrix<double>& earlier, const Vector<double>& weights) = 0;

  // The diagonal of (K + sI)⁻¹, less its part along u if that belongs to an intercept.
  virtual Eigen::ArrayXd inverse_diagonal() = 0;

  // The trace of K(K + sI)⁻¹.
  virtual double degrees_of_freedom() = 0;

  // The leverage that each of these scaled rows would have at a weight of one. Feature space only.
  virtual Eigen::ArrayXd leverages(In<double>) {
    throw std::invalid_argument("the leverages of other rows need the feature space");
  }
};

// `grams` stacks the Kₖ, with the rows' own columns included. A ridge refers to its arguments, and
// does not copy them.
template <typename T>
std::unique_ptr<Ridge> make_sample_ridge(const Context& context, ConstMapped<T> grams,
                                         const Vector<double>& root_weights, bool centred);

template <typename T>
std::unique_ptr<Ridge> make_feature_ridge(const Context& context, const Rows<T>& rows,
                                          const Labels& labels, bool centred);

// Overwrites the upper triangle with its Cholesky factor. Throws Breakdown if that fails, or if a
// pivot has lost too many of its digits to cancellation.
template <typename T>
void factorise_checked(const Context& context, Out<T> matrix);

// A few columns S, with SSᵀ close to AAᵀ. A Newton step needs only a rough
// Hessian, and this one costs the same for any number of classes.
template <typename T>
Matrix<T> sketch_columns(const Matrix<T>& columns);

}  // namespace viewfold::lwdr

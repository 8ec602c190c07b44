// The two ADMM schedules, and the plain ridge fits that stand in for them.
#pragma once

#include "lwdr/problem.h"
#include "lwdr/ridge.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

// Converges to the optimum, and stops on the relative duality gap. Throws Breakdown.
Solution solve_admm(const Context& context, const Labels& labels, const Options& options,
                    Ridge& ridge);

// Algorithm 1 of Zhang and Li (2021), with its own stopping rule. Throws Breakdown.
Solution solve_paper(const Context& context, const Labels& labels, const Options& options,
                     Ridge& ridge);

// The ridge fit of Y with the shift 4β, which LWDR is without its α and γ terms. If view weights
// are learned, they first take one Newton step, which is most of the way. Throws Breakdown.
Solution solve_ridge(const Context& context, const Labels& labels, const Options& options,
                     Ridge& ridge);

// The shift of the ridge fit that is most like an LWDR fit with these errors, ‖Y − ZW − ubᵀ‖.
double like_shift(const Options& options, double error, Index class_count);

// What some rows do to the ridge fit that is most like a solution. Leaving a row out moves its
// features by h/(1 − h) · (features − targets), where h is its leverage times its weight.
struct Influence {
  Matrix<double> features;
  Vector<double> leverages, intercept;
  Vector<double> gains;  // how far each of the solution's features spreads, over the ridge fit's
  double degrees_of_freedom;
};

// Of the scaled `rows`, whose own columns have the squares `unknown`. Without any, it is of the
// problem's own rows. Throws Breakdown.
Influence influence(const Context& context, const Labels& labels, Options options,
                    const Solution& solution, Ridge& ridge, In<double> rows, In<double> unknown);

// How much of each row's targets a ridge fit without that row explains, for one view's Gram matrix,
// which need not be centred. A fit that breaks down explains nothing.
Vector<double> explained_alone(const Context& context, Matrix<double> gram, const Labels& labels,
                               double shift);

}  // namespace viewfold::lwdr

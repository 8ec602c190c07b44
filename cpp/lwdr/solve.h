// The two ADMM schedules, and the plain ridge fit that judges a scaling.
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

// The ridge fit of Y, with an intercept and left-out features. If view weights are learned,
// they first take one Newton step, which is most of the way to a full fit's. Throws Breakdown.
Solution left_out_ridge(const Context& context, const Labels& labels, const Vector<double>& weights,
                        double shift, bool learn_view_weights, Ridge& ridge);

}  // namespace viewfold::lwdr

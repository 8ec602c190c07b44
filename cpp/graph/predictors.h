// Local predictors: the weights with which a sample's neighbours predict its label.
#pragma once

#include "graph/metric.h"
#include "graph/sparse.h"

namespace viewfold {

// Replaces the values of `links` (queries × references). Each row gets the weights of a ridge
// regression with a bias, fitted on that query's neighbours and evaluated at the query:
//
//     argmin gᵀ(C + ridge · mean(diag C) · I) g  subject to  Σ g = 1,
//
// where C is the Gram matrix of the neighbours less the query. A row with more than `most` links
// uses those of the least values, and its other weights are zero.
void fit_local_predictors(const Context& context, const Metric& metric, double ridge, Index most,
                          Graph& links);

}  // namespace viewfold

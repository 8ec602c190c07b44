// Weights for single columns: the device of the view weights, with each column as a view.
//
// It alternates a ridge fit on K = Z diag(δ) Zᵀ with δⱼ ∝ ‖Wⱼ‖, which lowers the penalty (Σⱼ‖Wⱼ‖)².
// Each round also drops the lighter half of a group's columns, until its quota is left.
#pragma once

#include "lwdr/problem.h"
#include "rows/rows.h"

namespace viewfold::lwdr {

struct ReweighOptions {
  Bounds groups;              // of the columns
  std::vector<Index> quotas;  // the columns that each group keeps
  Index pool;                 // each starts from this many, or twice its quota
  Index least_rounds;
  double ridge;  // as a share of the trace of K
};

// δ, which sums to one. It is positive for exactly the columns that are kept. The columns of Z must
// be centred, and have a variance of one or zero.
template <typename T>
Vector<double> reweigh_columns(const Context& context, const Rows<T>& rows, const Labels& labels,
                               const ReweighOptions& options);

}  // namespace viewfold::lwdr

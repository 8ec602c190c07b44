// Squared distances between samples, in double, from their features or from a kernel.
#pragma once

#include <functional>

#include "rows/rows.h"

namespace viewfold {

// Distances from `queries` samples to `references` samples, and among the references.
struct Metric {
  Index queries = 0, references = 0;
  bool same = false;  // query i is reference i, and so is not its own neighbour
  double cost = 0;    // the work of one distance
  std::function<double(Index query, Index reference)> to;
  std::function<double(Index reference, Index other)> among;
};

// Both sets are dense or both are sparse, with no scaling. They must outlive the metric.
template <typename T>
Metric feature_metric(const Rows<T>& queries, const Rows<T>& references, bool same);

// The same for rows of a kernel against all training samples. `references.index` says which
// samples those rows are. A new query's k(x, x) is not given, and shifts all its distances alike.
// That of its nearest reference stands in, raised if a distance would otherwise be negative.
template <typename T>
Metric kernel_metric(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                     bool same);

}  // namespace viewfold

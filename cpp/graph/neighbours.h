// Exact nearest neighbours, in memory that is linear in the samples.
#pragma once

#include "graph/shortlists.h"

namespace viewfold {

// By computing every distance. `count` may not exceed the references that a query can have.
Neighbours scan_neighbours(const Context& context, const Metric& metric, Index count);

// The same among candidates alone. Each row of `pairs` is a query and a reference, and none
// repeats.
Neighbours rank_candidates(const Context& context, const Metric& metric, In<std::int64_t> pairs,
                           Index count);

// The result of a scan for the metric of these rows, by products where those are faster.
template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count);

// Single-precision products of tiles of rows, with a bound on their rounding error.
template <typename T>
void search_tiles(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  bool same, Shortlists& lists);

}  // namespace viewfold

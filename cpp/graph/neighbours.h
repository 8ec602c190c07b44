// Exact nearest neighbours, in memory that is linear in the samples.
#pragma once

#include "graph/shortlists.h"

namespace viewfold {

// By computing every distance. `count` may not exceed the references that a query can have.
Neighbours scan_neighbours(const Context& context, const Metric& metric, Index count);

// The same result for the metric of these rows, by the fastest search for their shape.
template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count);

// A k-d tree, for dense rows with few columns.
template <typename T>
void search_tree(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                 Shortlists& lists);

// Single-precision products of tiles of rows, with a bound on their rounding error.
template <typename T>
void search_tiles(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  bool same, Shortlists& lists);

}  // namespace viewfold

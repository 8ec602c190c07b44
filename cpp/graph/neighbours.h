// Nearest neighbours, exact or among the nearest cells, in memory that is linear in the samples.
#pragma once

#include "graph/shortlists.h"

namespace viewfold {

// By computing every distance. `count` may not exceed the references that a query can have.
Neighbours scan_neighbours(const Context& context, const Metric& metric, Index count);

// An inverted file: a partition of the references, and the distinct cells that each query searches.
struct Cells {
  Index count;
  const Index* members;  // those of cell c are [bounds[c], bounds[c + 1])
  const Index* bounds;
  ConstMapped<Index> probes;  // a row for each query, nearest first
};

// The result of a scan for the metric of these rows, by products where those are faster. With
// `cells`, it is among each query's own, unless those hold too few references.
template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count,
                           const Cells* cells);

// Single-precision products of tiles of rows, with a bound on their rounding error.
template <typename T>
void search_tiles(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  bool same, Shortlists& lists);

template <typename T>
void search_cells(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                  const Cells& cells, Shortlists& lists);

}  // namespace viewfold

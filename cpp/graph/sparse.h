// Sparse matrices, and their products with thin dense ones.
#pragma once

#include <Eigen/SparseCore>
#include <cstdint>

#include "common/matrix.h"
#include "common/parallel.h"
#include "common/rows.h"

namespace viewfold {

template <typename T>
using Sparse = Eigen::SparseMatrix<T, Eigen::RowMajor, std::int64_t>;
using Graph = Sparse<double>;
using Indices = std::vector<Index>;

// A copy of sparse rows that have no scaling and no index.
template <typename T>
Sparse<T> to_sparse(const Rows<T>& rows) {
  return Eigen::Map<const Sparse<T>>(rows.count, rows.width(), rows.row_starts[rows.count],
                                     rows.row_starts, rows.columns, rows.values);
}

// out = rows [first, first + out.rows()) of a b, on the calling thread. `a` must be compressed.
template <typename T>
void multiply_rows(const Sparse<T>& a, Index first, In<T> b, Out<T> out);

// out = a b
template <typename T>
void multiply_sparse(const Context& context, const Sparse<T>& a, In<T> b, Out<T> out);

// The work of a b, for parallel_for.
template <typename T>
double sparse_work(const Sparse<T>& a, Index columns) {
  return (a.nonZeros() + a.rows()) * (kScalarCost + 4.0 * columns);
}

inline Vector<double> row_sums(const Graph& graph) {
  return graph * Vector<double>::Ones(graph.cols());
}

// Each node's place in a breadth-first walk. In that order, linked nodes are near in memory.
Indices breadth_first_places(const Context& context, const Graph& graph);

// The matrix with a 1 at (i, groups[i]).
Graph indicator(const Indices& groups, Index count);

// PᵀSP for an indicator matrix P: the graph between groups of nodes.
Graph merge_nodes(const Context& context, const Graph& graph, const Graph& groups);

}  // namespace viewfold

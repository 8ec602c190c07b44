// Sparse matrices, and their products with thin dense ones.
#pragma once

#include <Eigen/SparseCore>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold {

// Graphs are most of a large fit's memory and traffic, so their indices are short.
using ShortIndex = std::int32_t;
template <typename T>
using Sparse = Eigen::SparseMatrix<T, Eigen::RowMajor, ShortIndex>;
using Graph = Sparse<double>;
using Indices = std::vector<Index>;

inline void require_short_indices(Index count) {
  if (count > std::numeric_limits<ShortIndex>::max())
    throw std::length_error("a sparse matrix must have under 2³¹ entries. Use fewer samples.");
}

// A copy of CSR arrays. Eigen's own would grow the matrix entry by entry.
template <typename T, typename I>
Sparse<T> to_sparse(Index rows, Index cols, const I* starts, const I* columns, const T* values) {
  require_short_indices(std::max<Index>({rows, cols, starts[rows]}));
  Sparse<T> matrix(rows, cols);
  matrix.resizeNonZeros(starts[rows]);
  std::copy_n(starts, rows + 1, matrix.outerIndexPtr());
  std::copy_n(columns, starts[rows], matrix.innerIndexPtr());
  std::copy_n(values, starts[rows], matrix.valuePtr());
  return matrix;
}

// a b P, where P has a 1 at (j, columns[j]) and `width` columns. Without `columns` it is a b.
Graph sparse_product(const Context& context, const Graph& a, const Graph& b, Index width,
                     const ShortIndex* columns = nullptr);

// The links for which keep(row, column, value) holds.
template <typename Keep>
Graph select_links(const Context& context, const Graph& graph, const Keep& keep) {
  Graph kept(graph.rows(), graph.cols());
  kept.reserve(graph.nonZeros());  // pages that stay unused cost nothing
  for (Index i = 0; i < graph.rows(); ++i) {
    if (i % 4096 == 0) context.check_interrupt();
    kept.startVec(i);
    for (Graph::InnerIterator link(graph, i); link; ++link) {
      if (keep(i, link.col(), link.value())) kept.insertBack(i, link.col()) = link.value();
    }
  }
  kept.finalize();
  return kept;
}

// out = rows [first, first + out.rows()) of a b, on the calling thread. `a` must be compressed.
template <typename T>
void multiply_rows(const Sparse<T>& a, Index first, In<T> b, Out<T> out);

// The same with only the entries [starts[i], ends[i]) of row i of `out`.
template <typename T>
void multiply_spans(const Sparse<T>& a, const ShortIndex* starts, const ShortIndex* ends, In<T> b,
                    Out<T> out);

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

}  // namespace viewfold

// The user's samples, dense or sparse, with a scaling that is applied as they are read.
#pragma once

#include <cstdint>

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold {

// Stands for the matrix Z without forming it. For column j of view k,
//
//     Z[i, j] = (gain[i, k] · X[index[i], j] − root_weight[i, k] · centre[j]) · scale[j]
//
// root_weight is the root of the number of samples that the row stands for, and 0 in a view that it
// lacks. The gain also divides by the row's length, where the scaling asks for that. X is not read
// where the gain is zero, so a missing view may hold NaN. A null array changes nothing.
template <typename T>
struct Rows {
  const T* values = nullptr;                 // row-major, or the stored entries if sparse
  const std::int64_t* row_starts = nullptr;  // CSR with sorted columns; null if dense
  const std::int64_t* columns = nullptr;
  Index count = 0;
  Bounds views;
  const std::int64_t* index = nullptr;
  const double* gain = nullptr;
  const double* root_weight = nullptr;
  const double* centre = nullptr;
  const double* scale = nullptr;
  // For a metric alone: the squared length that a row has in a direction of its own. It stands for
  // what the guesses in the row leave out.
  const double* unknown = nullptr;

  Index width() const { return views.back(); }
  Index view_count() const { return count_parts(views); }
  bool sparse() const { return row_starts != nullptr; }
  bool plain() const { return !sparse() && !index && !gain && !centre && !scale; }

  Index source(Index i) const { return index ? index[i] : i; }
  const T* dense_row(Index i) const { return values + source(i) * width(); }
  double gain_at(Index i, Index k) const { return gain ? gain[i * view_count() + k] : 1; }
  double root_weight_at(Index i, Index k) const {
    return root_weight ? root_weight[i * view_count() + k] : 1;
  }
  double centre_at(Index j) const { return centre ? centre[j] : 0; }
  double scale_at(Index j) const { return scale ? scale[j] : 1; }
  double unknown_at(Index i) const { return unknown ? unknown[i] : 0; }

  // Rows are short and scattered in memory, so the hardware's own prefetcher does not follow them.
  void prefetch(Index i, Index first, Index end) const {
    if (sparse() || i >= count) return;
    const T* row = dense_row(i);
    for (Index j = first; j < end; j += 64 / sizeof(T)) Eigen::internal::prefetch(row + j);
  }

  // The entries that one pass reads.
  double entries() const {
    if (!sparse()) return static_cast<double>(count) * width();
    Index total = 0;
    for (Index i = 0; i < count; ++i) total += row_starts[source(i) + 1] - row_starts[source(i)];
    return total;
  }

  Rows unscaled() const { return {values, row_starts, columns, count, views, index}; }

  // Rows [first, first + size).
  Rows part(Index first, Index size) const {
    Rows rows = *this;
    rows.count = size;
    if (index) {
      rows.index += first;
    } else if (sparse()) {
      rows.row_starts += first;
    } else {
      rows.values += first * width();
    }
    if (gain) rows.gain += first * view_count();
    if (root_weight) rows.root_weight += first * view_count();
    return rows;
  }

  // Calls visit(k, j, gain · x) for each stored entry of sparse row i, outside its missing views.
  template <typename Visit>
  void for_each_stored(Index i, const Visit& visit) const {
    Index at = row_starts[source(i)];
    const Index end = row_starts[source(i) + 1];
    for (Index k = 0; at < end; ++k) {
      const double factor = gain_at(i, k);
      for (; at < end && columns[at] < views[k + 1]; ++at) {
        if (factor != 0) visit(k, columns[at], factor * values[at]);
      }
    }
  }
};

// Fills `tile` with the block of Z that starts at (row, col).
template <typename T, typename S>
void load_tile(const Rows<S>& rows, Index row, Index col, Out<T> tile);

// out = Z
template <typename T>
void densify(const Context& context, const Rows<T>& rows, Out<T> out);

// out = Z · coefficients. With `by_view`, each view's share has its own block of columns instead.
template <typename T>
void project(const Context& context, const Rows<T>& rows, In<T> coefficients, Out<T> out,
             bool by_view = false);

// out = Zᵀ · dual
template <typename T>
void back_project(const Context& context, const Rows<T>& rows, In<T> dual, Out<T> out);

}  // namespace viewfold

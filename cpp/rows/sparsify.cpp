#include "rows/sparsify.h"

#include <numeric>

namespace viewfold {
namespace {

// Calls visit(i, j, Z[i, j]) for each non-zero. The entries of one row come in order, on one
// thread.
template <typename T, typename Visit>
void for_each_non_zero(const Context& context, const Rows<T>& rows, const Visit& visit) {
  std::vector<std::pair<Index, Index>> centred;  // view, column
  for (Index k = 0; rows.centre && k < rows.view_count(); ++k) {
    for (Index j = rows.views[k]; j < rows.views[k + 1]; ++j) {
      if (rows.centre[j] != 0) centred.emplace_back(k, j);
    }
  }
  const auto visit_dense = [&](Index i, Matrix<T>& row) {
    load_tile<T>(rows, i, 0, row);
    for (Index j = 0; j < row.size(); ++j) {
      if (row(0, j) != 0) visit(i, j, row(0, j));
    }
  };
  const auto visit_sparse = [&](Index i) {
    const auto emit = [&](Index k, Index j, double x) {
      const T z = T((x - rows.root_weight_at(i, k) * rows.centre_at(j)) * rows.scale_at(j));
      if (z != 0) visit(i, j, z);
    };
    auto next = centred.begin();
    const auto fill_in_before = [&](Index end) {
      for (; next != centred.end() && next->second < end; ++next)
        emit(next->first, next->second, 0);
    };
    rows.for_each_stored(i, [&](Index k, Index j, double x) {
      fill_in_before(j);
      if (next != centred.end() && next->second == j) ++next;
      emit(k, j, x);
    });
    fill_in_before(rows.width());
  };
  parallel_blocks(context, rows.count, 64, kScalarCost * rows.entries(),
                  [&](Index first, Index size) {
                    Matrix<T> row(1, rows.sparse() ? 0 : rows.width());
                    for (Index i = first; i < first + size; ++i)
                      rows.sparse() ? visit_sparse(i) : visit_dense(i, row);
                  });
}

}  // namespace

template <typename T>
RowStarts count_non_zeros(const Context& context, const Rows<T>& rows) {
  RowStarts starts(rows.count + 1, 0);
  for_each_non_zero(context, rows, [&](Index i, Index, T) { ++starts[i + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

template <typename T>
void sparsify(const Context& context, const Rows<T>& rows, const RowStarts& starts,
              std::int64_t* columns, T* values) {
  RowStarts next = starts;
  for_each_non_zero(context, rows, [&](Index i, Index j, T z) {
    // Another Python thread could have changed the user's array since it was counted.
    if (next[i] == starts[i + 1]) return;
    columns[next[i]] = j;
    values[next[i]++] = z;
  });
}

template RowStarts count_non_zeros(const Context&, const Rows<float>&);
template RowStarts count_non_zeros(const Context&, const Rows<double>&);
template void sparsify(const Context&, const Rows<float>&, const RowStarts&, std::int64_t*, float*);
template void sparsify(const Context&, const Rows<double>&, const RowStarts&, std::int64_t*,
                       double*);

}  // namespace viewfold

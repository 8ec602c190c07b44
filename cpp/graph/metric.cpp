#include "graph/metric.h"

namespace viewfold {
namespace {

template <typename T>
double dense_distance(const T* a, const T* b, Index width) {
  using Chunk = Eigen::Array<T, 16, 1>;
  Eigen::Array<double, 16, 1> sums = Eigen::Array<double, 16, 1>::Zero();
  Index j = 0;
  for (; j + 16 <= width; j += 16) {
    sums += (Chunk::Map(a + j) - Chunk::Map(b + j)).template cast<double>().square();
  }
  double sum = j ? sums.sum() : 0;
  for (; j < width; ++j) sum += Eigen::numext::abs2<double>(a[j] - b[j]);
  return sum;
}

// Merges the rows without branches, since the CPU cannot predict which has the next column. Each
// step depends on the one before, so several ranges of columns are merged side by side.
// That needs the steps inlined, which GCC stops doing in a unity build unless it is told to.
template <typename T>
[[gnu::flatten]] double sparse_distance(const Rows<T>& a, Index i, const Rows<T>& b, Index j) {
  constexpr int kRanges = 3;
  Index p[kRanges], q[kRanges], p_end[kRanges], q_end[kRanges];
  p[0] = a.row_starts[a.source(i)];
  q[0] = b.row_starts[b.source(j)];
  const Index p_last = p_end[kRanges - 1] = a.row_starts[a.source(i) + 1];
  const Index q_last = q_end[kRanges - 1] = b.row_starts[b.source(j) + 1];
  for (int r = 1; r < kRanges; ++r) {
    p[r] = p_end[r - 1] = p[0] + (p_last - p[0]) * r / kRanges;
    const Index column = p[r] < p_last ? a.columns[p[r]] : 0;
    q[r] = q_end[r - 1] =
        std::lower_bound(b.columns + q[r - 1], b.columns + q_last, column) - b.columns;
  }
  double sum = 0;
  const auto is_open = [&](int r) { return p[r] < p_end[r] && q[r] < q_end[r]; };
  const auto step = [&](int r) {
    const Index left = a.columns[p[r]] <= b.columns[q[r]],
                right = b.columns[q[r]] <= a.columns[p[r]];
    const double difference = a.values[p[r]] * left - b.values[q[r]] * right;
    p[r] += left;
    q[r] += right;
    return difference * difference;
  };
  while (is_open(0) && is_open(1) && is_open(2)) sum += step(0) + step(1) + step(2);
  for (int r = 0; r < kRanges; ++r) {
    while (is_open(r)) sum += step(r);
    for (; p[r] < p_end[r]; ++p[r]) sum += Eigen::numext::abs2<double>(a.values[p[r]]);
    for (; q[r] < q_end[r]; ++q[r]) sum += Eigen::numext::abs2<double>(b.values[q[r]]);
  }
  return sum;
}

template <typename T>
std::function<double(Index, Index)> distances(const Rows<T>& a, const Rows<T>& b) {
  return [&a, &b](Index i, Index j) {
    const double known = a.sparse() ? sparse_distance(a, i, b, j)
                                    : dense_distance(a.dense_row(i), b.dense_row(j), a.width());
    return known + (a.unknown_at(i) + b.unknown_at(j));
  };
}

}  // namespace

template <typename T>
Metric feature_metric(const Rows<T>& queries, const Rows<T>& references, bool same) {
  const double entry_cost = references.sparse() ? 2 * kScalarCost : kStreamCost;
  const double cost = kScalarCost + entry_cost * references.entries() / references.count;
  return {queries.count,
          references.count,
          same,
          cost,
          distances(queries, references),
          distances(references, references)};
}

template <typename T>
Metric kernel_metric(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                     bool same) {
  const auto entry = [&references](const Rows<T>& rows, Index i, Index j) -> double {
    return rows.dense_row(i)[references.source(j)];
  };
  Vector<double> lengths(references.count);
  for (Index j = 0; j < references.count; ++j) lengths[j] = entry(references, j, j);
  Vector<double> own = same ? lengths : Vector<double>(queries.count);
  const double work = kScalarCost * queries.count * references.count;
  parallel_blocks(context, same ? 0 : queries.count, 16, work, [&](Index first, Index size) {
    Vector<double> partial(references.count);
    for (Index i = first; i < first + size; ++i) {
      for (Index j = 0; j < partial.size(); ++j) partial[j] = lengths[j] - 2 * entry(queries, i, j);
      Index nearest;
      const double least = partial.minCoeff(&nearest);
      own[i] = std::max(lengths[nearest], -least);
    }
  });
  const auto from = [&](const Rows<T>& rows, const Vector<double>& row_lengths) {
    return [&rows, entry, row_lengths, lengths](Index i, Index j) {
      return std::max(row_lengths[i] + lengths[j] - 2 * entry(rows, i, j), 0.0);
    };
  };
  return {queries.count,   references.count,   same,
          2 * kScalarCost, from(queries, own), from(references, lengths)};
}

#define VIEWFOLD_INSTANTIATE(T)                                            \
  template Metric feature_metric<T>(const Rows<T>&, const Rows<T>&, bool); \
  template Metric kernel_metric<T>(const Context&, const Rows<T>&, const Rows<T>&, bool);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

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

// A merge without branches, since which row holds the next column cannot be predicted.
template <typename T>
double sparse_distance(const Rows<T>& a, Index i, const Rows<T>& b, Index j) {
  Index p = a.row_starts[a.source(i)], q = b.row_starts[b.source(j)];
  const Index p_end = a.row_starts[a.source(i) + 1], q_end = b.row_starts[b.source(j) + 1];
  double sum = 0;
  while (p < p_end && q < q_end) {
    const Index left = a.columns[p] <= b.columns[q], right = b.columns[q] <= a.columns[p];
    sum += Eigen::numext::abs2<double>(a.values[p] * left - b.values[q] * right);
    p += left;
    q += right;
  }
  for (; p < p_end; ++p) sum += Eigen::numext::abs2<double>(a.values[p]);
  for (; q < q_end; ++q) sum += Eigen::numext::abs2<double>(b.values[q]);
  return sum;
}

template <typename T>
std::function<double(Index, Index)> distances(const Rows<T>& a, const Rows<T>& b) {
  if (a.sparse()) return [&a, &b](Index i, Index j) { return sparse_distance(a, i, b, j); };
  return [&a, &b](Index i, Index j) {
    return dense_distance(a.dense_row(i), b.dense_row(j), a.width());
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

}  // namespace viewfold

#include "rows/statistics.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace viewfold {
namespace {

// Keeps the key of a row of zeros from being zero. Saved models hold keys, so it cannot change.
constexpr std::uint64_t kHashOffset = 0x9e3779b97f4a7c15;

// The finaliser of SplitMix64: each input bit flips about half of the output bits.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// An entry's share of its row's hash. A zero of either sign adds nothing, stored or not.
std::uint64_t hash_term(double value, std::uint64_t odd_salt) {
  value += 0.0;
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return (bits ^ (bits >> 32)) * odd_salt;
}

template <typename T>
auto as_doubles(const T* values, Index size) {
  return Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>(values, size).template cast<double>();
}

// Sums of root_weight · z and z², for z = gain · x − root_weight · shift.
struct Deviations {
  Vector<double> sum, squares;
};

template <typename T>
Deviations dense_deviations(const Context& context, const Rows<T>& rows,
                            const Vector<double>& shift) {
  Deviations total{Vector<double>::Zero(rows.width()), Vector<double>::Zero(rows.width())};
  const Index block = std::clamp<Index>(ceil_div(rows.width(), 4 * 16) * 16, 64, 1024);
  const double work = kStreamCost * rows.entries();
  parallel_blocks(context, rows.width(), block, work, [&](Index first, Index size) {
    const Index first_view =
        std::upper_bound(rows.views.begin(), rows.views.end(), first) - rows.views.begin() - 1;
    // Private sums: neighbouring blocks would share a cache line on every row.
    Vector<double> sums = Vector<double>::Zero(size), squares = Vector<double>::Zero(size);
    double* __restrict sum = sums.data();
    double* __restrict square = squares.data();
    const double* centre = shift.data() + first;
    for (Index i = 0; i < rows.count; ++i) {
      if (i % 4096 == 0) context.check_interrupt();
      const T* x = rows.dense_row(i) + first;
      rows.prefetch(i + 1, first, first + size);
      for (Index k = first_view, start = 0; start < size; start = rows.views[++k] - first) {
        const double gain = rows.gain_at(i, k), root_weight = rows.root_weight_at(i, k);
        const Index stop = gain == 0 ? start : std::min(size, rows.views[k + 1] - first);
        for (Index j = start; j < stop; ++j) {
          const double z = gain * x[j] - root_weight * centre[j];
          sum[j] += root_weight * z;
          square[j] += z * z;
        }
      }
    }
    total.sum.segment(first, size) = sums;
    total.squares.segment(first, size) = squares;
  });
  return total;
}

template <typename T>
Deviations sparse_deviations(const Context& context, const Rows<T>& rows,
                             const Vector<double>& shift, const Vector<double>& weight) {
  Deviations total{Vector<double>::Zero(rows.width()), Vector<double>::Zero(rows.width())};
  Vector<double> stored = Vector<double>::Zero(rows.width());
  for (Index i = 0; i < rows.count; ++i) {
    if (i % 1024 == 0) context.check_interrupt();
    rows.for_each_stored(i, [&](Index k, Index j, double x) {
      const double root_weight = rows.root_weight_at(i, k), z = x - root_weight * shift[j];
      total.sum[j] += root_weight * z;
      total.squares[j] += z * z;
      stored[j] += root_weight * root_weight;
    });
  }
  // The weight of each column's implicit zeros. `weight` and `stored` add the same terms in the
  // same order, so it is exactly zero for a column that has none.
  const Eigen::ArrayXd zeros = weight - stored;
  total.sum.array() -= zeros * shift.array();
  total.squares.array() += zeros * shift.array().square();
  return total;
}

}  // namespace

template <typename T>
void scan_rows(const Context& context, const Rows<T>& rows, Out<double> lengths,
               std::uint64_t* keys) {
  std::vector<std::uint64_t> salts(keys ? rows.width() : 0);
  for (std::size_t j = 0; j < salts.size(); ++j) salts[j] = scramble(j + 1) | 1;
  const double entries = rows.entries();
  const Index block = 1 + static_cast<Index>(3e4 * rows.count / (entries + rows.count + 1));
  parallel_blocks(context, rows.count, block, kStreamCost * entries, [&](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) {
      std::uint64_t hash = 0;
      if (rows.sparse()) {
        lengths.row(i).setZero();
        rows.for_each_stored(i, [&](Index k, Index j, double x) {
          lengths(i, k) += x * x;
          if (keys) hash += hash_term(x, salts[j]);
        });
      } else {
        const T* x = rows.dense_row(i);
        for (Index k = 0; k < rows.view_count(); ++k) {
          lengths(i, k) =
              as_doubles(x + rows.views[k], rows.views[k + 1] - rows.views[k]).square().sum();
        }
        for (std::size_t j = 0; j < salts.size(); ++j) hash += hash_term(x[j], salts[j]);
      }
      if (keys) keys[i] = scramble(hash + kHashOffset);
    }
  });
}

// Deviations are measured from the heaviest row, so that an offset does not cancel digits.
template <typename T>
ColumnMoments column_moments(const Context& context, const Rows<T>& rows) {
  Vector<double> weight(rows.width()), shift = Vector<double>::Zero(rows.width());
  const Rows<T> raw = rows.unscaled();
  for (Index k = 0; k < rows.view_count(); ++k) {
    const Index first = rows.views[k], size = rows.views[k + 1] - first;
    double total = 0;
    Index heaviest = 0;
    for (Index i = 0; i < rows.count; ++i) {
      total += rows.root_weight_at(i, k) * rows.root_weight_at(i, k);
      if (rows.root_weight_at(i, k) > rows.root_weight_at(heaviest, k)) heaviest = i;
    }
    weight.segment(first, size).setConstant(total);
    if (total == 0 || rows.gain_at(heaviest, k) == 0) continue;
    Matrix<T> row(1, size);
    load_tile<T>(raw, heaviest, first, row);
    shift.segment(first, size) =
        rows.gain_at(heaviest, k) / rows.root_weight_at(heaviest, k) * as_doubles(row.data(), size);
  }
  const Deviations found = rows.sparse() ? sparse_deviations(context, rows, shift, weight)
                                         : dense_deviations(context, rows, shift);
  const Eigen::ArrayXd share = (weight.array() > 0).select(weight.array().inverse(), 0);
  const Eigen::ArrayXd offset = found.sum.array() * share;
  return {shift.array() + offset, (found.squares.array() * share - offset.square()).max(0)};
}

template <typename T>
Vector<double> constant_values(const Context& context, const Rows<T>& rows) {
  Vector<double> constants(rows.width());
  const Rows<T> raw = rows.unscaled();
  for (Index k = 0; k < rows.view_count(); ++k) {
    const Index first = rows.views[k], size = rows.views[k + 1] - first;
    auto constant = constants.segment(first, size).array();
    constant = std::numeric_limits<double>::quiet_NaN();
    // Columns outside [from, to) are known to vary. For most data that is soon all of them.
    Matrix<T> row(1, size);
    Index from = 0, to = size;
    for (Index i = 0; i < rows.count && from < to; ++i) {
      if (i % 1024 == 0) context.check_interrupt();
      if (rows.gain_at(i, k) == 0) continue;
      load_tile<T>(raw, i, first + from, row.leftCols(to - from));
      const auto values = as_doubles(row.data(), to - from);
      auto span = constant.segment(from, to - from);
      span = (span.isNaN() || span == values).select(values, 0);
      while (from < to && constant[from] == 0) ++from;
      while (from < to && constant[to - 1] == 0) --to;
    }
  }
  return constants;
}

#define VIEWFOLD_INSTANTIATE(T)                                                            \
  template void scan_rows<T>(const Context&, const Rows<T>&, Out<double>, std::uint64_t*); \
  template ColumnMoments column_moments<T>(const Context&, const Rows<T>&);                \
  template Vector<double> constant_values<T>(const Context&, const Rows<T>&);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

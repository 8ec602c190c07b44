#include "rows/cells.h"

#include <cmath>
#include <limits>

namespace viewfold {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Fewer cells than this, zeros aside, do not show what is usual.
constexpr Index kFewestCells = 20;
// In ranges of the sound cells. Normal, lognormal and count data next to never leave such a gap.
constexpr double kGrossGap = 10;

Index most_gross(Index cells) { return 2 + cells / 50; }

// Rows of column totals. The sums are of x − shift, so that an offset cancels no digits.
enum Total { kCount, kSum, kSquares, kLow, kHigh, kTotals };

Matrix<double> no_cells(Index width) {
  Matrix<double> totals = Matrix<double>::Zero(kTotals, width);
  totals.row(kLow).setConstant(kInfinity);
  totals.row(kHigh).setConstant(-kInfinity);
  return totals;
}

// Adds `Height` rows, which are `stride` apart. It vectorises only if it need not skip NaN.
template <int Height, bool SkipsNan, typename T>
void add_cells(const T* __restrict x, Index stride, const double* __restrict shift, Index size,
               double* __restrict totals) {
  double* __restrict count = totals + kCount * size, * __restrict sum = totals + kSum * size, * __restrict squares = totals + kSquares * size, * __restrict low = totals + kLow * size, * __restrict high = totals + kHigh * size;
  for (Index j = 0; j < size; ++j) {
    double own_sum = 0, own_squares = 0, least = low[j], most = high[j];
    for (int i = 0; i < Height; ++i) {
      const double value = x[i * stride + j], z = value - shift[j];
      if (SkipsNan && std::isnan(value)) {
        --count[j];
        continue;
      }
      own_sum += z;
      own_squares += z * z;
      least = value < least ? value : least;
      most = value > most ? value : most;
    }
    sum[j] += own_sum;
    squares[j] += own_squares;
    low[j] = least;
    high[j] = most;
  }
}

template <bool SkipsNan, typename T>
Matrix<double> block_totals(const Rows<T>& rows, const double* shift, Index first, Index size) {
  Matrix<double> totals = no_cells(size);
  totals.row(kCount).setConstant(rows.count);
  Index i = 0;
  for (; !rows.index && i + 4 <= rows.count; i += 4)
    add_cells<4, SkipsNan>(rows.dense_row(i) + first, rows.width(), shift + first, size,
                           totals.data());
  for (; i < rows.count; ++i)
    add_cells<1, SkipsNan>(rows.dense_row(i) + first, 0, shift + first, size, totals.data());
  return totals;
}

template <typename T>
Matrix<double> dense_totals(const Context& context, const Rows<T>& rows,
                            const Vector<double>& shift) {
  constexpr Index kWidth = 640, kLeastHeight = 2048;
  const Index d = rows.width(), blocks = ceil_div(d, kWidth);
  const Index height = std::max(kLeastHeight, ceil_div(rows.count, 16));
  const Index chunks = std::max<Index>(ceil_div(rows.count, height), 1);
  Matrix<double> parts(chunks * kTotals, d);
  parallel_for(context, chunks * blocks, kStreamCost * rows.entries(), [&](Index task) {
    const Index chunk = task / blocks, first = task % blocks * kWidth;
    const Index size = std::min(kWidth, d - first);
    const Rows<T> part = rows.part(chunk * height, std::min(height, rows.count - chunk * height));
    Matrix<double> own = block_totals<false>(part, shift.data(), first, size);
    if (own.row(kSum).hasNaN()) own = block_totals<true>(part, shift.data(), first, size);
    parts.block(chunk * kTotals, first, kTotals, size) = own;
  });
  for (Index at = kTotals; at < parts.rows(); at += kTotals) {
    parts.topRows(kLow) += parts.middleRows(at, kLow);
    parts.row(kLow) = parts.row(kLow).cwiseMin(parts.row(at + kLow));
    parts.row(kHigh) = parts.row(kHigh).cwiseMax(parts.row(at + kHigh));
  }
  parts.conservativeResize(kTotals, d);
  return parts;
}

// Also counts each column's cells that are neither zero nor NaN.
template <typename T>
Matrix<double> sparse_totals(const Context& context, const Rows<T>& rows, Vector<double>& filled) {
  Matrix<double> by_column = no_cells(rows.width()).transpose();
  Vector<double> having = Vector<double>::Zero(rows.view_count());
  filled.setZero(rows.width());
  for (Index i = 0; i < rows.count; ++i) {
    if (i % 1024 == 0) context.check_interrupt();
    for (Index k = 0; k < rows.view_count(); ++k) having[k] += rows.gain_at(i, k) != 0;
    rows.for_each_stored(i, [&](Index, Index j, double x) {
      if (std::isnan(x)) --by_column(j, kCount);
      if (std::isnan(x) || x == 0) return;
      ++filled[j];
      by_column(j, kSum) += x;
      by_column(j, kSquares) += x * x;
      by_column(j, kLow) = std::min(by_column(j, kLow), x);
      by_column(j, kHigh) = std::max(by_column(j, kHigh), x);
    });
  }
  for (Index k = 0; k < rows.view_count(); ++k) {
    for (Index j = rows.views[k]; j < rows.views[k + 1]; ++j) {
      if ((by_column(j, kCount) += having[k]) == filled[j]) continue;
      by_column(j, kLow) = std::min(by_column(j, kLow), 0.0);
      by_column(j, kHigh) = std::max(by_column(j, kHigh), 0.0);
    }
  }
  return by_column.transpose();
}

// Narrows [low, high] to the sound cells. `cells` has those of the `count` that are not zero.
void drop_gross(std::vector<double>& cells, Index count, double& low, double& high) {
  const Index filled = cells.size(), most = most_gross(filled);
  if (filled < kFewestCells) return;
  cells.resize(std::min(count, filled + most + 1), 0.0);
  std::partial_sort(cells.begin(), cells.begin() + most + 1, cells.end());
  std::partial_sort(cells.rbegin(), cells.rbegin() + most + 1, cells.rend() - most - 1,
                    std::greater<>());
  // The range grows from the middle, for as long as the next cell is near it.
  const Index last = cells.size() - 1;
  Index first_sound = most, last_sound = last - most;
  while (true) {
    const double gap = kGrossGap * count / filled * (cells[last_sound] - cells[first_sound]);
    if (gap == 0) return;
    if (first_sound > 0 && cells[first_sound] - cells[first_sound - 1] <= gap) {
      --first_sound;
    } else if (last_sound < last && cells[last_sound + 1] - cells[last_sound] <= gap) {
      ++last_sound;
    } else {
      break;
    }
  }
  if (first_sound + last - last_sound > most) return;
  low = cells[first_sound];
  high = cells[last_sound];
}

}  // namespace

template <typename T>
CellSurvey survey_cells(const Context& context, const Rows<T>& rows, bool finds_gross) {
  const Index d = rows.width();
  Vector<double> shift = Vector<double>::Zero(d), filled;
  for (Index j = 0; j < d && !rows.sparse() && rows.count > 0; ++j) {
    if (std::isfinite(rows.dense_row(0)[j])) shift[j] = rows.dense_row(0)[j];
  }
  const Matrix<double> totals =
      rows.sparse() ? sparse_totals(context, rows, filled) : dense_totals(context, rows, shift);
  CellSurvey found{totals.row(kCount), shift, totals.row(kLow), totals.row(kHigh), {}, {}};
  found.sound_low = found.low;
  found.sound_high = found.high;

  // k gross cells among n put one of them nearly √((n − k)/k) standard deviations from the mean.
  constexpr double kNearly = 0.7;
  std::vector<Index> suspects;
  for (Index j = 0; j < d; ++j) {
    const double n = found.count[j], offset = totals(kSum, j) / std::max(n, 1.0);
    found.mean[j] += offset;
    if (!finds_gross || (rows.sparse() ? filled[j] : n) < kFewestCells) continue;
    const double scatter = totals(kSquares, j) - n * offset * offset, k = most_gross(n);
    const double reach = std::max(found.high[j] - found.mean[j], found.mean[j] - found.low[j]);
    if (reach * reach * n * k > kNearly * (n - k) * scatter) suspects.push_back(j);
  }

  const Index count = suspects.size(), group = rows.sparse() ? std::max<Index>(count, 1) : 16;
  parallel_blocks(
      context, count, group, kScalarCost * count * rows.count, [&](Index first, Index size) {
        std::vector<std::vector<double>> cells(size);
        const auto keep = [&](Index slot, double x) {
          if (x != 0 && !std::isnan(x)) cells[slot].push_back(x);
        };
        std::vector<Index> slots(rows.sparse() ? d : 0, -1);
        for (Index slot = 0; slot < size; ++slot) {
          rows.sparse() ? void(slots[suspects[slot]] = slot) : cells[slot].reserve(rows.count);
        }
        for (Index i = 0; i < rows.count; ++i) {
          if (rows.sparse()) {
            rows.for_each_stored(i, [&](Index, Index j, double x) {
              if (slots[j] >= 0) keep(slots[j], x);
            });
          } else {
            for (Index slot = 0; slot < size; ++slot)
              keep(slot, rows.dense_row(i)[suspects[first + slot]]);
          }
        }
        for (Index slot = 0; slot < size; ++slot) {
          const Index j = suspects[first + slot];
          drop_gross(cells[slot], found.count[j], found.sound_low[j], found.sound_high[j]);
        }
      });
  return found;
}

template CellSurvey survey_cells<float>(const Context&, const Rows<float>&, bool);
template CellSurvey survey_cells<double>(const Context&, const Rows<double>&, bool);

}  // namespace viewfold

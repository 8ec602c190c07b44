#include "rows/rows.h"

#include "linalg/products.h"

namespace viewfold {
namespace {

// Columns [first, end) of view k. The sum is in double, so that a large offset costs no digits.
template <typename T, typename S>
void load_dense(const Rows<S>& rows, Index i, Index k, Index first, Index end, T* __restrict out) {
  const S* x = rows.dense_row(i) + first;
  const double gain = rows.gain_at(i, k), root_weight = rows.root_weight_at(i, k);
  const double* centre = rows.centre ? rows.centre + first : nullptr;
  const double* scale = rows.scale ? rows.scale + first : nullptr;
  const Index size = end - first;
  if (gain == 0) {
    for (Index j = 0; j < size; ++j) {
      out[j] = static_cast<T>(-root_weight * rows.centre_at(first + j) * rows.scale_at(first + j));
    }
  } else if (centre && scale) {
    for (Index j = 0; j < size; ++j)
      out[j] = static_cast<T>((gain * x[j] - root_weight * centre[j]) * scale[j]);
  } else if (centre) {
    for (Index j = 0; j < size; ++j) out[j] = static_cast<T>(gain * x[j] - root_weight * centre[j]);
  } else if (scale) {
    for (Index j = 0; j < size; ++j) out[j] = static_cast<T>(gain * x[j] * scale[j]);
  } else if (gain != 1) {
    for (Index j = 0; j < size; ++j) out[j] = static_cast<T>(gain * x[j]);
  } else {
    std::copy_n(x, size, out);
  }
}

template <typename T, typename S>
void load_sparse(const Rows<S>& rows, Index i, Index k, Index first, Index end, T* out) {
  const double gain = rows.gain_at(i, k), root_weight = rows.root_weight_at(i, k);
  const auto entry = [&](Index j, double x) {
    return static_cast<T>((x - root_weight * rows.centre_at(j)) * rows.scale_at(j));
  };
  for (Index j = first; j < end; ++j) out[j - first] = entry(j, 0);
  const auto* stop = rows.columns + rows.row_starts[rows.source(i) + 1];
  const auto* at = std::lower_bound(rows.columns + rows.row_starts[rows.source(i)], stop, first);
  for (; gain != 0 && at < stop && *at < end; ++at) {
    out[*at - first] = entry(*at, gain * rows.values[at - rows.columns]);
  }
}

// A block of Z: the user's own memory if nothing is scaled, else loaded into `spare`.
template <typename T>
ConstMapped<T> tile_of(const Rows<T>& rows, Index row, Index col, Index height, Index width,
                       Workspace<T>& spare) {
  if (rows.plain()) return {rows.dense_row(row) + col, height, width, {rows.width()}};
  load_tile<T>(rows, row, col, spare.topLeftCorner(height, width));
  return {spare.data(), height, width, {spare.outerStride()}};
}

template <typename T>
void project_sparse(const Context& context, const Rows<T>& rows, In<T> coefficients, Out<T> out,
                    bool by_view) {
  const Index c = coefficients.cols(), step = by_view ? c : 0;
  Matrix<double> offsets = Matrix<double>::Zero(rows.view_count(), c);
  for (Index k = 0; rows.centre && k < rows.view_count(); ++k) {
    for (Index j = rows.views[k]; j < rows.views[k + 1]; ++j) {
      offsets.row(k) +=
          rows.centre[j] * rows.scale_at(j) * coefficients.row(j).template cast<double>();
    }
  }
  const double work = rows.entries() * (kScalarCost + kStreamCost * c);
  parallel_blocks(context, rows.count, 64, work, [&](Index first, Index size) {
    Eigen::RowVectorXd sum(out.cols());
    for (Index i = first; i < first + size; ++i) {
      sum.setZero();
      for (Index k = 0; k < rows.view_count(); ++k)
        sum.segment(k * step, c) -= rows.root_weight_at(i, k) * offsets.row(k);
      rows.for_each_stored(i, [&](Index k, Index j, double x) {
        sum.segment(k * step, c) +=
            x * rows.scale_at(j) * coefficients.row(j).template cast<double>();
      });
      out.row(i) = sum.cast<T>();
    }
  });
}

template <typename T>
void back_project_sparse(const Context& context, const Rows<T>& rows, In<T> dual, Out<T> out) {
  const double work = rows.entries() * (kScalarCost + kStreamCost * out.cols());
  parallel_blocks(context, out.cols(), 32, work, [&](Index first, Index size) {
    Matrix<double> sums = Matrix<double>::Zero(rows.width(), size);
    Matrix<double> weighted = Matrix<double>::Zero(rows.view_count(), size);
    Eigen::RowVectorXd row(size);
    for (Index i = 0; i < rows.count; ++i) {
      if (i % 1024 == 0) context.check_interrupt();
      row = dual.row(i).segment(first, size).template cast<double>();
      for (Index k = 0; k < rows.view_count(); ++k)
        weighted.row(k) += rows.root_weight_at(i, k) * row;
      rows.for_each_stored(i, [&](Index, Index j, double x) { sums.row(j) += x * row; });
    }
    for (Index k = 0; k < rows.view_count(); ++k) {
      for (Index j = rows.views[k]; j < rows.views[k + 1]; ++j) {
        out.row(j).segment(first, size) =
            ((sums.row(j) - rows.centre_at(j) * weighted.row(k)) * rows.scale_at(j))
                .template cast<T>();
      }
    }
  });
}

}  // namespace

template <typename T, typename S>
void load_tile(const Rows<S>& rows, Index row, Index col, Out<T> tile) {
  constexpr Index kRowsAhead = 4;
  const Index end = col + tile.cols();
  const Index first_view =
      std::upper_bound(rows.views.begin(), rows.views.end(), col) - rows.views.begin() - 1;
  for (Index i = row; i < row + tile.rows(); ++i) {
    if (tile.cols() <= 512) rows.prefetch(i + kRowsAhead, col, end);
    for (Index k = first_view, first = col; first < end; first = rows.views[++k]) {
      const Index stop = std::min(end, rows.views[k + 1]);
      T* out = tile.row(i - row).data() + (first - col);
      rows.sparse() ? load_sparse(rows, i, k, first, stop, out)
                    : load_dense(rows, i, k, first, stop, out);
    }
  }
}

template <typename T>
void densify(const Context& context, const Rows<T>& rows, Out<T> out) {
  const Index block = ceil_div(1 << 16, rows.width());
  parallel_blocks(
      context, rows.count, block, kStreamCost * out.size(),
      [&](Index first, Index size) { load_tile<T>(rows, first, 0, out.middleRows(first, size)); });
}

template <typename T>
void project(const Context& context, const Rows<T>& rows, In<T> coefficients, Out<T> out,
             bool by_view) {
  if (rows.sparse()) return project_sparse<T>(context, rows, coefficients, out, by_view);
  if (rows.scale && !rows.centre) {
    // With the scale in the coefficients, the rows may be read without a copy.
    Rows<T> source = rows;
    source.scale = nullptr;
    const auto scale = Vector<double>::Map(rows.scale, rows.width()).template cast<T>();
    return project<T>(context, source, Matrix<T>(scale.asDiagonal() * coefficients), out, by_view);
  }
  constexpr Index kHeight = 48, kDepth = 512;
  const Index c = coefficients.cols();
  const Bounds parts = by_view ? rows.views : Bounds{0, rows.width()};
  const double work = rows.entries() * (kStreamCost + c);
  parallel_blocks(context, rows.count, kHeight, work, [&](Index first, Index size) {
    Workspace<T> spare(size, std::min(kDepth, rows.width()));
    for (Index k = 0; k < count_parts(parts); ++k) {
      for (Index col = parts[k]; col < parts[k + 1]; col += kDepth) {
        const Index depth = std::min(kDepth, parts[k + 1] - col);
        multiply<T>(context, tile_of(rows, first, col, size, depth, spare),
                    coefficients.middleRows(col, depth), out.block(first, k * c, size, c),
                    col > parts[k] ? Update::kAdd : Update::kSet);
      }
    }
  });
}

template <typename T>
void back_project(const Context& context, const Rows<T>& rows, In<T> dual, Out<T> out) {
  if (rows.sparse()) return back_project_sparse<T>(context, rows, dual, out);
  // The product is transposed, so that SIMD runs along the features even if `dual` has few columns.
  // Without a centre the scale can be applied last, which lets the rows be read without a copy.
  constexpr Index kDepth = 32;
  Rows<T> source = rows;
  if (!rows.centre) source.scale = nullptr;
  const Index block = std::clamp<Index>(ceil_div(rows.width(), 4 * 48) * 48, 48, 480);
  const double work = rows.entries() * (kStreamCost + out.cols());
  parallel_blocks(context, rows.width(), block, work, [&](Index first, Index size) {
    Workspace<T> spare(kDepth, size), sums(out.cols(), size);
    sums.setZero();
    for (Index row = 0; row < rows.count; row += kDepth) {
      const Index depth = std::min(kDepth, rows.count - row);
      context.check_interrupt();
      multiply_transposed<T>(context, dual.middleRows(row, depth),
                             tile_of(source, row, first, depth, size, spare), sums, Update::kAdd);
    }
    if (rows.scale && !source.scale) {
      sums.array().rowwise() *=
          Eigen::Map<const Eigen::RowVectorXd>(rows.scale + first, size).array().cast<T>();
    }
    transpose<T>(sums, out.middleRows(first, size));
  });
}

#define VIEWFOLD_INSTANTIATE(T)                                                  \
  template void load_tile<T>(const Rows<float>&, Index, Index, Out<T>);          \
  template void load_tile<T>(const Rows<double>&, Index, Index, Out<T>);         \
  template void densify<T>(const Context&, const Rows<T>&, Out<T>);              \
  template void project<T>(const Context&, const Rows<T>&, In<T>, Out<T>, bool); \
  template void back_project<T>(const Context&, const Rows<T>&, In<T>, Out<T>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

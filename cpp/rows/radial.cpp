// Each task takes a few rows, as the columns of a panel. The basis is then read where it lies, and
// SIMD runs along the rows, however few columns or coefficients there are.
#include "rows/radial.h"

#include <cmath>
#include <limits>
#include <map>

#include "linalg/products.h"

namespace viewfold {
namespace {

constexpr Index kRadialLanes = 16, kRadialRows = 3 * kRadialLanes;

template <typename T>
using RadialLanes = Eigen::Array<T, kRadialLanes, 1>;
template <typename T>
using Profile = void (*)(Out<T>);

// The bound keeps denormals, which slow every later product, out of the result.
template <typename T>
RadialLanes<T> gaussian(const RadialLanes<T>& distances) {
  const T most = std::numeric_limits<T>::min_exponent * T(-0.23);
  return (-distances.min(most)).exp();
}

template <typename T, RadialLanes<T> (*function)(const RadialLanes<T>&)>
void apply_profile(Out<T> tile) {
  for (Index j = 0; j < tile.rows(); ++j) {
    for (Index at = 0; at < tile.cols(); at += kRadialLanes) {
      Eigen::Map<RadialLanes<T>> lanes(&tile(j, at));
      lanes = function(lanes);
    }
  }
}

template <typename T>
Profile<T> profile_named(const std::string& name) {
  static const std::map<std::string, Profile<T>> profiles{
      {"distance", [](Out<T>) {}},
      {"rbf", apply_profile<T, gaussian<T>>},
  };
  return profiles.at(name);
}

// Some rows, as columns that are padded with zeros to whole lanes.
template <typename T>
struct RowPanel {
  Matrix<T> columns;
  std::vector<std::int32_t> slots;  // for a sparse basis: each feature's row here, or -1

  template <typename S>
  RowPanel(const Rows<S>& rows, bool sparse) {
    const Index padded = ceil_div(rows.count, kRadialLanes) * kRadialLanes;
    sparse ? gather(rows, padded) : load(rows, padded);
  }

  template <typename S>
  void load(const Rows<S>& rows, Index padded) {
    Matrix<T> tile(rows.count, rows.width());
    load_tile<T>(rows, 0, 0, tile);
    columns.setZero(rows.width(), padded);
    transpose<T>(tile, columns.leftCols(rows.count));
  }

  template <typename S>
  void gather(const Rows<S>& rows, Index padded) {
    std::int32_t used = 0;
    slots.assign(rows.width(), -1);
    for (Index i = 0; i < rows.count; ++i)
      rows.for_each_stored(i, [&](Index, Index j, double) {
        if (slots[j] < 0) slots[j] = used++;
      });
    columns.setZero(used, padded);
    for (Index i = 0; i < rows.count; ++i) {
      rows.for_each_stored(
          i, [&](Index, Index j, double x) { columns(slots[j], i) = T(x * rows.scale_at(j)); });
    }
  }

  // tile = basis · columns
  void multiply_by(const Context& context, const Rows<T>& basis, Out<T> tile) const {
    if (!basis.sparse()) {
      const ConstMapped<T> values(basis.values, basis.count, basis.width(), {basis.width()});
      return multiply<T>(context, values, columns, tile);
    }
    for (Index j = 0; j < basis.count; ++j) {
      auto sums = tile.row(j).setZero();
      for (Index at = basis.row_starts[j]; at < basis.row_starts[j + 1]; ++at) {
        const Index slot = slots[basis.columns[at]];
        if (slot >= 0) sums += basis.values[at] * columns.row(slot);
      }
    }
  }
};

template <typename T>
Vector<T> basis_squares(const Rows<T>& basis) {
  Vector<T> squares(basis.count);
  for (Index j = 0; j < basis.count; ++j) {
    const Index first = basis.sparse() ? basis.row_starts[j] : j * basis.width();
    const Index end = basis.sparse() ? basis.row_starts[j + 1] : first + basis.width();
    squares[j] = Vector<T>::Map(basis.values + first, end - first).squaredNorm();
  }
  return squares;
}

// Turns inner products into gamma · ‖x − b‖². A row too long for T is as far away as T can say.
template <typename T>
void to_distances(const RowPanel<T>& panel, const T* basis_squares, T gamma, Out<T> tile) {
  constexpr T kFar = std::numeric_limits<T>::max();
  for (Index at = 0; at < tile.cols(); at += kRadialLanes) {
    RadialLanes<T> squares = RadialLanes<T>::Zero();
    for (Index k = 0; k < panel.columns.rows(); ++k)
      squares += RadialLanes<T>::Map(&panel.columns(k, at)).square();
    for (Index j = 0; j < tile.rows(); ++j) {
      Eigen::Map<RadialLanes<T>> lanes(&tile(j, at));
      const RadialLanes<T> distances = gamma * (squares + basis_squares[j] - 2 * lanes);
      lanes = (distances < kFar).select(distances.max(T(0)), kFar);
    }
  }
}

// Calls use(first, size, tile) with tile[j, i] = k(rows[first + i], basis[j]). With `upper`, the
// rows are the basis, and the tile starts at its row `first`. Using an entry takes `use_work`.
template <typename T, typename S>
void for_each_tile(const Context& context, const RadialKernel<T>& kernel, const Rows<S>& rows,
                   bool upper, double use_work,
                   const std::function<void(Index, Index, In<T>)>& use) {
  const Rows<T>& basis = kernel.basis;
  const Profile<T> profile = profile_named<T>(kernel.profile);
  const Vector<T> squares = basis_squares(basis);
  const double work = rows.count * (basis.entries() + (kScalarCost + use_work) * basis.count);
  parallel_blocks(context, rows.count, kRadialRows, work, [&](Index first, Index size) {
    const Index skipped = upper ? first : 0;
    const RowPanel<T> panel(rows.part(first, size), basis.sparse());
    Workspace<T> tile(basis.count - skipped, panel.columns.cols());
    panel.multiply_by(context, basis.part(skipped, tile.rows()), tile);
    to_distances<T>(panel, squares.data() + skipped, T(kernel.gamma), tile);
    profile(tile);
    use(first, size, tile);
  });
}

}  // namespace

template <typename T>
void RadialKernel<T>::gram(const Context& context, Out<T> out) const {
  with_team(context, basis.count * (basis.entries() + kScalarCost * basis.count), [&] {
    for_each_tile<T>(context, *this, basis, true, 0, [&](Index first, Index size, In<T> tile) {
      transpose<T>(tile.leftCols(size), out.block(first, first, size, tile.rows()));
    });
    mirror_upper<T>(context, out);
  });
}

template <typename T>
template <typename S>
void RadialKernel<T>::matrix(const Context& context, const Rows<S>& rows, Out<T> out) const {
  for_each_tile<T>(context, *this, rows, false, 0, [&](Index first, Index size, In<T> tile) {
    transpose<T>(tile.leftCols(size), out.middleRows(first, size));
  });
}

template <typename T>
template <typename S>
void RadialKernel<T>::product(const Context& context, const Rows<S>& rows, In<T> mixtures,
                              const Vector<T>& offset, Out<T> out) const {
  const Index count = mixtures.rows();
  std::vector<Index> depths;  // of each block of mixtures, without the zeros that they all end in
  for (Index at = 0; at < count; at += kRadialRows) {
    Index& depth = depths.emplace_back(1);
    for (Index k = std::min(at + kRadialRows, count) - 1; k >= at; --k) {
      Index end = basis.count;
      while (end > depth && mixtures(k, end - 1) == 0) --end;
      depth = end;
    }
  }
  for_each_tile<T>(context, *this, rows, false, count, [&](Index first, Index size, In<T> tile) {
    Workspace<T> sums(std::min(kRadialRows, count), tile.cols());
    for (Index at = 0; at < count; at += kRadialRows) {
      const Index height = std::min(kRadialRows, count - at), depth = depths[at / kRadialRows];
      multiply<T>(context, mixtures.block(at, 0, height, depth), tile.topRows(depth),
                  sums.topRows(height));
      for (Index k = 0; k < height; ++k) sums.row(k).array() -= offset[at + k];
      transpose<T>(sums.topLeftCorner(height, size), out.block(first, at, size, height));
    }
  });
}

#define VIEWFOLD_INSTANTIATE(T, S)                                                                \
  template void RadialKernel<T>::matrix(const Context&, const Rows<S>&, Out<T>) const;            \
  template void RadialKernel<T>::product(const Context&, const Rows<S>&, In<T>, const Vector<T>&, \
                                         Out<T>) const;
VIEWFOLD_INSTANTIATE(float, float)
VIEWFOLD_INSTANTIATE(float, double)
VIEWFOLD_INSTANTIATE(double, float)
VIEWFOLD_INSTANTIATE(double, double)
#undef VIEWFOLD_INSTANTIATE
template struct RadialKernel<float>;
template struct RadialKernel<double>;

}  // namespace viewfold

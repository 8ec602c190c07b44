#include "graph/panels.h"

#include <cmath>
#include <limits>

#include "linalg/products.h"

namespace viewfold {
namespace {

// A list costs the square of its column's density, at about 150 times the price of a dense product
// in float. So a column is dense if one row in this many has an entry.
constexpr Index kPanelDenseOneIn = 12;

template <typename T>
auto dense_row(const Rows<T>& rows, Index i) {
  return Vector<T>::Map(rows.dense_row(i), rows.width()).template cast<double>();
}

}  // namespace

// Any centre and scale give the same neighbours, so a subsample of dense rows is enough.
template <typename T>
Layout choose_layout(const Rows<T>& rows) {
  Layout layout;
  double spread = 0;
  if (rows.sparse()) {
    std::vector<Index> uses(rows.width(), 0);
    std::vector<double> sums(rows.width(), 0), centre;
    for (Index i = 0; i < rows.count; ++i) {
      rows.for_each_stored(i, [&](Index, Index j, double x) {
        ++uses[j];
        sums[j] += x;
        spread += x * x / rows.count;
      });
    }
    layout.slots.assign(rows.width(), -1);
    for (Index j = 0; j < rows.width(); ++j) {
      if (uses[j] * kPanelDenseOneIn < rows.count) continue;
      layout.slots[j] = centre.size();
      centre.push_back(sums[j] / rows.count);
    }
    layout.centre = Vector<double>::Map(centre.data(), centre.size());
  } else {
    const Index step = ceil_div(rows.count, 64), taken = ceil_div(rows.count, step);
    layout.centre.setZero(rows.width());
    for (Index i = 0; i < rows.count; i += step) layout.centre += dense_row(rows, i);
    layout.centre /= taken;
    for (Index i = 0; i < rows.count; i += step) {
      spread += (dense_row(rows, i) - layout.centre).squaredNorm() / taken;
    }
  }
  if (spread > 0) layout.scale = 1 / std::sqrt(spread);
  return layout;
}

template <typename T>
Panel::Panel(const Rows<T>& rows, std::vector<Index> samples, const Layout& layout,
             Mapped<float> storage)
    : samples_(std::move(samples)), dense_(storage), lengths_(samples_.size()) {
  Index listed = 0;
  if (rows.sparse()) {
    listed = fill_sparse(rows, layout);
  } else {
    fill_dense(rows, layout);
  }
  for (Index i = 0; rows.unknown && i < size(); ++i) {
    lengths_[i] += static_cast<float>(rows.unknown[sample(i)] * layout.scale * layout.scale);
  }
  // A sum of m terms is off by at most m·ε/2 of the sum of their sizes, and 2|a|·|b| ≤ ‖a‖² + ‖b‖².
  // `multiply` adds up partial sums of 256 terms. The constants cover conversions and underflow.
  const Index depth = dense_.rows();
  const float terms = std::min<Index>(depth, 256) + depth / 256 + listed + 32;
  errors_ = terms * std::numeric_limits<float>::epsilon() * lengths_ + 1e-30f;
}

template <typename T>
void Panel::fill_dense(const Rows<T>& rows, const Layout& layout) {
  constexpr Index kGroup = 16, kAhead = 8;
  const Index ahead = std::min<Index>(rows.width(), 128);
  Workspace<float> group(kGroup, rows.width());
  for (Index start = 0; start < size(); start += kGroup) {
    const Index height = std::min(kGroup, size() - start);
    for (Index i = 0; i < height; ++i) {
      if (start + i + kAhead < size()) rows.prefetch(sample(start + i + kAhead), 0, ahead);
      const T* x = rows.dense_row(sample(start + i));
      const double *centre = layout.centre.data(), scale = layout.scale;
      float* out = &group(i, 0);
      for (Index j = 0; j < rows.width(); ++j)
        out[j] = static_cast<float>((x[j] - centre[j]) * scale);
      lengths_[start + i] = static_cast<float>(group.row(i).cast<double>().squaredNorm());
    }
    transpose<float>(group.topRows(height), dense_.middleCols(start, height));
  }
}

// Returns the most entries that one sample has in the lists.
template <typename T>
Index Panel::fill_sparse(const Rows<T>& rows, const Layout& layout) {
  std::vector<std::pair<Index, Entry>> listed;
  Index most = 0;
  Vector<double> dense(layout.centre.size());
  for (Index i = 0; i < size(); ++i) {
    const Index before = listed.size();
    double length = 0;
    dense = -layout.centre;
    rows.for_each_stored(sample(i), [&](Index, Index j, double x) {
      if (layout.slots[j] >= 0) {
        dense[layout.slots[j]] += x;
      } else {
        listed.push_back({j, {static_cast<std::int32_t>(i), static_cast<float>(x * layout.scale)}});
        length += x * x;
      }
    });
    dense_.col(i) = (dense * layout.scale).cast<float>();
    lengths_[i] = static_cast<float>((length + dense.squaredNorm()) * layout.scale * layout.scale);
    most = std::max<Index>(most, listed.size() - before);
  }
  std::stable_sort(listed.begin(), listed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  entries_.reserve(listed.size());
  for (const auto& [column, entry] : listed) {
    if (columns_.empty() || columns_.back() != column) {
      columns_.push_back(column);
      starts_.push_back(entries_.size());
    }
    entries_.push_back(entry);
  }
  starts_.push_back(entries_.size());
  return most;
}

void Panel::products(const Context& context, const Panel& other, Out<float> out) const {
  if (dense_.rows() == 0) {
    out.setZero();
  } else {
    multiply_transposed<float>(context, dense_.leftCols(size()),
                               other.dense_.leftCols(other.size()), out);
  }
  for (std::size_t a = 0, b = 0; a < columns_.size() && b < other.columns_.size();) {
    const Index left = columns_[a], right = other.columns_[b];
    if (left == right) {
      const Entry* begin = other.entries_.data() + other.starts_[b];
      const Entry* end = other.entries_.data() + other.starts_[b + 1];
      for (Index at = starts_[a]; at < starts_[a + 1]; ++at) {
        const auto [sample, value] = entries_[at];
        float* row = &out(sample, 0);
        for (const Entry* entry = begin; entry < end; ++entry)
          row[entry->sample] += value * entry->value;
      }
    }
    a += left <= right;
    b += right <= left;
  }
}

#define VIEWFOLD_INSTANTIATE(T)                     \
  template Layout choose_layout<T>(const Rows<T>&); \
  template Panel::Panel(const Rows<T>&, std::vector<Index>, const Layout&, Mapped<float>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

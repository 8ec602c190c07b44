// Blocks of samples in single precision, laid out for fast inner products with one another.
#pragma once

#include "rows/rows.h"

namespace viewfold {

constexpr Index kPanelRows = 192;

// How samples enter a panel. Columns that most samples use are centred and go through a dense
// product. The rest of a sparse matrix goes through lists, which skip its zeros.
struct Layout {
  std::vector<Index> slots;  // for sparse rows: a column's place among the dense ones, or -1
  Vector<double> centre;     // of the dense columns
  double scale = 1;          // brings lengths near 1, well inside the range of a float
};

template <typename T>
Layout choose_layout(const Rows<T>& references);

class Panel {
 public:
  // Of these samples. `storage` has a row for each dense column.
  template <typename T>
  Panel(const Rows<T>& rows, std::vector<Index> samples, const Layout& layout,
        Mapped<float> storage);

  Index sample(Index i) const { return samples_[i]; }
  Index size() const { return lengths_.size(); }

  // Squared lengths, and each sample's share of the error of ‖a‖² + ‖b‖² − 2 a·b in floats.
  const Eigen::ArrayXf& lengths() const { return lengths_; }
  const Eigen::ArrayXf& errors() const { return errors_; }

  // out[i, j] = sample i · the other's sample j
  void products(const Context& context, const Panel& other, Out<float> out) const;

 private:
  struct Entry {
    std::int32_t sample;
    float value;
  };

  template <typename T>
  void fill_dense(const Rows<T>& rows, const Layout& layout);
  template <typename T>
  Index fill_sparse(const Rows<T>& rows, const Layout& layout);

  std::vector<Index> samples_;
  Mapped<float> dense_;  // transposed: a column for each sample
  std::vector<Index> columns_, starts_;
  std::vector<Entry> entries_;  // those of columns_[c] are [starts_[c], starts_[c + 1])
  Eigen::ArrayXf lengths_, errors_;
};

}  // namespace viewfold

// The label constraint V = AZ: labelled samples of one class share a row of Z.
#pragma once

#include "graph/coarsen.h"
#include "linalg/dense.h"

namespace viewfold {

class Groups {
 public:
  // Sample i has row rows[i]. Every row is used, and the first `class_count` are the labelled
  // classes.
  Groups(const Indices& rows, Index count, Index class_count)
      : matrix_(indicator(rows, count)),
        transposed_(matrix_.transpose()),
        sizes_(row_sums(transposed_)),
        class_count_(class_count),
        identity_(count == matrix_.rows() && std::is_sorted(rows.begin(), rows.end())) {}

  Index samples() const { return matrix_.rows(); }
  Index count() const { return matrix_.cols(); }
  Index class_count() const { return class_count_; }
  const Vector<double>& sizes() const { return sizes_; }

  // AZ
  Dense expand(const Context& context, Dense z) const { return apply(context, matrix_, z); }

  // AᵀV
  Dense collapse(const Context& context, Dense v) const { return apply(context, transposed_, v); }

  // M ← AᵀMA
  void merge(const Context& context, Graph& graph) const {
    if (!identity_) merge_nodes(context, graph, matrix_).swap(graph);
  }

 private:
  Dense apply(const Context& context, const Graph& map, Dense& values) const {
    if (identity_) return std::move(values);
    Dense out(map.rows(), values.cols());
    multiply_sparse<double>(context, map, values, out);
    return out;
  }

  Graph matrix_, transposed_;
  Vector<double> sizes_;
  Index class_count_;
  bool identity_;
};

}  // namespace viewfold

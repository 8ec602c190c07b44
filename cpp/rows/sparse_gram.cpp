// Well-filled columns are centred and multiplied as dense ones, which is faster, and safe from the
// cancellation of a large mean. The other columns stay sparse, and are centred implicitly.
#include "rows/sparse_gram.h"

#include <Eigen/SparseCore>

#include "linalg/products.h"

namespace viewfold {
namespace {

using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor, Index>;

// Views [first, end) of Z. Its filled columns are `dense`, and the others `thin − root_weights ·
// centres`.
struct Split {
  std::vector<Index> filled;
  Matrix<double> dense;
  Sparse thin;
  Matrix<double> root_weights, centres;
};

template <typename T>
Split split_columns(const Context& context, const Rows<T>& rows, Index first, Index end) {
  const Index start = rows.views[first], width = rows.views[end] - start;
  const auto for_each_entry = [&](Index i, const auto& visit) {
    if (i % 1024 == 0) context.check_interrupt();
    rows.for_each_stored(i, [&](Index k, Index j, double x) {
      if (k >= first && k < end) visit(j - start, x * rows.scale_at(j));
    });
  };
  std::vector<Index> stored(width, 0), place(width, -1), view_of;
  for (Index i = 0; i < rows.count; ++i) for_each_entry(i, [&](Index j, double) { ++stored[j]; });

  Split split;
  split.centres.setZero(end - first, width);
  std::vector<double> dense_centres;
  Index thin_entries = 0;
  for (Index k = first; k < end; ++k) {
    Index present = 0;
    for (Index i = 0; i < rows.count; ++i) present += rows.gain_at(i, k) != 0;
    for (Index j = rows.views[k] - start; j < rows.views[k + 1] - start; ++j) {
      const double centre = rows.centre_at(start + j) * rows.scale_at(start + j);
      if (stored[j] * 6 > rows.count || stored[j] * 2 > present) {
        place[j] = split.filled.size();
        split.filled.push_back(j);
        view_of.push_back(k - first);
        dense_centres.push_back(centre);
      } else {
        split.centres(k - first, j) = centre;
        thin_entries += stored[j];
      }
    }
  }
  split.root_weights.resize(rows.count, end - first);
  split.dense.resize(rows.count, split.filled.size());
  split.thin.resize(rows.count, width);
  split.thin.reserve(thin_entries);
  for (Index i = 0; i < rows.count; ++i) {
    for (Index k = first; k < end; ++k)
      split.root_weights(i, k - first) = rows.root_weight_at(i, k);
    for (Index h = 0; h < split.dense.cols(); ++h) {
      split.dense(i, h) = -split.root_weights(i, view_of[h]) * dense_centres[h];
    }
    split.thin.startVec(i);
    for_each_entry(i, [&](Index j, double x) {
      place[j] < 0 ? split.thin.insertBack(i, j) = x : split.dense(i, place[j]) += x;
    });
  }
  split.thin.finalize();
  return split;
}

// gram += (S − BM)(S − BM)ᵀ = SSᵀ − BPᵀ − PBᵀ, with P = SMᵀ − ½ BMMᵀ
template <typename T>
void add_thin_gram(const Context& context, const Sparse& s, const Sparse& s_transposed,
                   const Matrix<double>& b, const Matrix<double>& m_transposed, Out<T> gram) {
  const Index n = s.rows(), rank = b.cols();
  Matrix<double> overlap(rank, rank), p = s * m_transposed;
  multiply_transposed<double>(context, m_transposed, m_transposed, overlap);
  multiply<double>(context, 0.5 * b, overlap, p, Update::kSubtract);
  const Matrix<double> b_rows = b.transpose(), p_rows = p.transpose();

  const double pairs = static_cast<double>(s.nonZeros()) * s.nonZeros() / s.cols();
  const double work = kScalarCost * pairs + kStreamCost * rank * n * n;
  parallel_blocks(context, n, 16, work, [&](Index first, Index size) {
    Eigen::RowVectorXd row(n);
    for (Index i = first; i < first + size; ++i) {
      auto upper = row.tail(n - i).setZero();
      for (Index k = 0; k < rank; ++k) {
        upper -= b(i, k) * p_rows.row(k).tail(n - i) + p(i, k) * b_rows.row(k).tail(n - i);
      }
      for (Sparse::InnerIterator mine(s, i); mine; ++mine) {
        Sparse::ReverseInnerIterator other(s_transposed, mine.index());
        for (; other && other.index() >= i; --other)
          row[other.index()] += mine.value() * other.value();
      }
      gram.row(i).tail(n - i) += upper.cast<T>();
    }
  });
}

}  // namespace

template <typename T>
void sparse_sample_gram(const Context& context, const Rows<T>& rows, Index view, Out<T> gram) {
  const Split z = split_columns(context, rows, view, view + 1);
  gram.setZero();
  const Matrix<T> panel = z.dense.transpose().cast<T>();
  if (panel.size()) multiply_symmetric<T>(context, panel, gram);
  add_thin_gram<T>(context, z.thin, z.thin.transpose(), z.root_weights, z.centres.transpose(),
                   gram);
}

template <typename T>
Vector<double> sparse_feature_gram(const Context& context, const Rows<T>& rows, const double* u,
                                   Out<double> gram) {
  const Split z = split_columns(context, rows, 0, rows.view_count());
  const Sparse thin_transposed = z.thin.transpose();
  gram.setZero();
  add_thin_gram<double>(context, thin_transposed, z.thin, z.centres.transpose(), z.root_weights,
                        gram);

  // Zᵀ · right
  const auto against_columns = [&](In<double> right) {
    Matrix<double> product(rows.width(), right.cols()),
        weighted(z.root_weights.cols(), right.cols());
    Matrix<double> dense_part(z.dense.cols(), right.cols());
    const double work = kStreamCost * z.thin.nonZeros() * right.cols();
    parallel_blocks(context, rows.width(), 16, work, [&](Index first, Index size) {
      product.middleRows(first, size).noalias() = thin_transposed.middleRows(first, size) * right;
    });
    multiply_transposed<double>(context, z.root_weights, right, weighted);
    multiply_transposed<double>(context, z.centres, weighted, product, Update::kSubtract);
    multiply_transposed<double>(context, z.dense, right, dense_part);
    product(z.filled, Eigen::placeholders::all) = dense_part;
    return product;
  };
  if (!z.filled.empty()) {
    const Matrix<double> filled = against_columns(z.dense);
    gram(Eigen::placeholders::all, z.filled) = filled;
    gram(z.filled, Eigen::placeholders::all) = filled.transpose();
  }
  return against_columns(Eigen::Map<const Matrix<double>>(u, rows.count, 1)).col(0);
}

#define VIEWFOLD_INSTANTIATE(T)                                                                 \
  template void sparse_sample_gram<T>(const Context&, const Rows<T>&, Index, Out<T>);           \
  template Vector<double> sparse_feature_gram<T>(const Context&, const Rows<T>&, const double*, \
                                                 Out<double>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

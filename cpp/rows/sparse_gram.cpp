// Columns with many entries are centred and multiplied as dense ones, which is faster, and safe
// from the cancellation of a large mean. The other columns stay sparse, and are centred implicitly.
#include "rows/sparse_gram.h"

#include <Eigen/SparseCore>

#include "linalg/products.h"

namespace viewfold {
namespace {

using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor, Index>;

// A sparse product costs the square of a column's density, at about 36 times the price of a dense
// one in double. So a column is dense if more than one row in this many has an entry.
constexpr Index kGramDenseOneIn = 6;

// The mean of a column can exceed its spread only if most of the rows that have its view have an
// entry. Centring it implicitly would then cancel digits, so it is dense as well.
bool counts_as_dense(Index stored, Index rows, Index rows_with_view) {
  return stored * kGramDenseOneIn > rows || stored * 2 > rows_with_view;
}

// Some views of Z. The columns that `dense_columns` lists are held in `dense`. The others are
// sparse − root_weights · centres, which is never formed.
struct Split {
  std::vector<Index> dense_columns;
  Matrix<double> dense;
  Sparse sparse;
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
  Index sparse_entries = 0;
  for (Index k = first; k < end; ++k) {
    Index present = 0;
    for (Index i = 0; i < rows.count; ++i) present += rows.gain_at(i, k) != 0;
    for (Index j = rows.views[k] - start; j < rows.views[k + 1] - start; ++j) {
      const double centre = rows.centre_at(start + j) * rows.scale_at(start + j);
      if (counts_as_dense(stored[j], rows.count, present)) {
        place[j] = split.dense_columns.size();
        split.dense_columns.push_back(j);
        view_of.push_back(k - first);
        dense_centres.push_back(centre);
      } else {
        split.centres(k - first, j) = centre;
        sparse_entries += stored[j];
      }
    }
  }
  split.root_weights.resize(rows.count, end - first);
  split.dense.resize(rows.count, split.dense_columns.size());
  split.sparse.resize(rows.count, width);
  split.sparse.reserve(sparse_entries);
  for (Index i = 0; i < rows.count; ++i) {
    for (Index k = first; k < end; ++k)
      split.root_weights(i, k - first) = rows.root_weight_at(i, k);
    for (Index h = 0; h < split.dense.cols(); ++h) {
      split.dense(i, h) = -split.root_weights(i, view_of[h]) * dense_centres[h];
    }
    split.sparse.startVec(i);
    for_each_entry(i, [&](Index j, double x) {
      place[j] < 0 ? split.sparse.insertBack(i, j) = x : split.dense(i, place[j]) += x;
    });
  }
  split.sparse.finalize();
  return split;
}

// gram += (S − BM)(S − BM)ᵀ = SSᵀ − BPᵀ − PBᵀ, with P = SMᵀ − ½ BMMᵀ
template <typename T>
void add_sparse_gram(const Context& context, const Sparse& s, const Sparse& s_transposed,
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
  add_sparse_gram<T>(context, z.sparse, z.sparse.transpose(), z.root_weights, z.centres.transpose(),
                     gram);
}

template <typename T>
Vector<double> sparse_feature_gram(const Context& context, const Rows<T>& rows, const double* u,
                                   Out<double> gram) {
  const Split z = split_columns(context, rows, 0, rows.view_count());
  const Sparse sparse_transposed = z.sparse.transpose();
  gram.setZero();
  add_sparse_gram<double>(context, sparse_transposed, z.sparse, z.centres.transpose(),
                          z.root_weights, gram);

  // Zᵀ · right
  const auto against_columns = [&](In<double> right) {
    Matrix<double> product(rows.width(), right.cols()),
        weighted(z.root_weights.cols(), right.cols());
    Matrix<double> dense_part(z.dense.cols(), right.cols());
    const double work = kStreamCost * z.sparse.nonZeros() * right.cols();
    parallel_blocks(context, rows.width(), 16, work, [&](Index first, Index size) {
      product.middleRows(first, size).noalias() = sparse_transposed.middleRows(first, size) * right;
    });
    multiply_transposed<double>(context, z.root_weights, right, weighted);
    multiply_transposed<double>(context, z.centres, weighted, product, Update::kSubtract);
    multiply_transposed<double>(context, z.dense, right, dense_part);
    product(z.dense_columns, Eigen::placeholders::all) = dense_part;
    return product;
  };
  if (!z.dense_columns.empty()) {
    const Matrix<double> crossed = against_columns(z.dense);
    gram(Eigen::placeholders::all, z.dense_columns) = crossed;
    gram(z.dense_columns, Eigen::placeholders::all) = crossed.transpose();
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

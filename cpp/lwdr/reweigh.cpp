#include "lwdr/reweigh.h"

#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/products.h"

namespace viewfold::lwdr {
namespace {

using Places = std::vector<Index>;

// Centred class indicators of unit length, so that a rare class has as much say as any other.
Matrix<double> even_targets(const Labels& labels) {
  const Vector<double> direction = labels.root_weights.normalized();
  Matrix<double> targets(direction.size(), count_parts(labels.class_bounds));
  for (Index c = 0; c < targets.cols(); ++c) {
    const Index first = labels.class_bounds[c], size = labels.class_bounds[c + 1] - first;
    targets.col(c) = -direction.segment(first, size).squaredNorm() * direction;
    targets.col(c).segment(first, size) += direction.segment(first, size);
    targets.col(c).normalize();
  }
  return targets;
}

// The views start with equal shares, but no column with more than eight times another's.
Vector<double> even_shares(const Bounds& views) {
  Vector<double> widths(views.back());
  for (Index k = 0; k < count_parts(views); ++k) {
    widths.segment(views[k], views[k + 1] - views[k]).setConstant(views[k + 1] - views[k]);
  }
  return (widths.maxCoeff() / widths.array()).min(8);
}

// Among the rising `columns`, the places of the heaviest keep(group, its size) of each group.
template <typename Keep>
Places heaviest(const Places& columns, const Vector<double>& weights, const Bounds& groups,
                const Keep& keep) {
  Places kept;
  for (Index g = 0; g < count_parts(groups); ++g) {
    const auto place = [&](Index column) {
      return std::lower_bound(columns.begin(), columns.end(), column) - columns.begin();
    };
    Places own(place(groups[g + 1]) - place(groups[g]));
    std::iota(own.begin(), own.end(), place(groups[g]));
    const auto end = own.begin() + std::min<Index>(keep(g, own.size()), own.size());
    std::nth_element(own.begin(), end, own.end(), [&](Index a, Index b) {
      return weights[a] > weights[b] || (weights[a] == weights[b] && a < b);
    });
    std::sort(own.begin(), end);
    kept.insert(kept.end(), own.begin(), end);
  }
  return kept;
}

// These columns of Z, as rows.
template <typename T>
Matrix<float> gather_columns(const Context& context, const Rows<T>& rows, const Places& columns) {
  Places view_of, place_of(rows.sparse() ? rows.width() : 0, -1);
  for (const Index j : columns) {
    if (rows.sparse()) place_of[j] = view_of.size();
    view_of.push_back(std::upper_bound(rows.views.begin(), rows.views.end(), j) -
                      rows.views.begin() - 1);
  }
  Matrix<float> gathered(columns.size(), rows.count);
  parallel_blocks(
      context, rows.count, 16, kScalarCost * gathered.size(), [&](Index first, Index size) {
        Vector<double> values(columns.size());
        for (Index i = first; i < first + size; ++i) {
          values.setZero();
          if (rows.sparse()) {
            rows.for_each_stored(i, [&](Index, Index j, double x) {
              if (place_of[j] >= 0) values[place_of[j]] = x;
            });
          }
          for (Index p = 0; p < values.size(); ++p) {
            const Index j = columns[p], k = view_of[p];
            const double gain = rows.sparse() ? 0 : rows.gain_at(i, k);
            const double value = gain != 0 ? gain * rows.dense_row(i)[j] : values[p];
            gathered(p, i) =
                (value - rows.root_weight_at(i, k) * rows.centre_at(j)) * rows.scale_at(j);
          }
        }
      });
  return gathered;
}

// ‖Bⱼ‖ for the ridge fit B of the targets on the rows of `zt`, in the smaller of the two spaces.
Vector<double> coefficient_norms(const Context& context, const Matrix<float>& zt,
                                 const Matrix<float>& targets, double ridge) {
  const bool by_sample = zt.cols() <= zt.rows();
  const Index size = std::min(zt.rows(), zt.cols());
  Matrix<float> gram(size, size), sides = targets, found(zt.rows(), targets.cols());
  multiply_symmetric<float>(context, by_sample ? zt : Matrix<float>(zt.transpose()), gram);
  gram.diagonal().array() += std::max<float>(ridge * gram.trace(), 1e-30f);
  if (!cholesky<float>(context, gram)) throw std::domain_error("the columns are not finite");
  if (by_sample) solve_cholesky<float>(context, gram, sides);
  multiply<float>(context, zt, sides, found);
  if (!by_sample) solve_cholesky<float>(context, gram, found);
  return found.cast<double>().rowwise().norm();
}

}  // namespace

template <typename T>
Vector<double> reweigh_columns(const Context& context, const Rows<T>& rows, const Labels& labels,
                               const ReweighOptions& options) {
  constexpr double kLeastShare = 1e-20;  // keeps a column within the range of a float
  const Matrix<double> targets = even_targets(labels);
  // The pool is that of an infinite ridge, which takes one pass over the rows.
  Matrix<T> products(rows.width(), targets.cols());
  back_project<T>(context, rows, Matrix<T>(targets.cast<T>()), products);
  Places columns(rows.width());
  std::iota(columns.begin(), columns.end(), 0);
  columns = heaviest(columns, products.template cast<double>().rowwise().norm(), options.groups,
                     [&](Index g, Index) {
                       return options.quotas[g] ? std::max(options.pool, 2 * options.quotas[g]) : 0;
                     });

  Matrix<float> zt = gather_columns(context, rows, columns) / labels.root_weights.norm();
  const Matrix<float> sides = targets.cast<float>();
  const Index wanted = std::accumulate(options.quotas.begin(), options.quotas.end(), Index(0));
  Vector<double> shares = even_shares(rows.views)(columns);
  for (Index round = 0; round < options.least_rounds || Index(columns.size()) > wanted; ++round) {
    const Vector<double> roots = shares.cwiseSqrt();
    const Matrix<float> weighed = roots.transpose().cast<float>().asDiagonal() * zt;
    shares = roots.cwiseProduct(coefficient_norms(context, weighed, sides, options.ridge));
    shares = (shares / std::max(shares.maxCoeff(), 1e-300)).cwiseMax(kLeastShare);

    const Places kept = heaviest(columns, shares, options.groups, [&](Index g, Index size) {
      return std::max(options.quotas[g], size / 2);
    });
    for (std::size_t p = 0; p < kept.size(); ++p) {
      columns[p] = columns[kept[p]];
      shares[p] = shares[kept[p]];
      zt.row(p) = zt.row(kept[p]);
    }
    columns.resize(kept.size());
    shares.conservativeResize(kept.size());
    zt.conservativeResize(kept.size(), Eigen::NoChange);
  }
  Vector<double> all = Vector<double>::Zero(rows.width());
  all(columns) = shares / shares.sum();
  return all;
}

template Vector<double> reweigh_columns<float>(const Context&, const Rows<float>&, const Labels&,
                                               const ReweighOptions&);
template Vector<double> reweigh_columns<double>(const Context&, const Rows<double>&, const Labels&,
                                                const ReweighOptions&);

}  // namespace viewfold::lwdr

#include "concepts/join.h"

#include <limits>
#include <numeric>

namespace viewfold {
namespace {

// Adds row and column `from` to row and column `into`, and moves the last ones to `from`.
void merge_into(Dense& matrix, Index into, Index from) {
  const Index last = matrix.rows() - 1;
  matrix.row(into) += matrix.row(from);
  matrix.col(into) += matrix.col(from);
  matrix.row(from) = matrix.row(last);
  matrix.col(from) = matrix.col(last);
  matrix.conservativeResize(last, last);
}

std::pair<Index, Index> closest_pair(const Dense& links, const Dense& products, Index class_count) {
  // These keep a cluster with no links, or with its mean at the centre, from dividing by zero.
  constexpr double kLeastVolume = 1e-100, kLeastSquaredLength = 1e-150;
  // Lets the cosine decide between pairs that have no link.
  constexpr double kLeastLink = 1e-9;
  const Vector<double> volumes = links.rowwise().sum().cwiseMax(kLeastVolume).cwiseSqrt();
  const Vector<double> lengths = products.diagonal().cwiseMax(kLeastSquaredLength).cwiseSqrt();
  std::pair<Index, Index> best;
  double best_score = -std::numeric_limits<double>::infinity();
  for (Index b = std::max<Index>(class_count, 1); b < links.rows(); ++b) {
    for (Index a = 0; a < b; ++a) {
      const double cosine = std::clamp(products(a, b) / (lengths[a] * lengths[b]), -1.0, 1.0);
      const double score =
          (cosine > 0 ? links(a, b) / (volumes[a] * volumes[b]) + kLeastLink : 1) * cosine;
      if (score > best_score || best.second == 0) {
        best_score = score;
        best = {a, b};
      }
    }
  }
  return best;
}

}  // namespace

void join_clusters(const Context& context, const Kernel& kernel, const Graph& affinity,
                   const Groups& groups, Index count, Index wanted, Indices& labels) {
  const Graph members = indicator(labels, count);
  Dense links = merge_nodes(context, affinity, members);
  Dense centred = groups.expand(context, members);
  centred.rowwise() -= Eigen::RowVectorXd(centred.colwise().mean());
  Dense products = inner(context, centred, kernel.times(context, centred));
  Indices targets(count);
  std::iota(targets.begin(), targets.end(), 0);
  while (links.rows() > wanted) {
    context.check_interrupt();
    const auto [into, from] = closest_pair(links, products, groups.class_count());
    std::replace(targets.begin(), targets.end(), from, into);
    std::replace(targets.begin(), targets.end(), links.rows() - 1, from);
    merge_into(links, into, from);
    merge_into(products, into, from);
  }
  for (Index& label : labels) label = targets[label];
}

}  // namespace viewfold

#include <numeric>

#include "graph/neighbours.h"

namespace viewfold {
namespace {

// Positions [first, end) of `order_` form a node, which is split at its middle position.
template <typename T>
class Tree {
 public:
  Tree(const Context& context, const Rows<T>& rows)
      : rows_(rows), order_(rows.count), cuts_(rows.count), points_(rows.count, rows.width()) {
    std::iota(order_.begin(), order_.end(), 0);
    split(context, 0, rows.count);
    for (Index at = 0; at < rows.count; ++at) points_.row(at) = point(at).template cast<double>();
  }

  Index sample(Index at) const { return order_[at]; }

  void search(const T* x, Index query, Shortlists& lists) const {
    Eigen::RowVectorXd gaps = Eigen::RowVectorXd::Zero(rows_.width());
    const Eigen::RowVectorXd position = Row::Map(x, rows_.width()).template cast<double>();
    visit({position, gaps, query, lists}, 0, rows_.count);
  }

 private:
  using Row = Eigen::RowVectorX<T>;
  static constexpr Index kLeaf = 16;
  // The metric subtracts in T and the tree in double, so their distances may differ by this factor.
  static constexpr double kSlack = 1 - 1e-6;

  struct Cut {
    Index axis;
    double threshold;
  };
  struct Search {
    const Eigen::RowVectorXd& position;
    Eigen::RowVectorXd& gaps;  // from the query to the node's cell, along each axis
    Index query;
    Shortlists& lists;
  };

  auto point(Index at) const { return Row::Map(rows_.dense_row(order_[at]), rows_.width()); }

  void split(const Context& context, Index first, Index end) {
    if (end - first <= kLeaf) return;
    if (end - first > 4096) context.check_interrupt();
    Row low = point(first), high = low;
    for (Index at = first; at < end; at += 1 + (end - first) / 64) {
      low = low.cwiseMin(point(at));
      high = high.cwiseMax(point(at));
    }
    Index axis;
    (high - low).maxCoeff(&axis);
    const Index middle = (first + end) / 2;
    std::nth_element(
        order_.begin() + first, order_.begin() + middle, order_.begin() + end,
        [&](Index a, Index b) { return rows_.dense_row(a)[axis] < rows_.dense_row(b)[axis]; });
    cuts_[middle] = {axis, point(middle)[axis]};
    split(context, first, middle);
    split(context, middle, end);
  }

  void visit(const Search& s, Index first, Index end) const {
    if (end - first <= kLeaf) {
      for (Index at = first; at < end; ++at) {
        const double distance = (points_.row(at) - s.position).squaredNorm();
        s.lists.offer(s.query, order_[at], distance * kSlack, distance / kSlack);
      }
      return;
    }
    const Index middle = (first + end) / 2;
    const auto [axis, threshold] = cuts_[middle];
    const double gap = s.position[axis] - threshold, outer_gap = s.gaps[axis];
    gap < 0 ? visit(s, first, middle) : visit(s, middle, end);
    s.gaps[axis] = gap;
    if (s.gaps.squaredNorm() * kSlack <= s.lists.limit(s.query)) {
      gap < 0 ? visit(s, middle, end) : visit(s, first, middle);
    }
    s.gaps[axis] = outer_gap;
  }

  const Rows<T>& rows_;
  std::vector<Index> order_;
  std::vector<Cut> cuts_;
  Matrix<double> points_;
};

}  // namespace

template <typename T>
void search_tree(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                 Shortlists& lists) {
  const Tree<T> tree(context, references);
  const bool same_count = queries.count == references.count;
  parallel_blocks(context, queries.count, 128, 1e4 * queries.count, [&](Index first, Index size) {
    for (Index at = first; at < first + size; ++at) {
      // When the queries are the references, the tree's order keeps their leaves in the cache.
      const Index i = same_count ? tree.sample(at) : at;
      tree.search(queries.dense_row(i), i, lists);
    }
  });
}

#define VIEWFOLD_INSTANTIATE(T) \
  template void search_tree<T>(const Context&, const Rows<T>&, const Rows<T>&, Shortlists&);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

#include "graph/neighbours.h"

#include <cmath>

namespace viewfold {

Neighbours scan_neighbours(const Context& context, const Metric& metric, Index count) {
  Shortlists lists(metric, count);
  const double work = metric.cost * metric.queries * metric.references;
  parallel_for(context, metric.queries, work, [&](Index i) {
    for (Index j = 0; j < metric.references; ++j) lists.offer(i, j);
  });
  return lists.finish(context);
}

template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count) {
  // Building a tree or panels costs as much as scanning the references for a few queries.
  if (queries.count <= 4) return scan_neighbours(context, metric, count);
  Shortlists lists(metric, count);
  // A query visits about 2^width leaves of a tree, and a leaf costs as much as a few hundred
  // references do in a product.
  const bool narrow = 256 * std::exp2(references.width()) < references.count;
  if (narrow && !references.sparse() && queries.count > 256) {
    search_tree(context, queries, references, lists);
  } else {
    search_tiles(context, queries, references, metric.same, lists);
  }
  return lists.finish(context);
}

#define VIEWFOLD_INSTANTIATE(T)                                                          \
  template Neighbours find_neighbours<T>(const Context&, const Rows<T>&, const Rows<T>&, \
                                         const Metric&, Index);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

#include "graph/neighbours.h"

namespace viewfold {

Neighbours scan_neighbours(const Context& context, const Metric& metric, Index count) {
  Shortlists lists(metric, count);
  const double work = metric.cost * metric.queries * metric.references;
  parallel_for(context, metric.queries, work, [&](Index i) {
    for (Index j = 0; j < metric.references; ++j) lists.offer(i, j);
  });
  return lists.finish(context);
}

Neighbours rank_candidates(const Context& context, const Metric& metric, In<std::int64_t> pairs,
                           Index count) {
  Shortlists lists(metric, count);
  for (Index i = 0; i < pairs.rows(); ++i) {
    if (i % 4096 == 0) context.check_interrupt();
    lists.offer(pairs(i, 0), pairs(i, 1));
  }
  return lists.finish(context);
}

template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count) {
  // Building the panels costs as much as scanning the references for a few queries.
  if (queries.count <= 4) return scan_neighbours(context, metric, count);
  Shortlists lists(metric, count);
  search_tiles(context, queries, references, metric.same, lists);
  return lists.finish(context);
}

#define VIEWFOLD_INSTANTIATE(T)                                                          \
  template Neighbours find_neighbours<T>(const Context&, const Rows<T>&, const Rows<T>&, \
                                         const Metric&, Index);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

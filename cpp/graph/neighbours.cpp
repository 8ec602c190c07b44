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

template <typename T>
Neighbours find_neighbours(const Context& context, const Rows<T>& queries,
                           const Rows<T>& references, const Metric& metric, Index count,
                           const Cells* cells) {
  // Building the panels costs as much as scanning the references for a few queries.
  if (queries.count <= 4 && !cells) return scan_neighbours(context, metric, count);
  Shortlists lists(metric, count);
  with_team(context, metric.cost * queries.count * references.count / (cells ? cells->count : 1),
            [&] {
              if (!cells) return search_tiles(context, queries, references, metric.same, lists);
              search_cells(context, queries, references, *cells, lists);
              for (Index i = 0; i < queries.count; ++i) {
                if (!lists.restart_if_short(i)) continue;
                context.check_interrupt();
                for (Index j = 0; j < references.count; ++j) lists.offer(i, j);
              }
            });
  return lists.finish(context);
}

#define VIEWFOLD_INSTANTIATE(T)                                                          \
  template Neighbours find_neighbours<T>(const Context&, const Rows<T>&, const Rows<T>&, \
                                         const Metric&, Index, const Cells*);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold

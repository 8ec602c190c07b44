// SciPy's cKDTree, through bench/core/libraries.py.
#include "bindings/convert.h"
#include "graph/neighbours.h"

namespace viewfold {

template <typename T>
void search_tree(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                 Shortlists& lists) {
  using namespace bindings;
  const py::gil_scoped_acquire acquire;
  const auto copy = [&](const Rows<T>& rows) {
    Result<T> points(rows.count, rows.width());
    densify<T>(context, rows, points.matrix);
    return points.array;
  };
  // One more, since a row finds itself.
  const Index count = lists.count() + (&queries == &references);
  const py::object nearest = py::module_::import("bench.core.libraries").attr("nearest");
  const Array<Index> array = nearest(copy(queries), copy(references), count, context.threads());
  const auto found = as_matrix(array, "neighbours", queries.count, count);
  parallel_blocks(context, queries.count, 128, 4 * kScalarCost * found.size(),
                  [&](Index first, Index size) {
                    for (Index i = first; i < first + size; ++i) {
                      for (const Index reference : found.row(i)) lists.offer(i, reference);
                    }
                  });
}

template void search_tree(const Context&, const Rows<float>&, const Rows<float>&, Shortlists&);
template void search_tree(const Context&, const Rows<double>&, const Rows<double>&, Shortlists&);

}  // namespace viewfold

// SciPy's eigsh, through bench/core/libraries.py.
#include "graph/spectrum.h"

#include "bindings/convert.h"
#include "graph/coarsen.h"

namespace viewfold {
namespace {

Eigenpairs eigsh(const Graph& affinity, const Dense& factor, Index count,
                 const Vector<double>& start) {
  using namespace bindings;
  const Graph graph = normalise(affinity);
  const py::gil_scoped_acquire acquire;
  const py::tuple found =
      py::module_::import("bench.core.libraries")
          .attr("eigenpairs")(Array<double>(graph.nonZeros(), graph.valuePtr()),
                              Array<Index>(graph.nonZeros(), graph.innerIndexPtr()),
                              Array<Index>(graph.rows() + 1, graph.outerIndexPtr()),
                              to_array(factor), count, to_array(start));
  return {as_vector(found[0].cast<Array<double>>(), "values"),
          as_matrix(found[1].cast<Array<double>>(), "vectors")};
}

}  // namespace

Eigenpairs leading_eigenpairs(const Context&, const Graph& affinity, Index, Index width,
                              std::mt19937_64& random) {
  const Index n = affinity.rows();
  return eigsh(affinity, Dense(n, 0), width,
               Vector<double>::NullaryExpr(n, [&] { return draw(random); }));
}

void add_low_rank(const Context&, const Graph& affinity, DenseIn factor, double, Index wanted,
                  Eigenpairs& pairs) {
  pairs = eigsh(affinity, factor, wanted, pairs.vectors.leftCols(wanted).rowwise().sum());
}

}  // namespace viewfold

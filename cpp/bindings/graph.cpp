// Nearest neighbours and local predictors.
#include "bindings/graph.h"

#include <optional>

#include "graph/neighbours.h"
#include "graph/predictors.h"

namespace viewfold::bindings {

Graph as_graph(const py::handle& matrix, const char* name, Index rows, Index cols) {
  const auto check = [name](bool holds, const char* problem) {
    if (!holds) throw py::value_error(name + std::string(problem));
  };
  check(py::hasattr(matrix, "indptr") && matrix.attr("format").cast<std::string>() == "csr",
        " must be in CSR format");
  check(py::make_tuple(rows, cols).equal(py::object(matrix.attr("shape"))), " has the wrong shape");
  const auto data = matrix.attr("data").cast<Array<double>>();
  require_short_indices(std::max<Index>(data.size(), cols));
  const auto indices = matrix.attr("indices").cast<Array<ShortIndex>>();
  const auto indptr = matrix.attr("indptr").cast<Array<ShortIndex>>();
  const auto values = as_vector(data, "data");
  const auto columns = as_vector(indices, "indices", values.size());
  const auto starts = as_vector(indptr, "indptr", rows + 1);
  check(starts[0] == 0 && starts[rows] == values.size() &&
            std::is_sorted(starts.begin(), starts.end()),
        " is malformed: indptr must rise from 0 to the number of entries");
  bool ordered = true;
  for (Index i = 0; i < rows; ++i) {
    for (Index at = starts[i]; at < starts[i + 1]; ++at) {
      ordered &= columns[at] > (at > starts[i] ? columns[at - 1] : -1) && columns[at] < cols;
    }
  }
  check(ordered, " is malformed: its indices must rise within the columns");
  check(values.allFinite(), " is not finite");
  return to_sparse(rows, cols, starts.data(), columns.data(), values.data());
}

Weighting as_weighting(const py::handle& source) {
  const Weighting weighting{source.attr("neighbours").cast<Index>(),
                            source.attr("power").cast<double>(),
                            source.attr("one_way").cast<double>()};
  require(weighting.neighbours >= 1 && weighting.power >= 0 && weighting.one_way > 0,
          "a weighting must be positive");
  return weighting;
}

namespace {

// Calls body(queries, references, make_metric). Queries of None are the references themselves.
template <typename Body>
py::object with_metric(py::handle query_source, py::handle reference_source, bool kernel,
                       const Body& body) {
  return by_dtype(values_of(reference_source), [&](auto zero) {
    using T = decltype(zero);
    HeldRows<T> held(reference_source);
    const Rows<T>& references = held.with_unknown(reference_source);
    const bool same = query_source.is_none();
    std::optional<HeldRows<T>> separate;
    const Rows<T>& queries =
        same ? references : separate.emplace(query_source).with_unknown(query_source);
    require_unscaled(references);
    require_unscaled(queries);
    require(queries.width() == references.width() && queries.sparse() == references.sparse(),
            "queries and references must have the same columns and storage");
    if (kernel) {
      const Index height = values_of(reference_source).attr("shape")[py::int_(0)].cast<Index>();
      require(!references.sparse() && height == references.width(),
              "a kernel must be dense and square");
    }
    return body(queries, references, [&](const Context& context) {
      return kernel ? kernel_metric<T>(context, queries, references, same)
                    : feature_metric<T>(queries, references, same);
    });
  });
}

// Python's `InvertedFile`, and the cells for each query.
Cells as_cells(Holder& holder, py::handle source, py::handle probe_source, Index queries,
               Index references) {
  const Index count = py::len(source.attr("bounds")) - 1;
  const auto* probes = holder.hold<Index>(probe_source, "probes", {queries, kAnySize});
  require(probes, "cells must come with probes");
  const Index rounds = probe_source.attr("shape")[py::int_(1)].cast<Index>();
  const Cells cells{count,
                    holder.hold<Index>(source.attr("members"), "members", {references}),
                    holder.hold<Index>(source.attr("bounds"), "bounds", {count + 1}),
                    {probes, queries, rounds, {rounds}}};
  const auto below = [](const Index* values, Index size, Index end) {
    return std::all_of(values, values + size, [end](Index i) { return i >= 0 && i < end; });
  };
  require(count > 0 && std::is_sorted(cells.bounds, cells.bounds + count + 1) &&
              cells.bounds[0] == 0 && cells.bounds[count] == references &&
              below(probes, cells.probes.size(), count) &&
              below(cells.members, references, references),
          "cells or probes are out of range");
  return cells;
}

py::object neighbours(py::handle query_source, py::handle reference_source, bool kernel,
                      Index count, int threads, py::handle cell_source, py::handle probes) {
  const auto search = [&](const auto& queries, const auto& references, const auto& make_metric) {
    require(count >= 1 && count <= references.count - query_source.is_none(),
            "count must be between 1 and the number of other references");
    Holder holder;
    std::optional<Cells> cells;
    if (!cell_source.is_none())
      cells.emplace(as_cells(holder, cell_source, probes, queries.count, references.count));
    Neighbours found = released(threads, [&](const Context& context) {
      const Metric metric = make_metric(context);
      if (kernel) return scan_neighbours(context, metric, count);
      return find_neighbours(context, queries, references, metric, count,
                             cells ? &*cells : nullptr);
    });
    return to_struct({{"indices", moved(found.indices)}, {"distances", moved(found.distances)}});
  };
  return with_metric(query_source, reference_source, kernel, search);
}

py::object predictors(py::handle query_source, py::handle reference_source, bool kernel,
                      py::handle link_source, double ridge, Index most, int threads) {
  require(ridge > 0 && most >= 1, "ridge and most must be positive");
  const auto fit = [&](const auto& queries, const auto& references, const auto& make_metric) {
    Graph links = as_graph(link_source, "links", queries.count, references.count);
    released(threads, [&](const Context& context) {
      fit_local_predictors(context, make_metric(context), ridge, most, links);
    });
    return py::object(Array<double>(links.nonZeros(), links.valuePtr()));
  };
  return with_metric(query_source, reference_source, kernel, fit);
}

// The squared length of each link, in the order of its entries.
py::object link_lengths(py::handle source, bool kernel, py::handle link_source, int threads) {
  const auto measure = [&](const auto& rows, const auto&, const auto& make_metric) {
    Graph links = as_graph(link_source, "links", rows.count, rows.count);
    released(threads, [&](const Context& context) {
      const Metric metric = make_metric(context);
      parallel_blocks(context, rows.count, 64, metric.cost * links.nonZeros(),
                      [&](Index first, Index size) {
                        for (Index i = first; i < first + size; ++i) {
                          for (Graph::InnerIterator link(links, i); link; ++link)
                            link.valueRef() = metric.to(i, link.col());
                        }
                      });
    });
    return py::object(Array<double>(links.nonZeros(), links.valuePtr()));
  };
  return with_metric(py::none(), source, kernel, measure);
}

Graph as_square_graph(py::handle source, const char* name) {
  const Index n = source.attr("shape")[py::int_(0)].cast<Index>();
  Graph graph = as_graph(source, name, n, n);
  require((graph.coeffs() >= 0).all(), "a graph must not have negative entries");
  return graph;
}

py::object affinity_of(py::handle link_source, py::handle bridge_source, py::handle weighting,
                       int threads) {
  Graph links = as_square_graph(link_source, "links");
  const Graph bridges =
      bridge_source.is_none() ? Graph() : as_square_graph(bridge_source, "bridges");
  require(bridge_source.is_none() || bridges.rows() == links.rows(), "bridges has the wrong shape");
  const Weighting given = as_weighting(weighting);
  auto* found = new Graph;
  const py::capsule owner(found, [](void* graph) { delete static_cast<Graph*>(graph); });
  released(threads, [&](const Context& context) {
    with_team(context, 8 * kScalarCost * links.nonZeros(),
              [&] { affinity(context, links, bridges, given).swap(*found); });
  });
  return to_struct(
      {{"data", Array<double>(found->nonZeros(), found->valuePtr(), owner)},
       {"indices", Array<ShortIndex>(found->nonZeros(), found->innerIndexPtr(), owner)},
       {"indptr", Array<ShortIndex>(found->rows() + 1, found->outerIndexPtr(), owner)}});
}

// One cut for each row of `partitions`.
py::object cuts(py::handle source, const Array<std::int64_t>& partition_array, Index clusters) {
  const Graph graph = as_square_graph(source, "affinity");
  const auto partitions = as_matrix(partition_array, "partitions", kAnySize, graph.rows());
  require(((partitions.array() >= 0) && (partitions.array() < clusters)).all(),
          "partitions is out of range");
  Vector<double> leak(partitions.rows()), modularity(partitions.rows());
  for (Index p = 0; p < partitions.rows(); ++p) {
    const Cut cut =
        measure_cut(graph, {partitions.row(p).begin(), partitions.row(p).end()}, clusters);
    leak[p] = cut.leak;
    modularity[p] = cut.modularity;
  }
  return to_struct({{"leak", to_array(leak)}, {"modularity", to_array(modularity)}});
}

}  // namespace

void bind_graph(py::module_& module) {
  module.def("nearest_neighbours", &neighbours, "queries"_a, "references"_a, "is_kernel"_a,
             "count"_a, "threads"_a, "cells"_a = py::none(), "probes"_a = py::none());
  module.def("local_predictors", &predictors, "queries"_a, "references"_a, "is_kernel"_a, "links"_a,
             "ridge"_a, "most_links"_a, "threads"_a);
  module.def("link_lengths", &link_lengths);
  module.def("affinity", &affinity_of);
  module.def("measure_cuts", &cuts);
}

}  // namespace viewfold::bindings

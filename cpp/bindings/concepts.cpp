// The start, the solvers and the embedding of new samples for concept factorization.
#include "bindings/graph.h"
#include "concepts/kmeans.h"
#include "concepts/model.h"
#include "concepts/quick_cuts.h"
#include "concepts/row_step.h"
#include "concepts/start.h"
#include "concepts/trial.h"
#include "graph/spectrum.h"
#include "graph/spread.h"

namespace viewfold::bindings {
namespace {

// Python's `InnerProducts`: the samples X, or K itself if `is_formed`. It keeps the arrays alive.
class HeldKernel {
 public:
  explicit HeldKernel(const py::handle& source) : trace(source.attr("trace").cast<double>()) {
    const py::object rows = source.attr("values");
    const bool stored = source.attr("is_formed").cast<bool>();
    require(trace >= 0, "trace must not be negative");
    by_dtype(values_of(rows), [&](auto zero) {
      using T = decltype(zero);
      const auto held = std::make_shared<HeldRows<T>>(rows);
      require_unscaled(*held);
      require(!held->index, "a kernel takes all of its rows");
      require(!stored || (!held->sparse() && held->count == held->width()),
              "a kernel must be dense and square");
      rows_ = held;
      size = held->count;
      work = held->entries();
      make = [&rows = *held, stored] {
        return stored ? stored_kernel<T>(rows) : linear_kernel<T>(rows);
      };
      make_magnitude = [this, &rows = *held, stored]() -> std::unique_ptr<Kernel> {
        const auto entries = Vector<T>::Map(rows.values, static_cast<Index>(work));
        if (!(entries.array() < 0).any()) return nullptr;
        const auto copy = std::make_shared<std::pair<Vector<T>, Rows<T>>>(entries.cwiseAbs(), rows);
        copy->second.values = copy->first.data();
        magnitudes_ = copy;
        return stored ? stored_kernel<T>(copy->second) : linear_kernel<T>(copy->second);
      };
      return py::none();
    });
  }

  double trace;
  Index size;
  double work;  // of a product with one column
  std::function<std::unique_ptr<Kernel>()> make;
  // A kernel that bounds the entries of |K|, or null if K cannot have a negative one.
  std::function<std::unique_ptr<Kernel>()> make_magnitude;

 private:
  std::shared_ptr<void> rows_, magnitudes_;
};

// Python's `Groups`.
Groups as_groups(const py::handle& source, Index samples) {
  const auto array = source.attr("rows").cast<Array<std::int64_t>>();
  const auto rows = as_vector(array, "the groups' rows", samples);
  require(samples > 0 && rows.minCoeff() >= 0 && rows.maxCoeff() < samples,
          "the groups' rows are out of range");
  Groups groups({rows.begin(), rows.end()}, rows.maxCoeff() + 1,
                source.attr("n_classes").cast<Index>());
  require(groups.sizes().minCoeff() > 0, "every row of Z must have a sample");
  require(groups.class_count() >= 0 && groups.class_count() <= groups.count(),
          "n_classes is out of range");
  return groups;
}

Dense as_factor(const Array<double>& array, const char* name, Index rows, Index cols) {
  const auto factor = as_matrix(array, name, rows, cols);
  require(factor.cols() > 0 && factor.allFinite() && (factor.array() >= 0).all(),
          "factors must have columns, and be finite and non-negative");
  return factor;
}

Graph as_affinity(py::handle source, Index samples) {
  Graph affinity = as_graph(source, "affinity", samples, samples);
  require(row_sums(affinity).minCoeff() > 0 && affinity.coeffs().minCoeff() >= 0,
          "affinity must be non-negative, with a link in every row");
  return affinity;
}

// Each sample's row of Z, with the unlabelled ones renumbered by a breadth-first walk of the graph.
py::object rows_in_graph_order(py::handle group_source, py::handle graph_source) {
  const Index samples = py::len(group_source.attr("rows"));
  const Index class_count = as_groups(group_source, samples).class_count();
  const Graph graph = as_graph(graph_source, "graph", samples, samples);
  const auto given = group_source.attr("rows").cast<Array<std::int64_t>>();
  Indices rows(given.data(), given.data() + samples), order(samples);
  const Indices places =
      released(1, [&](const Context& context) { return breadth_first_places(context, graph); });
  for (Index i = 0; i < samples; ++i) order[places[i]] = i;
  Indices numbers(samples, -1);
  Index next = class_count;
  for (const Index i : order) {
    if (rows[i] < class_count) continue;
    if (numbers[rows[i]] < 0) numbers[rows[i]] = next++;
    rows[i] = numbers[rows[i]];
  }
  return to_array(rows);
}

py::object coarse(py::handle source, Index most, int threads) {
  const Index samples = source.attr("shape")[py::int_(0)].cast<Index>();
  Graph affinity = as_affinity(source, samples);
  return to_array(released(
      threads, [&](const Context& context) { return coarse_nodes(context, affinity, most); }));
}

// The work of a start, for with_team. The graph's part is about a thousand steps a sample.
double start_work(double kernel_work, Index samples, Index clusters) {
  return (kernel_work + 1e3 * samples) * clusters;
}

std::unique_ptr<Spectrum> graph_spectrum(py::handle affinity, py::handle group_source, Index wanted,
                                         Index held, std::uint64_t seed, int threads) {
  const Index samples = py::len(group_source.attr("rows"));
  const Groups groups = as_groups(group_source, samples);
  require(1 <= wanted && wanted <= held && wanted <= groups.count(),
          "wanted must be between 1 and the rows of Z, and no more than held");
  const Index width = std::min(spectrum_width(held), groups.count());
  std::unique_ptr<Spectrum> spectrum(
      new Spectrum{as_affinity(affinity, samples), {}, std::mt19937_64(seed)});
  released(threads, [&](const Context& context) {
    with_team(context, start_work(0, samples, width), [&] {
      groups.merge(context, spectrum->affinity);
      spectrum->pairs =
          leading_eigenpairs(context, spectrum->affinity, wanted, width, spectrum->random);
    });
  });
  return spectrum;
}

py::object start_from_spectrum(py::handle kernel_source, py::handle group_source,
                               const Spectrum& spectrum, Index clusters, py::handle part_source,
                               bool fit_leads, int threads) {
  const HeldKernel kernel(kernel_source);
  const Groups groups = as_groups(group_source, kernel.size);
  require(groups.count() == spectrum.affinity.rows(), "the spectrum must be of these groups");
  const auto counts = part_source.cast<Array<std::int64_t>>();
  const auto listed = as_vector(counts, "n_parts");
  const Indices parts(listed.begin(), listed.end());
  require(!parts.empty() && std::is_sorted(parts.begin(), parts.end()) &&
              clusters >= std::max<Index>(groups.class_count(), 2) && clusters <= parts.front() &&
              parts.back() <= spectrum.pairs.values.size(),
          "n_clusters and n_parts must rise between the classes and the spectrum's width");
  std::vector<Indices> partitions;
  released(threads, [&](const Context& context) {
    with_team(context, start_work(kernel.work, kernel.size, clusters), [&] {
      partitions =
          spectral_start(context, *kernel.make(), groups, spectrum, {clusters, parts, fit_leads});
    });
  });
  py::list found;
  for (const Indices& labels : partitions) found.append(to_array(labels));
  return found;
}

py::object cuts_for_counts(py::handle source, const Array<std::int64_t>& count_array,
                           std::uint64_t seed, int threads) {
  const Graph affinity = as_affinity(source, source.attr("shape")[py::int_(0)].cast<Index>());
  const auto listed = as_vector(count_array, "counts");
  const Indices counts(listed.begin(), listed.end());
  require(!counts.empty() && std::is_sorted(counts.begin(), counts.end()) && counts.front() >= 1 &&
              counts.back() <= affinity.rows(),
          "counts must rise between 1 and the number of nodes");
  QuickCuts found;
  released(threads, [&](const Context& context) {
    with_team(context, start_work(0, affinity.rows(), counts.back()),
              [&] { found = quick_cuts(context, affinity, counts, seed); });
  });
  py::list labels;
  for (const Indices& each : found.labels) labels.append(to_array(each));
  return to_struct({{"labels", labels}, {"eigenvalues", to_array(found.eigenvalues)}});
}

py::object spread_sources(py::handle affinity_source, const Array<double>& source_array,
                          double decay, int threads) {
  const auto sources = as_matrix(source_array, "sources");
  require(sources.size() > 0 && sources.allFinite() && decay > 0,
          "sources must be finite, and decay positive");
  const Graph affinity = as_affinity(affinity_source, sources.rows());
  Dense values;
  released(threads, [&](const Context& context) {
    with_team(context, start_work(0, sources.rows(), sources.cols()),
              [&] { values = spread(context, affinity, sources, decay); });
  });
  return moved(values);
}

double variance_within_reach(py::handle kernel_source, const Array<double>& guess_array,
                             int threads) {
  const HeldKernel kernel(kernel_source);
  const Dense guess = as_factor(guess_array, "guess", kernel.size, kAnySize);
  return released(threads, [&](const Context& context) {
    return leading_variance(context, *kernel.make(), guess);
  });
}

// One trial for each pair of a Gram matrix and a ridge.
py::object trials(const py::list& sources, Index clusters, py::handle weighting_source,
                  int threads) {
  const Weighting weighting = as_weighting(weighting_source);
  std::vector<std::pair<Array<double>, double>> held;
  std::vector<ConstMapped<double>> grams;
  for (const py::handle source : sources) {
    held.push_back(source.cast<std::pair<Array<double>, double>>());
    const auto& gram = grams.emplace_back(as_matrix(held.back().first, "gram"));
    require(gram.rows() == gram.cols() && gram.allFinite(), "gram must be square and finite");
    require(clusters >= 1 && std::max(clusters, 2 * weighting.neighbours + 2) <= gram.rows(),
            "a trial must have a sample for each cluster, and more than two for each neighbour");
  }
  Dense found(3, grams.size());
  released(threads, [&](const Context& context) {
    parallel_for(context, grams.size(), kWorthThreads, [&](Index t) {
      const double scale = 1 / std::max(grams[t].diagonal().mean(), 1e-300);
      const Trial trial = try_metric(context, (scale * grams[t]).cast<float>(),
                                     {clusters, weighting, held[t].second});
      found.col(t) << trial.cut.leak, trial.cut.modularity, trial.directions;
    });
  });
  const auto row = [&](Index i) { return to_array(Vector<double>(found.row(i))); };
  return to_struct({{"leak", row(0)}, {"modularity", row(1)}, {"directions", row(2)}});
}

// `source` is Python's `Objective`, and `start` its `Factors`.
py::object factorize(py::handle source, py::handle start, py::handle settings,
                     py::handle progress) {
  HeldKernel held(source.attr("products"));
  const double stiffness = source.attr("stiffness").cast<double>();
  require(stiffness >= 0, "stiffness must not be negative");
  const Groups groups = as_groups(source.attr("groups"), held.size);
  const Index fixed_rows = source.attr("fixes_class_rows").cast<bool>() ? groups.class_count() : 0;
  Graph penalty = as_graph(source.attr("penalty"), "penalty", held.size, held.size);
  const bool is_root = source.attr("is_root").cast<bool>();
  Dense w = as_factor(start.attr("w").cast<Array<double>>(), "w", held.size, kAnySize);
  Dense z = as_factor(start.attr("z").cast<Array<double>>(), "z", groups.count(), w.cols());
  const bool multiplicative = settings.attr("solver").cast<std::string>() == "multiplicative";
  const ConceptOptions options{settings.attr("tol").cast<double>(),
                               settings.attr("max_iter").cast<Index>()};

  ConceptResult result;
  const auto solve = [&](const Context& context) {
    with_team(context, held.work * w.cols(), [&] {
      const auto kernel = held.make();
      if (is_root) sparse_product(context, penalty.transpose(), penalty, held.size).swap(penalty);
      groups.merge(context, penalty);
      const ConceptProblem problem{*kernel, held.trace, groups, penalty, stiffness, fixed_rows};
      if (multiplicative) {
        const auto bound = held.make_magnitude();
        result = solve_multiplicatively(context, problem, bound.get(), options, std::move(w),
                                        std::move(z));
      } else {
        result = solve_by_coordinates(context, problem, options, std::move(w), std::move(z));
      }
    });
  };
  released(settings.attr("threads").cast<int>(), solve, progress);

  Dense history(result.history.size(), 3);
  for (Index i = 0; i < history.rows(); ++i)
    history.row(i) = Eigen::RowVector3d(result.history[i].data());
  Factors& f = result.factors;
  return to_struct({{"w", moved(f.w)},
                    {"v", moved(f.v)},
                    {"projections", moved(f.kw)},
                    {"gram", to_array(f.gram)},
                    {"overlaps", to_array(f.overlaps)},
                    {"history", to_array(history)},
                    {"converged", py::bool_(result.converged)}});
}

py::object embed(const Array<double>& coupling_array, double ridge,
                 const Array<double>& linear_array, const Array<double>& start_array, int threads) {
  const auto linear = as_matrix(linear_array, "linear_terms");
  const Dense coupling = as_matrix(coupling_array, "coupling", linear.cols(), linear.cols());
  const Dense first = as_factor(start_array, "start", linear.rows(), linear.cols());
  return to_array(released(threads, [&](const Context& context) {
    return embed_rows(context, coupling, ridge, linear, first);
  }));
}

py::object centres(const Array<float>& point_array, Index count, std::uint64_t seed, int threads) {
  const Points points = as_matrix(point_array, "points");
  require(count >= 1 && count <= points.rows() && points.cols() > 0 && points.allFinite(),
          "k-means needs finite points, and at least one for each centre");
  return to_array(released(
      threads, [&](const Context& context) { return kmeans(context, points, count, seed); }));
}

}  // namespace

void bind_concepts(py::module_& module) {
  py::class_<Spectrum>(module, "Spectrum", py::module_local());
  module.def("graph_spectrum", &graph_spectrum, "affinity"_a, "groups"_a, "wanted"_a, "held"_a,
             "seed"_a, "threads"_a);
  module.def("spectral_start", &start_from_spectrum, "products"_a, "groups"_a, "spectrum"_a,
             "n_clusters"_a, "n_parts"_a, "fit_leads"_a, "threads"_a);
  module.def("rows_in_graph_order", &rows_in_graph_order);
  module.def("coarse_nodes", &coarse);
  module.def("quick_cuts", &cuts_for_counts);
  module.def("spread", &spread_sources);
  module.def("leading_variance", &variance_within_reach);
  module.def("try_metrics", &trials);
  module.def("factorize", &factorize);
  module.def("embed_rows", &embed);
  module.def("kmeans", &centres);
}

}  // namespace viewfold::bindings

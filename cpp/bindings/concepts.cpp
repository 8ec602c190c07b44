// The start, the solvers and the embedding of new samples for concept factorization.
#include <optional>

#include "bindings/graph.h"
#include "concepts/kmeans.h"
#include "concepts/model.h"
#include "concepts/row_step.h"
#include "concepts/start.h"

namespace viewfold::bindings {
namespace {

// Python's `KernelRows`: the samples X, or K itself if `stored`. It keeps the arrays alive.
class HeldKernel {
 public:
  explicit HeldKernel(const py::handle& source) {
    const py::object rows = source.attr("rows");
    const bool stored = source.attr("stored").cast<bool>();
    by_dtype(rows.attr("values"), [&](auto zero) {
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
      return py::none();
    });
  }

  Index size;
  double work;  // of a product with one column
  std::function<std::unique_ptr<Kernel>()> make;

 private:
  std::shared_ptr<void> rows_;
};

// Python's `Groups`.
Groups as_groups(const py::handle& source, Index samples) {
  const auto array = source.attr("rows").cast<Array<std::int64_t>>();
  const auto rows = as_vector(array, "the groups' rows", samples);
  require(rows.minCoeff() >= 0 && rows.maxCoeff() < samples, "the groups' rows are out of range");
  Groups groups({rows.begin(), rows.end()}, rows.maxCoeff() + 1,
                source.attr("classes").cast<Index>());
  require(groups.sizes().minCoeff() > 0, "every row of Z must have a sample");
  require(groups.class_count() >= 0 && groups.class_count() <= groups.count(),
          "classes is out of range");
  return groups;
}

Dense as_factor(const Array<double>& array, const char* name, Index rows, Index cols) {
  const auto factor = as_matrix(array, name, rows, cols);
  require(factor.cols() > 0 && factor.allFinite() && (factor.array() >= 0).all(),
          "factors must have columns, and be finite and non-negative");
  return factor;
}

// An array that takes over the matrix's memory.
Array<double> moved(Dense& matrix) {
  auto* owned = new Dense(std::move(matrix));
  const py::capsule owner(owned, [](void* pointer) { delete static_cast<Dense*>(pointer); });
  return Array<double>({owned->rows(), owned->cols()}, owned->data(), owner);
}

py::object start(py::handle kernel_source, py::handle affinity_source, py::handle group_source,
                 Index clusters, Index components, double trust, std::uint64_t seed, int threads) {
  const HeldKernel kernel(kernel_source);
  const Groups groups = as_groups(group_source, kernel.size);
  Graph affinity = as_graph(affinity_source, "affinity", kernel.size, kernel.size);
  require(clusters >= std::max<Index>(groups.class_count(), 1) && clusters <= groups.count(),
          "clusters must be between the classes and the rows of Z");
  require(row_sums(affinity).minCoeff() > 0 && affinity.coeffs().minCoeff() >= 0,
          "affinity must be non-negative, with a link in every row");
  Indices labels;
  released(threads, [&](const Context& context) {
    with_team(context, (kernel.work + 1e3 * kernel.size) * clusters, [&] {
      groups.merge(context, affinity);
      labels = clusters == groups.class_count()
                   ? harmonic_start(context, *kernel.make(), affinity, groups)
                   : spectral_start(context, *kernel.make(), affinity, groups,
                                    {clusters, components, trust, seed});
    });
  });
  return to_array(labels);
}

py::object factorize(py::handle kernel_source, py::handle magnitude_source, double trace,
                     py::handle group_source, bool hold_classes, py::handle penalty_source,
                     double stiffness, const Array<double>& w_start, const Array<double>& z_start,
                     bool multiplicative, double tolerance, Index max_iterations,
                     py::handle progress, int threads) {
  const HeldKernel held(kernel_source);
  std::optional<HeldKernel> magnitude;
  if (!magnitude_source.is_none()) magnitude.emplace(magnitude_source);
  require(!magnitude || magnitude->size == held.size, "the two kernels differ in size");
  require(trace >= 0 && stiffness >= 0, "trace and stiffness must not be negative");
  const Groups groups = as_groups(group_source, held.size);
  Graph penalty = as_graph(penalty_source, "penalty", held.size, held.size);
  Dense w = as_factor(w_start, "w", held.size, kAnySize);
  Dense z = as_factor(z_start, "z", groups.count(), w.cols());
  const ConceptOptions options{tolerance, max_iterations};

  ConceptResult result;
  const auto solve = [&](const Context& context) {
    with_team(context, held.work * w.cols(), [&] {
      const auto kernel = held.make();
      groups.merge(context, penalty);
      const ConceptProblem problem{*kernel, trace,     groups,
                                   penalty, stiffness, hold_classes ? groups.class_count() : 0};
      if (multiplicative) {
        const auto bound = magnitude ? magnitude->make() : nullptr;
        result = solve_multiplicatively(context, problem, bound.get(), options, std::move(w),
                                        std::move(z));
      } else {
        result = solve_by_coordinates(context, problem, options, std::move(w), std::move(z));
      }
    });
  };
  released(threads, solve, progress);

  Dense history(result.history.size(), 3);
  for (Index i = 0; i < history.rows(); ++i)
    history.row(i) = Eigen::RowVector3d(result.history[i].data());
  Factors& f = result.factors;
  return py::make_tuple(moved(f.w), moved(f.v), moved(f.kw), to_array(f.gram), to_array(f.overlaps),
                        to_array(history), result.converged);
}

py::object embed(const Array<double>& coupling_array, double anchor,
                 const Array<double>& pull_array, const Array<double>& start_array, int threads) {
  const auto pulls = as_matrix(pull_array, "pulls");
  const Dense coupling = as_matrix(coupling_array, "coupling", pulls.cols(), pulls.cols());
  const Dense first = as_factor(start_array, "start", pulls.rows(), pulls.cols());
  return to_array(released(threads, [&](const Context& context) {
    return embed_rows(context, coupling, anchor, pulls, first);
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
  module.def("concept_start", &start);
  module.def("factorize", &factorize);
  module.def("embed_rows", &embed);
  module.def("kmeans", &centres);
}

}  // namespace viewfold::bindings

#include "bindings/convert.h"
#include "lwdr/class_geometry.h"
#include "lwdr/class_scores.h"
#include "lwdr/reduce.h"
#include "lwdr/solve.h"

namespace viewfold::bindings {
namespace {

using namespace lwdr;

Vector<double> positive_vector(py::handle source, const char* name, Index size) {
  const auto array = source.cast<Array<double>>();
  const Vector<double> values = as_vector(array, name, size);
  if (!values.allFinite() || (values.array() <= 0).any())
    throw py::value_error(name + std::string(" must be positive"));
  return values;
}

Labels read_labels(py::handle classes, const Array<double>& root_weights, Index count) {
  Labels labels{as_bounds(classes, "classes", count),
                as_vector(root_weights, "root_weights", count)};
  const Vector<double>& u = labels.root_weights;
  require(u.allFinite() && u.minCoeff() >= 0, "root_weights must be finite and not negative");
  for (Index j = 0; j < count_parts(labels.class_bounds); ++j) {
    const Index first = labels.class_bounds[j];
    require(u.segment(first, labels.class_bounds[j + 1] - first).maxCoeff() > 0,
            "a class has no weight");
  }
  return labels;
}

Options read_options(py::handle settings, py::handle start_weights, Index views,
                     bool leave_one_out) {
  const auto number = [&](const char* name) { return settings.attr(name).cast<double>(); };
  const auto flag = [&](const char* name) { return settings.attr(name).cast<bool>(); };
  const Options options{number("alpha"),
                        number("beta"),
                        number("gamma"),
                        flag("fit_intercept"),
                        flag("learn_view_weights"),
                        settings.attr("solver").cast<std::string>() == "paper",
                        number("tol"),
                        settings.attr("max_iter").cast<Index>(),
                        positive_vector(start_weights, "start_weights", views),
                        leave_one_out};
  require(options.alpha >= 0 && options.beta > 0 && options.gamma > 0 && options.max_iter > 0,
          "beta, gamma and max_iter must be positive, and alpha not negative");
  return options;
}

// An array of shape (views, n, n), as one matrix.
template <typename T>
ConstMapped<T> as_grams(const Array<T>& grams) {
  require_shape(grams, "grams", {kAnySize, kAnySize, kAnySize});
  const Index n = grams.shape(1);
  require(grams.size() > 0 && grams.shape(2) == n, "grams must be square and not empty");
  return {grams.data(), grams.shape(0) * n, n, {n}};
}

py::dict to_dict(const Solution& solution) {
  constexpr const char* kStatus[] = {"converged", "out of iterations", "out of precision",
                                     "broken down"};
  using namespace py::literals;
  return py::dict(
      "status"_a = kStatus[static_cast<int>(solution.status)],
      "coefficients"_a = to_array(solution.coefficients),
      "kernel_weights"_a = to_array(solution.view_weights),
      "view_norms"_a = to_array(solution.view_norms), "intercept"_a = to_array(solution.intercept),
      "fitted"_a = to_array(solution.fitted), "left_out"_a = to_array(solution.left_out),
      "objectives"_a = to_array(solution.objectives), "gap"_a = solution.gap);
}

template <typename MakeRidge>
py::dict solve(const Labels& labels, const Options& options, double work, int threads,
               py::handle progress, const MakeRidge& make_ridge) {
  Solution solution;
  const auto run = [&](const Context& context) {
    try {
      with_team(context, work, [&] {
        solution = (options.paper_schedule ? solve_paper : solve_admm)(context, labels, options,
                                                                       *make_ridge(context));
      });
    } catch (const Breakdown&) {
      solution.status = Status::kBrokenDown;
    }
  };
  released(threads, run, progress);
  return to_dict(solution);
}

py::object solve_samples(const py::array& source, py::handle classes,
                         const Array<double>& root_weights, py::handle settings,
                         py::handle start_weights, bool leave_one_out, int threads,
                         py::handle progress) {
  return by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    const auto array = source.cast<Array<T>>();
    const ConstMapped<T> grams = as_grams(array);
    const Labels labels = read_labels(classes, root_weights, grams.cols());
    const Options options = read_options(settings, start_weights, array.shape(0), leave_one_out);
    return solve(labels, options, 1.0 * grams.size() * grams.cols(), threads, progress,
                 [&](const Context& context) {
                   return make_sample_ridge<T>(context, grams, labels.root_weights,
                                               options.fit_intercept);
                 });
  });
}

py::object solve_features(py::handle source, py::handle classes, const Array<double>& root_weights,
                          py::handle settings, py::handle start_weights, int threads,
                          py::handle progress) {
  return with_rows(source, [&](auto zero, const auto& rows) {
    const Labels labels = read_labels(classes, root_weights, rows.count);
    const Options options = read_options(settings, start_weights, rows.view_count(), false);
    const double work = rows.entries() * (rows.width() + 10 * count_parts(labels.class_bounds));
    return solve(labels, options, work, threads, progress, [&](const Context& context) {
      return make_feature_ridge<decltype(zero)>(context, rows);
    });
  });
}

py::object left_out(const py::array& source, py::handle classes, const Array<double>& root_weights,
                    py::handle view_weights, double shift, bool learn_view_weights, int threads) {
  return by_dtype(source, [&](auto zero) -> py::object {
    using T = decltype(zero);
    const auto array = source.cast<Array<T>>();
    const ConstMapped<T> grams = as_grams(array);
    const Labels labels = read_labels(classes, root_weights, grams.cols());
    const Vector<double> weights = positive_vector(view_weights, "view_weights", array.shape(0));
    Matrix<double> predictions;
    try {
      released(threads, [&](const Context& context) {
        with_team(context, 0.1 * grams.cols() * grams.cols() * grams.cols(), [&] {
          const auto ridge = make_sample_ridge<T>(context, grams, labels.root_weights, true);
          predictions = left_out_ridge(context, labels, weights, shift, learn_view_weights, *ridge);
        });
      });
    } catch (const Breakdown&) {
      return py::none();
    }
    return to_array(predictions);
  });
}

py::object reduce(py::handle source, py::handle groups, const Array<double>& root_weights,
                  int threads) {
  return with_rows(source, [&](auto zero, const auto& rows) -> py::object {
    require(!rows.centre && !rows.scale, "reduce_groups takes rows without a centre or scale");
    const Labels labels = read_labels(groups, root_weights, rows.count);
    Result<double> reduced(count_parts(labels.class_bounds) * (rows.width() + 1), rows.width());
    const bool finite = released(threads, [&](const Context& context) {
      return reduce_groups<decltype(zero)>(context, rows, labels.class_bounds, labels.root_weights,
                                           reduced.matrix);
    });
    return finite ? py::object(reduced.array) : py::none();
  });
}

py::tuple geometry(const Array<double>& source, py::handle classes,
                   const Array<double>& root_weights, double floor, int threads) {
  const auto fitted = as_matrix(source, "fitted");
  const Labels labels = read_labels(classes, root_weights, fitted.rows());
  const ClassGeometry found = released(threads, [&](const Context& context) {
    return class_geometry(context, fitted, labels, floor);
  });
  return py::make_tuple(to_array(found.means), to_array(found.metric), found.mean_square);
}

py::object scores(const Array<double>& source, const Array<double>& anchors, py::handle classes,
                  const Array<double>& weights, const Array<double>& quotas,
                  const Array<double>& bias, const Array<double>& gain,
                  const Array<double>& centres, int threads) {
  const auto features = as_matrix(source, "features");
  const auto directions = as_matrix(anchors, "anchors", kAnySize, features.cols());
  const Bounds bounds = as_bounds(classes, "classes", directions.rows());
  const Index count = count_parts(bounds);
  const Rule rule{directions,
                  bounds,
                  as_vector(weights, "weights", directions.rows()),
                  as_vector(quotas, "quotas", count),
                  as_vector(bias, "bias", count),
                  as_vector(gain, "gain", count),
                  as_matrix(centres, "centres", centres.size() ? count : 0, features.cols())};
  require((rule.quotas.array() > 0).all() && (rule.weights.array() > 0).all() &&
              (rule.gain.array() >= 0).all(),
          "weights, quotas and gain must be positive");
  Result<double> out(features.rows(), count);
  released(threads,
           [&](const Context& context) { class_scores(context, features, rule, out.matrix); });
  return out.array;
}

}  // namespace

void bind_lwdr(py::module_& module) {
  module.def("solve_in_sample_space", &solve_samples);
  module.def("solve_in_feature_space", &solve_features);
  module.def("left_out_ridge", &left_out);
  module.def("reduce_groups", &reduce);
  module.def("class_geometry", &geometry);
  module.def("class_scores", &scores);
}

}  // namespace viewfold::bindings

// LWDR's solvers, and the reduction of its rows.
#include "bindings/labels.h"
#include "lwdr/hits.h"
#include "lwdr/margins.h"
#include "lwdr/reduce.h"
#include "lwdr/solve.h"
#include "lwdr/subsample.h"
#include "lwdr/view_weights.h"

namespace viewfold::bindings {
namespace {

using namespace lwdr;

// A view that no row has comes with a weight of zero, which the solver cannot divide by.
Vector<double> read_view_weights(py::handle source, Index views) {
  const auto array = source.cast<Array<double>>();
  const Vector<double> weights = as_vector(array, "start_weights", views);
  require(weights.allFinite() && weights.minCoeff() >= 0 && weights.sum() > 0,
          "start_weights must not be negative, nor all zero");
  return weights.cwiseMax(kLeastWeight);
}

// The bounds of the classes that have rows in Python's `Samples`.
Bounds class_bounds(py::handle samples, Index count) {
  Holder holder;
  const auto* labels = sorted_labels(holder, samples, count);
  Bounds bounds{0};
  while (bounds.back() < count) {
    bounds.push_back(std::upper_bound(labels, labels + count, labels[bounds.back()]) - labels);
  }
  return bounds;
}

void require_weight_in_each(const Bounds& parts, const Vector<double>& root_weights) {
  for (Index k = 0; k < count_parts(parts); ++k) {
    require(root_weights.segment(parts[k], parts[k + 1] - parts[k]).maxCoeff() > 0,
            "each class or stratum must have some weight");
  }
}

Labels read_labels(py::handle samples, Index count) {
  require(count > 0, "there must be at least one row");
  const RowWeights weights(samples, count);
  const Labels labels{class_bounds(samples, count), weights.own.cwiseProduct(weights.of_class)};
  require_weight_in_each(labels.class_bounds, labels.root_weights);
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
                        read_view_weights(start_weights, views),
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

// None if the ridge fit broke down, or was not asked for them.
py::object to_left_out(const Solution& solution, const Labels& labels, py::handle targets,
                       py::handle settings) {
  const Matrix<double>& features = solution.left_out;
  if (features.size() == 0) return py::none();
  const RowWeights weights(targets, features.rows());
  const py::object given = settings.attr("n_neighbors");
  const Index neighbours = given.is_none() ? 0 : given.cast<Index>();
  const Vector<double> hits =
      released(settings.attr("threads").cast<int>(), [&](const Context& context) {
        return left_out_hits(context, solution, labels, weights.of_class, neighbours);
      });
  const Vector<double> leads = margins(features, labels.class_bounds);
  const double mean =
      leads.dot(labels.root_weights.cwiseAbs2()) / labels.root_weights.squaredNorm();
  return to_struct({{"features", to_array(features)},
                    {"hits", to_array(hits)},
                    {"margins", to_array(leads)},
                    {"mean_margin", py::float_(mean)}});
}

template <typename MakeRidge>
py::object solve(py::handle targets, const Labels& labels, const Options& options, double work,
                 py::handle settings, py::handle progress, const MakeRidge& make_ridge) {
  const Index class_count = py::len(targets.attr("classes"));
  const auto positions = classes_with_rows(targets, labels.class_bounds.back(), class_count);
  // The solver knows only the classes that have rows. The others get columns of zeros.
  const auto for_all_classes = [&](const Matrix<double>& columns) {
    if (columns.cols() == class_count) return to_array(columns);
    Result<double> wide(columns.rows(), class_count);
    wide.matrix.setZero();
    for (Index j = 0; j < columns.cols(); ++j) wide.matrix.col(positions[j]) = columns.col(j);
    return wide.array;
  };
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
  released(settings.attr("threads").cast<int>(), run, progress);
  constexpr const char* kStatus[] = {"converged", "out of iterations", "out of precision",
                                     "broken down"};
  return to_struct(
      {{"status", py::str(kStatus[static_cast<int>(solution.status)])},
       {"coefficients", for_all_classes(solution.coefficients)},
       {"view_weights", to_array(solution.view_weights)},
       {"view_norms", to_array(solution.view_norms)},
       {"intercept", for_all_classes(solution.intercept.transpose()).reshape({class_count})},
       {"fitted", for_all_classes(solution.fitted)},
       {"left_out", to_left_out(solution, labels, targets, settings)},
       {"objectives", to_array(solution.objectives)},
       {"gap", py::float_(solution.gap)}});
}

py::object solve_samples(const py::array& source, py::handle targets, py::handle settings,
                         py::handle start_weights, bool leave_one_out, py::handle progress) {
  py::object solution = by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    const auto array = source.cast<Array<T>>();
    const ConstMapped<T> grams = as_grams(array);
    const Labels labels = read_labels(targets, grams.cols());
    const Options options = read_options(settings, start_weights, array.shape(0), leave_one_out);
    return solve(targets, labels, options, 1.0 * grams.size() * grams.cols(), settings, progress,
                 [&](const Context& context) {
                   return make_sample_ridge<T>(context, grams, labels.root_weights,
                                               options.fit_intercept);
                 });
  });
  solution.attr("space") = "sample";
  return solution;
}

// Each iteration reads the rows twice, so dense ones are scaled once beforehand. That is done in
// their own precision S, before they are rounded to T, or a large mean would cost digits.
template <typename T, typename S>
std::unique_ptr<Ridge> ridge_on_scaled_copy(const Context& context, const Rows<S>& source,
                                            Matrix<T>& values, Rows<T>& rows) {
  Matrix<S> scaled(source.count, source.width());
  densify<S>(context, source, scaled);
  if constexpr (std::is_same_v<T, S>) {
    values.swap(scaled);
  } else {
    values = scaled.template cast<T>();
  }
  rows = {values.data(), nullptr, nullptr, source.count, source.views};
  return make_feature_ridge<T>(context, rows);
}

py::object solve_features(py::handle samples, py::handle scaling, bool single_precision,
                          py::handle settings, py::handle start_weights, py::handle progress) {
  py::object solution = with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using S = decltype(zero);
    const Labels labels = read_labels(samples, rows.count);
    const Options options = read_options(settings, start_weights, rows.view_count(), false);
    const double work = rows.entries() * (rows.width() + 10 * count_parts(labels.class_bounds));
    std::pair<Matrix<float>, Rows<float>> single;
    std::pair<Matrix<S>, Rows<S>> own;
    return solve(samples, labels, options, work, settings, progress, [&](const Context& context) {
      if (rows.sparse()) return make_feature_ridge<S>(context, rows);
      if (single_precision) return ridge_on_scaled_copy(context, rows, single.first, single.second);
      return ridge_on_scaled_copy(context, rows, own.first, own.second);
    });
  });
  solution.attr("space") = "feature";
  return solution;
}

py::object left_out(const py::array& source, py::handle targets, py::handle settings,
                    py::handle start_weights, double shift) {
  return by_dtype(source, [&](auto zero) -> py::object {
    using T = decltype(zero);
    const auto array = source.cast<Array<T>>();
    const ConstMapped<T> grams = as_grams(array);
    const Labels labels = read_labels(targets, grams.cols());
    const Options options = read_options(settings, start_weights, array.shape(0), true);
    Solution solution;
    try {
      released(settings.attr("threads").cast<int>(), [&](const Context& context) {
        with_team(context, 0.1 * grams.cols() * grams.cols() * grams.cols(), [&] {
          const auto ridge = make_sample_ridge<T>(context, grams, labels.root_weights, true);
          solution = left_out_ridge(context, labels, options.start_weights, shift,
                                    options.learn_view_weights, *ridge);
        });
      });
    } catch (const Breakdown&) {
      return py::none();
    }
    return to_left_out(solution, labels, targets, settings);
  });
}

py::object reduce(py::handle samples, py::handle scaling, py::handle stratum_bounds, int threads) {
  return with_rows(samples, scaling, [&](auto zero, const auto& rows) -> py::object {
    require(!rows.centre && !rows.scale, "the rows to reduce must have no centre or scale");
    const Bounds strata = as_bounds(stratum_bounds, "stratum_bounds", rows.count);
    const Vector<double> roots = read_labels(samples, rows.count).root_weights;
    require_weight_in_each(strata, roots);
    Result<double> reduced(count_parts(strata) * (rows.width() + 1), rows.width());
    const bool finite = released(threads, [&](const Context& context) {
      return reduce_strata<decltype(zero)>(context, rows, strata, roots, reduced.matrix);
    });
    return finite ? py::object(reduced.array) : py::none();
  });
}

// None if no class has more rows than the limit.
py::object bounded(py::handle samples, Index limit) {
  const Index count = py::len(samples.attr("weights"));
  Holder holder;
  const auto* keys = holder.hold<std::uint64_t>(samples.attr("keys"), "keys", {count});
  const auto* weights = holder.hold<double>(samples.attr("weights"), "weights", {count});
  require(keys && limit > 0, "the samples must have keys, and the limit must be positive");
  const Bounds bounds = class_bounds(samples, count);
  const auto is_larger = [&](Index first, Index end) { return end - first > limit; };
  if (std::adjacent_find(bounds.begin(), bounds.end(), is_larger) == bounds.end())
    return py::none();
  const Subsample found = released(
      1, [&](const Context& context) { return subsample(context, bounds, keys, weights, limit); });
  return to_struct({{"rows", to_array(found.rows)}, {"weights", to_array(found.weights)}});
}

}  // namespace

void bind_lwdr(py::module_& module) {
  module.def("solve_in_sample_space", &solve_samples, "grams"_a, "targets"_a, "settings"_a,
             "start_weights"_a, "leave_one_out"_a, "progress"_a);
  module.def("solve_in_feature_space", &solve_features, "samples"_a, "scaling"_a,
             "single_precision"_a, "settings"_a, "start_weights"_a, "progress"_a);
  module.def("left_out_ridge", &left_out);
  module.def("subsample", &bounded);
  module.def("reduce_strata", &reduce);
}

}  // namespace viewfold::bindings

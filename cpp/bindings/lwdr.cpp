// LWDR's solvers, and the reduction of its rows.
#include <optional>

#include "bindings/labels.h"
#include "lwdr/hits.h"
#include "lwdr/margins.h"
#include "lwdr/reduce.h"
#include "lwdr/reweigh.h"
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

// Empty if the samples have none.
Matrix<double> read_unknown(py::handle samples, Index count, Index views) {
  if (samples.attr("unknown").is_none()) return {};
  const auto array = samples.attr("unknown").cast<Array<double>>();
  const Matrix<double> unknown = as_matrix(array, "unknown", count, views);
  require((unknown.array() >= 0).all(), "unknown must not be negative");
  return unknown;
}

// An array of shape (views, n, n), as one matrix.
template <typename T>
ConstMapped<T> as_grams(const Array<T>& grams) {
  require_shape(grams, "grams", {kAnySize, kAnySize, kAnySize});
  const Index n = grams.shape(1);
  require(grams.size() > 0 && grams.shape(2) == n, "grams must be square and not empty");
  return {grams.data(), grams.shape(0) * n, n, {n}};
}

// What one call asks of a solver.
struct Job {
  Job(py::handle targets, Index count, Index views, py::handle settings, py::handle start_weights,
      bool leave_one_out)
      : targets(targets),
        settings(settings),
        labels(read_labels(targets, count)),
        options(read_options(settings)) {
    labels.unknown = read_unknown(targets, count, views);
    options.start_weights = read_view_weights(start_weights, views);
    options.leave_one_out = leave_one_out;
    require(!leave_one_out || labels.root_weights.minCoeff() > 0,
            "rows to leave out must have weight");
  }

  py::handle targets, settings;
  Labels labels;
  Options options;
  bool wants_influence = false;
  Matrix<double> probes, probes_unknown;
};

// None unless the solution has left-out features.
py::object to_left_out(const Solution& solution, const Job& job,
                       const std::vector<Index>& positions, Index width) {
  const Matrix<double>& features = solution.left_out;
  if (features.size() == 0) return py::none();
  const Vector<double>& u = job.labels.root_weights;
  const Vector<double> weights = RowWeights(job.targets, u.size()).own.cwiseAbs2();
  RuleOptions options =
      read_rule_options(job.settings, job.targets.attr("class_factors"), positions, width);
  options.offset.setZero(features.cols());
  const Verdicts verdicts =
      released(job.settings.attr("threads").cast<int>(), [&](const Context& context) {
        return left_out_verdicts(context, solution, job.labels, weights, options);
      });
  const Vector<double> leads = margins(features, job.labels.class_bounds);
  return to_struct({{"hits", to_array(verdicts.hits)},
                    {"log_likelihoods", to_array(verdicts.log_likelihoods)},
                    {"margins", to_array(leads)},
                    {"mean_margin", py::float_(leads.dot(u.cwiseAbs2()) / u.squaredNorm())}});
}

template <typename MakeRidge>
py::object solve(const Job& job, double work, py::handle progress, const MakeRidge& make_ridge) {
  const Index class_count = py::len(job.targets.attr("classes"));
  const auto positions =
      classes_with_rows(job.targets, job.labels.class_bounds.back(), class_count);
  // The solver knows only the classes that have rows. The others get columns of zeros.
  const auto for_all_classes = [&](const Matrix<double>& columns) {
    if (columns.cols() == class_count) return to_array(columns);
    Result<double> wide(columns.rows(), class_count);
    wide.matrix.setZero();
    for (Index j = 0; j < columns.cols(); ++j) wide.matrix.col(positions[j]) = columns.col(j);
    return wide.array;
  };
  const auto by_class = [&](const Vector<double>& values) {
    return for_all_classes(values.transpose()).reshape({class_count});
  };
  const auto name = job.settings.attr("solver").cast<std::string>();
  const auto solver = name == "paper" ? solve_paper : name == "ridge" ? solve_ridge : solve_admm;
  Solution solution;
  std::optional<Influence> moved;
  const auto run = [&](const Context& context) {
    try {
      with_team(context, work, [&] {
        const auto ridge = make_ridge(context);
        solution = solver(context, job.labels, job.options, *ridge);
        if (job.wants_influence)
          moved = influence(context, job.labels, job.options, solution, *ridge, job.probes,
                            job.probes_unknown);
      });
    } catch (const Breakdown&) {
      solution.status = Status::kBrokenDown;
    }
  };
  released(job.settings.attr("threads").cast<int>(), run, progress);
  constexpr const char* kStatus[] = {"converged", "out of iterations", "out of precision",
                                     "broken down"};
  return to_struct(
      {{"status", py::str(kStatus[static_cast<int>(solution.status)])},
       {"coefficients", for_all_classes(solution.coefficients)},
       {"view_weights", to_array(solution.view_weights)},
       {"view_norms", to_array(solution.view_norms)},
       {"intercept", by_class(solution.intercept)},
       {"fitted", for_all_classes(solution.fitted)},
       {"left_out", to_left_out(solution, job, positions, class_count)},
       {"influence",
        !moved ? py::none()
               : to_struct({{"features", for_all_classes(moved->features)},
                            {"leverages", to_array(moved->leverages)},
                            {"intercept", by_class(moved->intercept)},
                            {"gains", by_class(moved->gains)},
                            {"degrees_of_freedom", py::float_(moved->degrees_of_freedom)}})},
       {"objectives", to_array(solution.objectives)},
       {"gap", py::float_(solution.gap)}});
}

py::object solve_samples(const py::array& source, py::handle targets, py::handle settings,
                         py::handle start_weights, bool leave_one_out, bool with_influence,
                         py::handle progress) {
  py::object solution = by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    const auto array = source.cast<Array<T>>();
    const ConstMapped<T> grams = as_grams(array);
    Job job(targets, grams.cols(), array.shape(0), settings, start_weights, leave_one_out);
    job.wants_influence = with_influence;
    return solve(job, 1.0 * grams.size() * grams.cols(), progress, [&](const Context& context) {
      return make_sample_ridge<T>(context, grams, job.labels.root_weights,
                                  job.options.fit_intercept);
    });
  });
  solution.attr("space") = "sample";
  return solution;
}

// A copy of more entries than this would cost more than it saves.
constexpr double kMostCopied = 1 << 25;

// Each iteration reads the rows twice, so dense ones are scaled once beforehand. That is done in
// their own precision S, before they are rounded to T, or a large mean would cost digits.
template <typename T, typename S>
const Rows<T>& scaled_copy(const Context& context, const Rows<S>& source,
                           std::pair<Matrix<T>, Rows<T>>& copy) {
  Matrix<S> scaled(source.count, source.width());
  densify<S>(context, source, scaled);
  if constexpr (std::is_same_v<T, S>) {
    copy.first.swap(scaled);
  } else {
    copy.first = scaled.template cast<T>();
  }
  return copy.second = {copy.first.data(), nullptr, nullptr, source.count, source.views};
}

py::object solve_features(py::handle samples, py::handle scaling, bool single_precision,
                          py::handle settings, py::handle start_weights, bool leave_one_out,
                          py::handle probes, py::handle progress) {
  py::object solution = with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using S = decltype(zero);
    Job job(samples, rows.count, rows.view_count(), settings, start_weights, leave_one_out);
    require(!rows.sparse() || !job.labels.unknown.size(), "rows with unknown parts must be dense");
    if ((job.wants_influence = !probes.is_none())) {
      const auto array = values_of(probes).cast<Array<double>>();
      job.probes = as_matrix(array, "the probes", kAnySize, rows.width());
      job.probes_unknown = read_unknown(probes, job.probes.rows(), rows.view_count());
    }
    const double work = rows.entries() * (rows.width() + 10 * count_parts(job.labels.class_bounds));
    std::pair<Matrix<float>, Rows<float>> single;
    std::pair<Matrix<S>, Rows<S>> own;
    return solve(job, work, progress, [&](const Context& context) {
      const auto ridge_on = [&](const auto& ready) {
        return make_feature_ridge(context, ready, job.labels, job.options.fit_intercept);
      };
      const bool is_vast = rows.entries() > kMostCopied && single_precision == (sizeof(S) == 4);
      if (rows.sparse() || (is_vast && !job.labels.unknown.size()))
        return ridge_on(static_cast<const Rows<S>&>(rows));
      return single_precision ? ridge_on(scaled_copy(context, rows, single))
                              : ridge_on(scaled_copy(context, rows, own));
    });
  });
  solution.attr("space") = "feature";
  return solution;
}

// For these views and rows of the Gram matrices. The targets are those rows alone.
py::object explained(const py::array& source, const Array<std::int64_t>& view_array,
                     const Array<std::int64_t>& row_array, py::handle targets, double shift,
                     int threads) {
  return by_dtype(source, [&](auto zero) {
    const auto array = source.cast<Array<decltype(zero)>>();
    const auto grams = as_grams(array);
    const auto views = as_vector(view_array, "views"), picks = as_vector(row_array, "rows");
    const Index n = grams.cols();
    require((views.array() >= 0 && views.array() < array.shape(0)).all() &&
                (picks.array() >= 0 && picks.array() < n).all(),
            "a view or a row is out of range");
    const Labels labels = read_labels(targets, picks.size());
    require(shift > 0 && labels.root_weights.minCoeff() > 0,
            "the shift and the weights must be positive");
    Matrix<double> found(views.size(), picks.size());
    released(threads, [&](const Context& context) {
      parallel_for(context, views.size(), 1.0 * found.size() * picks.size() * picks.size(),
                   [&](Index k) {
                     Matrix<double> gram =
                         grams.middleRows(views[k] * n, n)(picks, picks).template cast<double>();
                     found.row(k) = explained_alone(context, std::move(gram), labels, shift);
                   });
    });
    return to_array(found);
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

py::object bounded(py::handle samples, Index limit) {
  const Index count = py::len(samples.attr("weights"));
  Holder holder;
  const auto* keys = holder.hold<std::uint64_t>(samples.attr("keys"), "keys", {count});
  const auto* odds = holder.hold<double>(samples.attr("odds"), "odds", {count});
  const auto* weights = holder.hold<double>(samples.attr("weights"), "weights", {count});
  require(
      keys && odds && limit > 0 && std::all_of(odds, odds + count, [](double x) { return x > 0; }),
      "the samples must have keys and positive odds, and the limit must be positive");
  const Bounds bounds = class_bounds(samples, count);
  const Subsample found = released(1, [&](const Context& context) {
    return subsample(context, bounds, keys, odds, weights, limit);
  });
  return to_struct({{"rows", to_array(found.rows)},
                    {"weights", to_array(found.weights)},
                    {"shares", to_array(found.shares)}});
}

// `plan` is Python's `Reweighing`.
py::object reweigh(py::handle samples, py::handle scaling, py::handle plan, int threads) {
  return with_rows(samples, scaling, [&](auto, const auto& rows) {
    const RowWeights weights(samples, rows.count);
    const lwdr::Labels labels{class_bounds(samples, rows.count),
                              weights.own.cwiseProduct(weights.of_class)};
    const Bounds groups = as_bounds(plan.attr("groups"), "groups", rows.width());
    const auto quota_array = plan.attr("quotas").cast<Array<std::int64_t>>();
    const auto quotas = as_vector(quota_array, "quotas", count_parts(groups));
    for (Index g = 0; g < quotas.size(); ++g) {
      require(quotas[g] >= 0 && quotas[g] <= groups[g + 1] - groups[g], "quotas is out of range");
    }
    const lwdr::ReweighOptions options{groups,
                                       {quotas.begin(), quotas.end()},
                                       plan.attr("pool").cast<Index>(),
                                       plan.attr("least_rounds").cast<Index>(),
                                       plan.attr("ridge").cast<double>()};
    require(quotas.sum() > 0 && options.ridge > 0 && count_parts(labels.class_bounds) > 1 &&
                labels.root_weights.minCoeff() > 0,
            "reweighing needs a quota, a ridge, two classes and positive weights");
    return py::object(to_array(released(threads, [&](const Context& context) {
      return lwdr::reweigh_columns(context, rows, labels, options);
    })));
  });
}

}  // namespace

void bind_lwdr(py::module_& module) {
  module.def("solve_in_sample_space", &solve_samples, "grams"_a, "targets"_a, "settings"_a,
             "start_weights"_a, "leave_one_out"_a, "with_influence"_a, "progress"_a);
  module.def("solve_in_feature_space", &solve_features, "samples"_a, "scaling"_a,
             "single_precision"_a, "settings"_a, "start_weights"_a, "leave_one_out"_a, "probes"_a,
             "progress"_a);
  module.def("explained_by_view", &explained);
  module.def("reweigh_columns", &reweigh);
  module.def("subsample", &bounded);
  module.def("reduce_strata", &reduce);
}

}  // namespace viewfold::bindings

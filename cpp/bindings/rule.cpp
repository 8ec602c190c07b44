// LWDR's classification rule, and its models for rows that lack views.
#include "lwdr/rule.h"

#include <optional>

#include "bindings/labels.h"
#include "lwdr/pattern.h"
#include "lwdr/ridge.h"

namespace viewfold::bindings {
namespace {

Matrix<double> read_matrix(py::handle owner, const char* name, Index rows, Index cols) {
  const auto array = owner.attr(name).cast<Array<double>>();
  return as_matrix(array, name, rows, cols);
}

Vector<double> read_weights(py::handle owner, const char* name, Index size) {
  const auto array = owner.attr(name).cast<Array<double>>();
  const Vector<double> weights = as_vector(array, name, size);
  require(weights.allFinite() && (weights.array() >= 0).all(),
          "weights must be finite and not negative");
  return weights;
}

// Python's `Samples` whose values are features. Each class at `positions` must have some.
lwdr::ClassRows read_anchors(py::handle samples, const std::vector<Index>& positions,
                             Index class_count, Index width) {
  Matrix<double> features = read_matrix(samples, "values", kAnySize, width);
  const Index count = features.rows();
  lwdr::ClassRows anchors{std::move(features), class_bounds(samples, count),
                          read_weights(samples, "weights", count)};
  require(
      classes_with_rows(samples, count, class_count) == positions && anchors.weights.minCoeff() > 0,
      "the anchors must have positive weights, and the classes of the training rows");
  return anchors;
}

lwdr::LeftOutRows read_left_out(py::handle source, const lwdr::ClassRows& anchors,
                                const std::vector<Index>& positions) {
  const Index count = py::len(source.attr("weights")), width = anchors.features.cols();
  Holder holder;
  const auto* labels = sorted_labels(holder, source, count);
  const auto* own = holder.hold<std::int64_t>(source.attr("anchors"), "anchors", {count});
  require(own && count > 0, "some rows must be left out");
  std::vector<Index> classes(count);
  for (Index i = 0; i < count; ++i) {
    classes[i] =
        std::lower_bound(positions.begin(), positions.end(), labels[i]) - positions.begin();
    require(classes[i] < Index(positions.size()), "labels is out of range");
  }
  return {read_matrix(source, "features", count, width),
          read_matrix(source, "seen", count, width),
          classes,
          {own, own + count},
          read_weights(source, "removed", count),
          read_weights(source, "weights", count)};
}

py::object to_rule(lwdr::Rule& rule, const std::vector<Index>& positions) {
  return to_struct({{"offset", to_array(rule.offset)},
                    {"metric", to_array(rule.metric)},
                    {"anchors", moved(rule.anchors)},
                    {"class_bounds", to_array(rule.class_bounds)},
                    {"weights", to_array(rule.weights)},
                    {"quotas", to_array(rule.quotas)},
                    {"bias", to_array(rule.bias)},
                    {"gain", to_array(rule.gain)},
                    {"centres", to_array(rule.centres)},
                    {"sharpness", py::float_(rule.sharpness)},
                    {"reach", py::float_(rule.reach)},
                    {"class_positions", to_array(positions)}});
}

py::object fit(py::handle training, const Array<double>& fitted, py::handle anchor_rows,
               py::handle left_out_rows, const Array<double>& offset, bool hide_anchors,
               py::handle settings) {
  const auto features = as_matrix(fitted, "fitted");
  const Index count = features.rows(), width = features.cols();
  const std::vector<Index> positions = classes_with_rows(training, count, width);
  lwdr::RuleOptions options =
      read_rule_options(settings, training.attr("class_factors"), positions, width);
  options.offset = as_vector(offset, "offset", width);
  options.hide_anchors = hide_anchors;

  // The solver saw each row times its class's weight too, which says nothing of the class's spread.
  lwdr::ClassRows rows{RowWeights(training, count).of_class.cwiseInverse().asDiagonal() * features,
                       class_bounds(training, count), read_weights(training, "weights", count)};
  lwdr::ClassRows anchors = read_anchors(anchor_rows, positions, width, width);
  const lwdr::LeftOutRows left_out = read_left_out(left_out_rows, anchors, positions);
  lwdr::Rule rule = released(settings.attr("threads").cast<int>(), [&](const Context& context) {
    return fit_rule(context, std::move(rows), std::move(anchors), left_out, options);
  });
  return to_rule(rule, positions);
}

lwdr::ViewFeatures read_view_features(py::handle source, Index class_count) {
  lwdr::ViewFeatures all;
  const py::object anchors = source.attr("anchors");
  const Index d = py::len(source.attr("root")), count = py::len(anchors.attr("weights"));
  all.views = as_bounds(anchors.attr("bounds"), "bounds", d);
  all.counts = read_weights(source, "counts", count_parts(all.views));
  for (const double flag : read_weights(source, "learned", all.counts.size()))
    all.learned.push_back(flag > 0);
  all.positions = classes_with_rows(anchors, count, class_count);
  all.means = read_matrix(source, "means", class_count, d)(all.positions, Eigen::placeholders::all);
  all.root = read_matrix(source, "root", d, d);
  all.totals = read_weights(source, "totals", class_count)(all.positions);
  all.anchors = read_anchors(anchors, all.positions, class_count, d);
  all.left_out = read_left_out(source.attr("left_out"), all.anchors, all.positions);
  const auto has = anchors.attr("present").cast<Array<bool>>();
  all.has = as_matrix(has, "present", count, all.counts.size());
  require(all.left_out.weights.size() == count, "the left-out rows must be the anchors");
  require(all.totals.minCoeff() > 0, "each class of the anchors must have weight");
  return all;
}

// A model for each row of `patterns`, or None where rounding defeats its fit.
py::list fit_patterns(py::handle source, const Array<bool>& patterns, py::handle settings) {
  const py::object factors = source.attr("anchors").attr("class_factors");
  const Index width = py::len(factors);
  const lwdr::ViewFeatures all = read_view_features(source, width);
  const auto present = as_matrix(patterns, "patterns", kAnySize, all.counts.size());
  for (Index i = 0; i < present.rows(); ++i) {
    require((present.row(i).array() && all.counts.transpose().array() > 0).any(),
            "a pattern must have a view that some rows had");
  }
  lwdr::Options options = read_options(settings);
  options.fit_intercept = true;
  const lwdr::RuleOptions rule_options = read_rule_options(settings, factors, all.positions, width);
  std::vector<std::optional<lwdr::PatternModel>> models(present.rows());
  released(settings.attr("threads").cast<int>(), [&](const Context& context) {
    parallel_for(context, present.rows(), kWorthThreads * (present.rows() - 1), [&](Index i) {
      try {
        models[i] = fit_pattern(context, all, present.row(i).data(), options, rule_options);
      } catch (const lwdr::Breakdown&) {
      }
    });
  });
  py::list found;
  for (auto& model : models) {
    found.append(!model ? py::none()
                        : to_struct({{"coefficients", moved(model->coefficients)},
                                     {"intercept", to_array(model->intercept)},
                                     {"rule", to_rule(model->rule, all.positions)}}));
  }
  return found;
}

template <bool AsLogProbabilities>
py::object scores(const Array<double>& feature_array, py::handle source, int threads) {
  const auto features = as_matrix(feature_array, "features");
  const Index width = features.cols(), anchor_count = py::len(source.attr("anchors"));
  const Bounds bounds = as_bounds(source.attr("class_bounds"), "class_bounds", anchor_count);
  const Index class_count = count_parts(bounds);
  Holder holder;
  const auto vector = [&](const char* name, Index size) {
    const auto* data = holder.hold<double>(source.attr(name), name, {size});
    require(data, "a rule must have all of its arrays");
    return Eigen::Map<const Vector<double>>(data, size);
  };
  const auto matrix_or_empty = [&](const char* name, Index rows) {
    if (py::len(source.attr(name)) == 0) rows = 0;
    const auto* data = holder.hold<double>(source.attr(name), name, {rows, width});
    return ConstMapped<double>(data, rows, width, {width});
  };
  const lwdr::MappedRule rule{vector("offset", width),
                              matrix_or_empty("metric", width),
                              matrix_or_empty("anchors", anchor_count),
                              bounds,
                              vector("weights", anchor_count),
                              vector("quotas", class_count),
                              vector("bias", class_count),
                              vector("gain", class_count),
                              matrix_or_empty("centres", class_count),
                              source.attr("sharpness").cast<double>(),
                              source.attr("reach").cast<double>()};
  require((rule.quotas.array() > 0).all() && (rule.weights.array() > 0).all() &&
              (rule.gain.array() >= 0).all(),
          "weights, quotas and gain must be positive");
  const auto* positions =
      holder.hold<std::int64_t>(source.attr("class_positions"), "class_positions", {class_count});
  const auto in_range = [&](Index position) { return position >= 0 && position < width; };
  require(positions && class_count <= width &&
              std::all_of(positions, positions + class_count, in_range),
          "class_positions is out of range");
  require(rule.reach > 0 || !AsLogProbabilities, "a rule must be calibrated to give probabilities");
  Result<double> out(features.rows(), width);
  released(threads, [&](const Context& context) {
    class_scores(context, features, rule, out.matrix.leftCols(class_count));
    if (AsLogProbabilities) to_log_probabilities(context, rule, out.matrix.leftCols(class_count));
    // Classes without rows score below all others, by enough to have no probability.
    const double far = AsLogProbabilities || (rule.reach > 0 && rule.centres.size()) ? 1e3 : 1;
    for (Index i = 0; class_count < width && i < features.rows(); ++i) {
      const Eigen::RowVectorXd own = out.matrix.row(i).head(class_count);
      out.matrix.row(i).setConstant(own.minCoeff() - std::abs(own.minCoeff()) - far);
      for (Index j = 0; j < class_count; ++j) out.matrix(i, positions[j]) = own[j];
    }
  });
  return out.array;
}

}  // namespace

void bind_rule(py::module_& module) {
  module.def("fit_rule", &fit, "training"_a, "fitted"_a, "anchors"_a, "left_out"_a, "offset"_a,
             "hide_anchors"_a, "settings"_a);
  module.def("fit_patterns", &fit_patterns);
  module.def("class_scores", &scores<false>);
  module.def("log_probabilities", &scores<true>);
}

}  // namespace viewfold::bindings

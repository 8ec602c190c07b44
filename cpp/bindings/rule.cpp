// LWDR's classification rule.
#include "lwdr/rule.h"

#include "bindings/labels.h"

namespace viewfold::bindings {
namespace {

// The rows of `samples` in the classes at `positions`, with these features.
lwdr::ClassRows class_rows(py::handle samples, ConstMapped<double> features,
                           const std::vector<Index>& positions) {
  const Index count = features.rows();
  Holder holder;
  const auto* labels = sorted_labels(holder, samples, count);
  const auto* weights = holder.hold<double>(samples.attr("weights"), "weights", {count});
  require(weights, "the samples must have weights");
  Bounds bounds{0};
  for (const Index position : positions) {
    const auto [first, end] = std::equal_range(labels, labels + count, position);
    bounds.push_back(bounds.back() + (end - first));
  }
  require(bounds.back() == count, "the subsample must have no class that the training rows lack");
  return {features, bounds, Vector<double>::Map(weights, count)};
}

py::object fit(py::handle training, const Array<double>& fitted, py::handle subsample,
               const Array<double>& offset, const Array<double>& class_weights, Index neighbours,
               int threads) {
  const auto features = as_matrix(fitted, "fitted");
  const Index count = features.rows(), width = features.cols();
  const auto all_weights = as_vector(class_weights, "class_weights", width);
  const std::vector<Index> positions = classes_with_rows(training, count, width);
  lwdr::RuleOptions options{neighbours, as_vector(offset, "offset", width),
                            Vector<double>(positions.size())};
  for (std::size_t j = 0; j < positions.size(); ++j)
    options.class_weights[j] = all_weights[positions[j]];
  require(neighbours >= 0 && options.class_weights.minCoeff() > 0,
          "class_weights must be positive, and n_neighbors not negative");

  // The solver saw each row times its class's weight too, which says nothing of the class's spread.
  lwdr::ClassRows rows = class_rows(training, features, positions);
  const RowWeights weights(training, count);
  for (Index i = 0; i < count; ++i) rows.features.row(i) /= weights.of_class[i];
  const auto anchor_array = subsample.attr("values").cast<Array<double>>();
  lwdr::ClassRows anchors =
      class_rows(subsample, as_matrix(anchor_array, "values", kAnySize, width), positions);
  require((anchors.weights.array() > 0).all(), "the subsample's weights must be positive");

  lwdr::Rule rule = released(threads, [&](const Context& context) {
    return fit_rule(context, std::move(rows), std::move(anchors), options);
  });
  return to_struct({{"offset", to_array(rule.offset)},
                    {"metric", to_array(rule.metric)},
                    {"anchors", moved(rule.anchors)},
                    {"class_bounds", to_array(rule.class_bounds)},
                    {"weights", to_array(rule.weights)},
                    {"quotas", to_array(rule.quotas)},
                    {"bias", to_array(rule.bias)},
                    {"gain", to_array(rule.gain)},
                    {"centres", to_array(rule.centres)},
                    {"class_positions", to_array(positions)}});
}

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
                              matrix_or_empty("centres", class_count)};
  require((rule.quotas.array() > 0).all() && (rule.weights.array() > 0).all() &&
              (rule.gain.array() >= 0).all(),
          "weights, quotas and gain must be positive");
  const auto* positions =
      holder.hold<std::int64_t>(source.attr("class_positions"), "class_positions", {class_count});
  const auto in_range = [&](Index position) { return position >= 0 && position < width; };
  require(positions && class_count <= width &&
              std::all_of(positions, positions + class_count, in_range),
          "class_positions is out of range");
  Result<double> out(features.rows(), width);
  released(threads, [&](const Context& context) {
    class_scores(context, features, rule, out.matrix.leftCols(class_count));
    // Classes without rows score below all others.
    for (Index i = 0; class_count < width && i < features.rows(); ++i) {
      const Eigen::RowVectorXd own = out.matrix.row(i).head(class_count);
      out.matrix.row(i).setConstant(own.minCoeff() - std::abs(own.minCoeff()) - 1);
      for (Index j = 0; j < class_count; ++j) out.matrix(i, positions[j]) = own[j];
    }
  });
  return out.array;
}

}  // namespace

void bind_rule(py::module_& module) {
  module.def("fit_rule", &fit, "training"_a, "fitted"_a, "subsample"_a, "offset"_a,
             "class_weights"_a, "n_neighbors"_a, "threads"_a);
  module.def("class_scores", &scores);
}

}  // namespace viewfold::bindings

// The labels and settings of an LWDR problem, which several bindings read.
#pragma once

#include "bindings/convert.h"
#include "lwdr/problem.h"
#include "lwdr/rule.h"

namespace viewfold::bindings {

inline const std::int64_t* sorted_labels(Holder& holder, py::handle samples, Index count) {
  const auto* labels = holder.hold<std::int64_t>(samples.attr("labels"), "labels", {count});
  require(labels && std::is_sorted(labels, labels + count), "the rows must be sorted by class");
  return labels;
}

// The positions, among all classes, of those that have rows.
inline std::vector<Index> classes_with_rows(py::handle samples, Index count, Index class_count) {
  Holder holder;
  const auto* labels = sorted_labels(holder, samples, count);
  require(count > 0 && labels[0] >= 0 && labels[count - 1] < class_count, "labels is out of range");
  std::vector<Index> positions;
  std::unique_copy(labels, labels + count, std::back_inserter(positions));
  return positions;
}

// The bounds of the classes that have rows in Python's `Samples`.
inline Bounds class_bounds(py::handle samples, Index count) {
  Holder holder;
  const auto* labels = sorted_labels(holder, samples, count);
  Bounds bounds{0};
  while (bounds.back() < count) {
    bounds.push_back(std::upper_bound(labels, labels + count, labels[bounds.back()]) - labels);
  }
  return bounds;
}

inline lwdr::Options read_options(py::handle settings) {
  const auto number = [&](const char* name) { return settings.attr(name).cast<double>(); };
  const auto flag = [&](const char* name) { return settings.attr(name).cast<bool>(); };
  const lwdr::Options options{number("alpha"),
                              number("beta"),
                              number("gamma"),
                              flag("fit_intercept"),
                              flag("learn_view_weights"),
                              number("tol"),
                              settings.attr("max_iter").cast<Index>(),
                              {},
                              false};
  require(options.alpha >= 0 && options.beta > 0 && options.gamma > 0 && options.max_iter > 0,
          "beta, gamma and max_iter must be positive, and alpha not negative");
  return options;
}

// For the classes at `positions`, among the `width` that `class_factors` weighs. It has no offset.
inline lwdr::RuleOptions read_rule_options(py::handle settings, py::handle class_factors,
                                           const std::vector<Index>& positions, Index width) {
  const auto array = class_factors.cast<Array<double>>();
  const py::object given = settings.attr("n_neighbors");
  const lwdr::RuleOptions options{given.is_none() ? 0 : given.cast<Index>(),
                                  Vector<double>::Zero(width),
                                  as_vector(array, "class_factors", width)(positions)};
  require(options.neighbours >= 0 && options.class_weights.minCoeff() > 0,
          "class_factors must be positive, and n_neighbors not negative");
  return options;
}

}  // namespace viewfold::bindings

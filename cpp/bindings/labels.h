// The labels of Python's `Samples`, for LWDR's bindings.
#pragma once

#include "bindings/convert.h"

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

}  // namespace viewfold::bindings

// The labels of Python's `Samples`, for LWDR's bindings.
#pragma once

#include "bindings/convert.h"

namespace viewfold::bindings {

inline const std::int64_t* sorted_labels(Holder& holder, py::handle samples, Index count) {
  const auto* labels = holder.hold<std::int64_t>(samples.attr("labels"), "labels", {count});
  require(labels && std::is_sorted(labels, labels + count), "the rows must be sorted by class");
  return labels;
}

}  // namespace viewfold::bindings

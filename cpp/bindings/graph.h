// Checked conversions for graphs and for samples that are already scaled.
#pragma once

#include "bindings/convert.h"
#include "graph/affinity.h"

namespace viewfold::bindings {

// A copy of a SciPy CSR matrix, with every index and value checked.
Graph as_graph(const py::handle& matrix, const char* name, Index rows, Index cols);

// Python's `Weighting`.
Weighting as_weighting(const py::handle& source);

template <typename T>
void require_unscaled(const Rows<T>& rows) {
  require(rows.count > 0, "there must be at least one row");
  require(!rows.gain && !rows.centre && !rows.scale, "the rows must have no scaling left to apply");
}

}  // namespace viewfold::bindings

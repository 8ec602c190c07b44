#include "bindings/convert.h"

namespace viewfold::bindings {

void require_shape(const py::array& array, const char* name, std::initializer_list<Index> shape) {
  const auto fits = [](Index wanted, Index found) { return wanted == kAnySize || wanted == found; };
  if (std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim(), fits)) {
    return;
  }
  std::string wanted;
  for (const Index size : shape) {
    wanted += (wanted.empty() ? "" : ", ") + (size == kAnySize ? "any" : std::to_string(size));
  }
  throw py::value_error(name + (" has shape " + std::string(py::str(array.attr("shape")))) +
                        ", not (" + wanted + ")");
}

Bounds as_bounds(const py::handle& bounds, const char* name, Index total) {
  const auto array = bounds.cast<Array<std::int64_t>>();
  const auto values = as_vector(array, name);
  const Bounds parts(values.begin(), values.end());
  if (parts.size() < 2 || parts.front() != 0 || parts.back() != total ||
      std::adjacent_find(parts.begin(), parts.end(), std::greater_equal<>()) != parts.end()) {
    throw py::value_error(name + (" must rise from 0 to " + std::to_string(total)));
  }
  return parts;
}

template <typename T>
template <typename U>
const U* HeldRows<T>::hold(const py::handle& source, const char* name,
                           std::initializer_list<Index> shape) {
  if (source.is_none()) return nullptr;
  const auto array = source.cast<Array<U>>();
  require_shape(array, name, shape);
  held_.push_back(array);
  return array.data();
}

template <typename T>
void HeldRows<T>::hold_sparse(const py::handle& matrix, Index height, Index width) {
  require(matrix.attr("format").cast<std::string>() == "csr", "sparse rows must be in CSR format");
  const Index stored = py::len(matrix.attr("data"));
  this->values = hold<T>(matrix.attr("data"), "data", {stored});
  const auto* columns = hold<std::int64_t>(matrix.attr("indices"), "indices", {stored});
  const auto* starts = hold<std::int64_t>(matrix.attr("indptr"), "indptr", {height + 1});
  require(columns && starts && starts[0] == 0 && starts[height] <= stored &&
              std::is_sorted(starts, starts + height + 1),
          "the sparse matrix is malformed: indptr must rise from 0 to the number of entries");
  bool ordered = true;
  for (Index i = 0; i < height; ++i) {
    if (starts[i] == starts[i + 1]) continue;
    ordered &= columns[starts[i]] >= 0 && columns[starts[i + 1] - 1] < width;
    for (Index at = starts[i] + 1; at < starts[i + 1]; ++at)
      ordered &= columns[at - 1] < columns[at];
  }
  require(ordered, "the sparse matrix is malformed: its indices must rise within the columns");
  this->columns = columns;
  this->row_starts = starts;
}

template <typename T>
HeldRows<T>::HeldRows(const py::handle& rows) {
  const py::object values = rows.attr("values"), index = rows.attr("picks");
  require(py::len(values.attr("shape")) == 2, "values must have two dimensions");
  const auto [height, width] = values.attr("shape").cast<std::pair<Index, Index>>();
  if (py::isinstance<py::array>(values)) {
    this->values = hold<T>(values, "values", {height, width});
  } else {
    hold_sparse(values, height, width);
  }
  this->views = as_bounds(rows.attr("bounds"), "bounds", width);
  const Index count = this->count = index.is_none() ? height : py::len(index);
  this->index = hold<std::int64_t>(index, "picks", {count});
  const auto in_range = [height = height](Index i) { return i >= 0 && i < height; };
  require(!this->index || std::all_of(this->index, this->index + count, in_range),
          "picks is out of range");
  this->gain = hold<double>(rows.attr("gain"), "gain", {count, this->view_count()});
  this->root_weight = hold<double>(rows.attr("lift"), "lift", {count, this->view_count()});
  this->centre = hold<double>(rows.attr("centre"), "centre", {width});
  this->scale = hold<double>(rows.attr("scale"), "scale", {width});
}

template class HeldRows<float>;
template class HeldRows<double>;

Context make_context(int threads, py::handle progress) {
  const auto poll = [] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
  if (progress.is_none()) return Context(threads, poll);
  return Context(threads, poll, [progress](double measure) {
    const py::gil_scoped_acquire acquire;
    progress(measure);
  });
}

}  // namespace viewfold::bindings

#include "bindings/convert.h"

#include <cmath>
#include <cstring>
#include <optional>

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

py::object to_struct(std::initializer_list<std::pair<const char*, py::object>> fields) {
  py::object result = py::module_::import("types").attr("SimpleNamespace")();
  for (const auto& [name, value] : fields) py::setattr(result, name, value);
  return result;
}

py::object values_of(py::handle samples) { return py::getattr(samples, "values", samples); }

RowWeights::RowWeights(py::handle samples, Index count)
    : own(Vector<double>::Ones(count)), of_class(own) {
  Holder holder;
  if (const auto* weights = holder.hold<double>(samples.attr("weights"), "weights", {count})) {
    for (Index i = 0; i < count; ++i) own[i] = std::sqrt(weights[i]);
  }
  const py::object by_class = samples.attr("class_factors");
  if (const auto* weights = holder.hold<double>(by_class, "class_factors", {kAnySize})) {
    const auto* labels = holder.hold<std::int64_t>(samples.attr("labels"), "labels", {count});
    const Index class_count = py::len(by_class);
    for (Index i = 0; i < count; ++i) {
      require(labels && labels[i] >= 0 && labels[i] < class_count, "labels is out of range");
      of_class[i] = std::sqrt(weights[labels[i]]);
    }
  }
  require(std::isfinite(own.sum() + of_class.sum()), "weights must be finite and not negative");
}

template <typename T>
void HeldRows<T>::hold_sparse(py::handle matrix, Index height, Index width) {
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

// A scatter row, of weight zero, is never centred, and only its class's weight multiplies it.
template <typename T>
void HeldRows<T>::set_gains(py::handle samples, const std::vector<char>& unit_rows, bool weighted) {
  const Index count = this->count, views = this->view_count();
  const auto* present = hold<bool>(samples.attr("present"), "present", {count, views});
  if (present && !std::memchr(present, false, count * views)) present = nullptr;
  std::optional<RowWeights> weights;
  if (weighted && !samples.attr("weights").is_none()) {
    weights.emplace(samples, count);
    if ((weights->own.array() == 1 && weights->of_class.array() == 1).all()) weights.reset();
  }
  const double* lengths = nullptr;
  if (std::count(unit_rows.begin(), unit_rows.end(), true)) {
    lengths = hold<double>(samples.attr("squared_lengths"), "squared_lengths", {count, views});
    require(lengths, "rows of unit length must have squared_lengths");
  }
  if (!present && !weights && !lengths) return;

  gains_.resize(count, views);
  if (present || weights) root_weights_.resize(count, views);
  for (Index i = 0, at = 0; i < count; ++i) {
    const double of_class = weights ? weights->of_class[i] : 1;
    const double root = weights ? weights->own[i] * of_class : 1;
    for (Index k = 0; k < views; ++k, ++at) {
      const double has = !present || present[at];
      const bool divides = lengths && unit_rows[k] && lengths[at] > 0;
      gains_(i, k) = (root > 0 ? root : of_class) * (divides ? has / std::sqrt(lengths[at]) : has);
      if (root_weights_.size()) root_weights_(i, k) = root * has;
    }
  }
  this->gain = gains_.data();
  this->root_weight = root_weights_.size() ? root_weights_.data() : nullptr;
}

template <typename T>
HeldRows<T>::HeldRows(py::handle samples, py::handle scaling, bool weighted) {
  const py::object values = values_of(samples);
  require(py::len(values.attr("shape")) == 2, "values must have two dimensions");
  const auto [height, width] = values.attr("shape").cast<std::pair<Index, Index>>();
  if (py::isinstance<py::array>(values)) {
    this->values = hold<T>(values, "values", {height, width});
  } else {
    hold_sparse(values, height, width);
  }
  if (values.is(samples)) {
    require(scaling.is_none() && width > 0, "a bare matrix must have columns, and no scaling");
    this->count = height;
    this->views = {0, width};
    return;
  }
  this->views = as_bounds(samples.attr("bounds"), "bounds", width);
  const py::object picks = samples.attr("picks");
  const Index count = this->count = picks.is_none() ? height : py::len(picks);
  this->index = hold<std::int64_t>(picks, "picks", {count});
  const auto in_range = [height = height](Index i) { return i >= 0 && i < height; };
  require(!this->index || std::all_of(this->index, this->index + count, in_range),
          "picks is out of range");
  std::vector<char> unit_rows;
  if (!scaling.is_none()) {
    for (const py::handle flag : scaling.attr("unit_rows")) unit_rows.push_back(flag.cast<bool>());
    require(Index(unit_rows.size()) == this->view_count(), "unit_rows must have one flag a view");
    this->centre = hold<double>(scaling.attr("centre"), "centre", {width});
    this->scale = hold<double>(scaling.attr("scale"), "scale", {width});
  }
  set_gains(samples, unit_rows, weighted);
}

template <typename T>
HeldRows<T>& HeldRows<T>::with_unknown(py::handle samples) {
  const py::object given = py::getattr(samples, "unknown", py::none());
  this->unknown = hold<double>(given, "unknown", {this->count, 1});
  const auto is_length = [](double x) { return x >= 0 && std::isfinite(x); };
  require(!this->unknown || std::all_of(this->unknown, this->unknown + this->count, is_length),
          "unknown must be finite, and not negative");
  return *this;
}

template class HeldRows<float>;
template class HeldRows<double>;

void WithoutGil::with_gil(const std::function<bool()>& succeeds) const {
  std::exception_ptr error;
  PyEval_RestoreThread(state_);
  if (!succeeds()) error = std::make_exception_ptr(py::error_already_set());
  PyEval_SaveThread();
  if (error) std::rethrow_exception(error);
}

Context WithoutGil::context(int threads, py::handle progress) const {
  const auto poll = [this] { with_gil([] { return PyErr_CheckSignals() == 0; }); };
  if (progress.is_none()) return Context(threads, poll);
  return Context(threads, poll, [this, progress](double measure) {
    with_gil([&] {
      PyObject* result = PyObject_CallFunction(progress.ptr(), "d", measure);
      Py_XDECREF(result);
      return result != nullptr;
    });
  });
}

}  // namespace viewfold::bindings

// Checked conversions between Python's arrays and the core's types, shared by all bindings.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string>

#include "linalg/matrix.h"
#include "parallel/parallel.h"
#include "rows/rows.h"

namespace viewfold::bindings {

namespace py = pybind11;
using namespace py::literals;

// NumPy's NPY_ARRAY_ALIGNED, for which pybind11 has no public name.
constexpr int kAligned = 0x0100;

// C-ordered and aligned. Anything else is converted.
template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast | kAligned>;

constexpr Index kAnySize = -1;

inline void require(bool holds, const char* problem) {
  if (!holds) throw py::value_error(problem);
}

// Raises unless the array has this shape. kAnySize matches every length.
void require_shape(const py::array& array, const char* name, std::initializer_list<Index> shape);

template <typename T>
ConstMapped<T> as_matrix(const Array<T>& array, const char* name, Index rows = kAnySize,
                         Index cols = kAnySize) {
  require_shape(array, name, {rows, cols});
  return {array.data(), array.shape(0), array.shape(1), {array.shape(1)}};
}

template <typename T>
Eigen::Map<const Vector<T>> as_vector(const Array<T>& array, const char* name,
                                      Index size = kAnySize) {
  require_shape(array, name, {size});
  return {array.data(), array.shape(0)};
}

// A partition of [0, total) into parts that are not empty.
Bounds as_bounds(const py::handle& bounds, const char* name, Index total);

// A new array, and the matrix through which the core fills it.
template <typename T>
struct Result {
  Result(Index rows, Index cols)
      : array({rows, cols}), matrix(array.mutable_data(), rows, cols, {cols}) {}
  Array<T> array;
  Mapped<T> matrix;
};

template <typename T>
Array<T> to_array(const Matrix<T>& matrix) {
  return Array<T>({matrix.rows(), matrix.cols()}, matrix.data());
}
template <typename T>
Array<T> to_array(const Vector<T>& vector) {
  return Array<T>(vector.size(), vector.data());
}
template <typename T>
Array<T> to_array(const std::vector<T>& vector) {
  return Array<T>(static_cast<Index>(vector.size()), vector.data());
}

// An array that takes over the matrix's memory.
template <typename T>
Array<T> moved(Matrix<T>& matrix) {
  auto* owned = new Matrix<T>(std::move(matrix));
  const py::capsule owner(owned, [](void* data) { delete static_cast<Matrix<T>*>(data); });
  return Array<T>({owned->rows(), owned->cols()}, owned->data(), owner);
}

// A result with named fields. The package's _core.pyi declares those of each one.
py::object to_struct(std::initializer_list<std::pair<const char*, py::object>> fields);

// Checks arrays, and keeps them alive for as long as the core reads them.
class Holder {
 public:
  // The data of `source`, which must have this shape, or null if it is None.
  template <typename U>
  const U* hold(py::handle source, const char* name, std::initializer_list<Index> shape) {
    if (source.is_none()) return nullptr;
    const auto array = source.cast<Array<U>>();
    require_shape(array, name, shape);
    held_.push_back(array);
    return array.data();
  }

 private:
  std::vector<py::object> held_;
};

// The weights of the rows of Python's `Samples`.
struct RowWeights {
  RowWeights(py::handle samples, Index count);

  Vector<double> own;       // the root of each row's weight
  Vector<double> of_class;  // the root of its class's weight
};

// Z for Python's `Samples`, or a bare matrix, under a `Scaling` or None.
template <typename T>
class HeldRows : public Rows<T>, private Holder {
 public:
  explicit HeldRows(py::handle samples, py::handle scaling = Py_None, bool weighted = true);
  HeldRows(const HeldRows&) = delete;

  // Also takes the `unknown` of samples that have one view.
  HeldRows& with_unknown(py::handle samples);

 private:
  void hold_sparse(py::handle matrix, Index height, Index width);
  void set_gains(py::handle samples, const std::vector<char>& unit_rows, bool weighted);

  Matrix<double> gains_, root_weights_;
};

// The matrix of a `Samples`, or a bare matrix itself.
py::object values_of(py::handle samples);

// Calls body(T{}) with T = float if `array` (dense or sparse) holds float32, else with double.
template <typename Body>
py::object by_dtype(const py::handle& array, const Body& body) {
  const bool single = array.attr("dtype").cast<py::dtype>().num() == py::dtype::num_of<float>();
  return single ? py::object(body(float{})) : py::object(body(double{}));
}

// Calls body(T{}, rows), in the precision of the samples.
template <typename Body>
py::object with_rows(py::handle samples, py::handle scaling, const Body& body,
                     bool weighted = true) {
  return by_dtype(values_of(samples), [&](auto zero) {
    return body(zero, HeldRows<decltype(zero)>(samples, scaling, weighted));
  });
}

// Lets go of the GIL while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { PyEval_RestoreThread(state_); }

  // Honours Ctrl-C, and calls `progress(measure)`, unless it is None, after each iteration.
  Context context(int threads, py::handle progress) const;

 private:
  void with_gil(const std::function<bool()>& succeeds) const;

  PyThreadState* state_;
};

// Runs work(context) without the GIL.
template <typename Work>
auto released(int threads, const Work& work, py::handle progress = Py_None) {
  const WithoutGil release;
  return work(release.context(threads, progress));
}

}  // namespace viewfold::bindings

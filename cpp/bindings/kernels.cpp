// Radial kernels, and what LWDR does to the matrix of any kernel.
#include "bindings/convert.h"
#include "lwdr/kernel_matrix.h"
#include "rows/radial.h"

namespace viewfold::bindings {
namespace {

// An array that the core overwrites, such as some columns of a table. A copy would lose the result.
template <typename T>
Mapped<T> as_output(py::array& array, Index rows, Index cols) {
  constexpr Index kItem = sizeof(T);
  require_shape(array, "the output", {rows, cols});
  const Index stride = rows > 1 ? array.strides(0) : cols * kItem;
  require(py::isinstance<py::array_t<T>>(array) && (array.flags() & kAligned) && array.size() > 0 &&
              (cols == 1 || array.strides(1) == kItem) && stride % kItem == 0 &&
              stride >= cols * kItem,
          "the output must be stored by row, in the right precision");
  return {static_cast<T*>(array.mutable_data()), rows, cols, {stride / kItem}};
}

// Calls body(T{}, kernel), in the precision of the basis.
template <typename Body>
py::object with_kernel(const std::string& profile, double gamma, py::handle basis,
                       const Body& body) {
  require(values_of(basis).is(basis), "the basis must be a bare matrix");
  return with_rows(basis, py::none(), [&](auto zero, const auto& rows) {
    require(rows.count > 0, "the basis must have a row");
    return body(zero, RadialKernel<decltype(zero)>{profile, gamma, rows});
  });
}

py::object radial_gram(const std::string& profile, double gamma, py::handle basis, py::array out,
                       int threads) {
  return with_kernel(profile, gamma, basis, [&](auto zero, const auto& kernel) {
    auto matrix = as_output<decltype(zero)>(out, kernel.basis.count, kernel.basis.count);
    released(threads, [&](const Context& context) { kernel.gram(context, matrix); });
    return out;
  });
}

py::object radial_product(const std::string& profile, double gamma, py::handle basis,
                          py::handle samples, py::handle scaling, py::handle mixtures,
                          py::handle offset, py::array out, int threads) {
  return with_kernel(profile, gamma, basis, [&](auto zero, const auto& kernel) {
    using T = decltype(zero);
    const auto compute = [&](auto, const auto& rows) {
      require(rows.width() == kernel.basis.width(), "the rows must be as wide as the basis");
      require(!kernel.basis.sparse() || (rows.sparse() && !rows.centre),
              "a sparse basis needs sparse rows that are not centred");
      if (mixtures.is_none()) {
        auto matrix = as_output<T>(out, rows.count, kernel.basis.count);
        released(threads, [&](const Context& context) { kernel.matrix(context, rows, matrix); });
        return out;
      }
      const auto array = mixtures.cast<Array<T>>();
      const auto right = as_matrix(array, "mixtures", kAnySize, kernel.basis.count);
      const Vector<T> shift = as_vector(offset.cast<Array<T>>(), "offset", right.rows());
      auto matrix = as_output<T>(out, rows.count, right.rows());
      released(threads, [&](const Context& context) {
        kernel.product(context, rows, right, shift, matrix);
      });
      return out;
    };
    return with_rows(samples, scaling, compute, /*weighted=*/false);
  });
}

py::object centre_kernel(py::array source, const Array<double>& weights, double size, double least,
                         int threads) {
  return by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    auto matrix = as_output<T>(source, weights.size(), weights.size());
    const Vector<double> roots = as_vector(weights, "weights", matrix.rows()).cwiseSqrt();
    const lwdr::Centring found = released(threads, [&](const Context& context) {
      return lwdr::centre_kernel<T>(context, matrix, roots, size, least);
    });
    return to_struct({{"means", to_array(found.means)}, {"gain", py::float_(found.gain)}});
  });
}

py::object independent_rows(py::array source, double tolerance, int threads) {
  auto matrix = as_output<double>(source, py::len(source), py::len(source));
  require(tolerance > 0 && matrix.allFinite(), "tolerance must be positive, and the matrix finite");
  lwdr::Pivots found;
  released(threads, [&](const Context& context) {
    with_team(context, 0.5 * matrix.size() * matrix.rows(),
              [&] { found = lwdr::independent_rows(context, matrix, tolerance); });
  });
  return to_struct({{"rows", to_array(found.rows)}, {"inverse_root", moved(found.inverse_root)}});
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.def("radial_gram", &radial_gram);
  module.def("radial_product", &radial_product);
  module.def("centre_kernel", &centre_kernel);
  module.def("independent_rows", &independent_rows);
}

}  // namespace viewfold::bindings

// Passes over the samples, for the input checks, scalings and kernels that both methods share.
#include "rows/rows.h"

#include "bindings/convert.h"
#include "linalg/products.h"
#include "rows/gram.h"
#include "rows/statistics.h"

namespace viewfold::bindings {
namespace {

py::object scan(py::handle source, bool with_keys, int threads) {
  return with_rows(source, [&](auto, const auto& rows) {
    require(!rows.gain, "scan_rows takes rows without a gain");
    Result<double> lengths(rows.count, rows.view_count());
    Array<std::uint64_t> keys(with_keys ? rows.count : 0);
    std::uint64_t* key_data = with_keys ? keys.mutable_data() : nullptr;
    released(threads,
             [&](const Context& context) { scan_rows(context, rows, lengths.matrix, key_data); });
    return py::make_tuple(lengths.array, keys);
  });
}

py::object moments(py::handle source, int threads) {
  return with_rows(source, [&](auto, const auto& rows) {
    const ColumnMoments found =
        released(threads, [&](const Context& context) { return column_moments(context, rows); });
    return py::make_tuple(to_array(found.mean), to_array(found.variance));
  });
}

py::object levels(py::handle source) {
  return with_rows(source, [&](auto, const auto& rows) {
    return to_array(
        released(1, [&](const Context& context) { return constant_values(context, rows); }));
  });
}

py::object dense(py::handle source, int threads) {
  return with_rows(source, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    Result<T> out(rows.count, rows.width());
    released(threads, [&](const Context& context) { densify<T>(context, rows, out.matrix); });
    return out.array;
  });
}

py::object grams(py::handle source, int threads) {
  return with_rows(source, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    Result<T> out(rows.view_count() * rows.count, rows.count);
    released(threads, [&](const Context& context) { sample_grams<T>(context, rows, out.matrix); });
    return out.array.reshape({rows.view_count(), rows.count, rows.count});
  });
}

template <bool Back>
py::object product(py::handle source, py::handle right, int threads) {
  return with_rows(source, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    const auto array = right.cast<Array<T>>();
    const auto matrix = as_matrix(array, "the right factor", Back ? rows.count : rows.width());
    Result<T> out(Back ? rows.width() : rows.count, matrix.cols());
    released(threads, [&](const Context& context) {
      (Back ? back_project<T> : project<T>)(context, rows, matrix, out.matrix);
    });
    return out.array;
  });
}

// NumPy's own change of order walks one of the two arrays against the cache, on one thread.
py::object row_major(const py::array& source, int threads) {
  return by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    constexpr Index kItem = sizeof(T);
    require_shape(source, "values", {kAnySize, kAnySize});
    require(py::isinstance<py::array_t<T>>(source) && source.strides(0) == kItem &&
                source.strides(1) % kItem == 0 && source.strides(1) >= source.shape(0) * kItem &&
                (source.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_),
            "values must be aligned floats, stored by column");
    const ConstMapped<T> columns(static_cast<const T*>(source.data()), source.shape(1),
                                 source.shape(0), {source.strides(1) / kItem});
    Result<T> out(columns.cols(), columns.rows());
    released(threads, [&](const Context& context) {
      parallel_blocks(
          context, columns.cols(), 128, kStreamCost * columns.size(), [&](Index first, Index size) {
            transpose<T>(columns.middleCols(first, size), out.matrix.middleRows(first, size));
          });
    });
    return out.array;
  });
}

}  // namespace

void bind_rows(py::module_& module) {
  module.def("scan_rows", &scan);
  module.def("column_moments", &moments);
  module.def("constant_levels", &levels);
  module.def("densify", &dense);
  module.def("sample_grams", &grams);
  module.def("project", &product<false>);
  module.def("back_project", &product<true>);
  module.def("row_major", &row_major);
}

}  // namespace viewfold::bindings

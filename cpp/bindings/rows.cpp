// Passes over the samples, for the input checks, scalings and kernels that both methods share.
#include "rows/rows.h"

#include "bindings/convert.h"
#include "linalg/cholesky.h"
#include "linalg/products.h"
#include "rows/cells.h"
#include "rows/gram.h"
#include "rows/sparsify.h"
#include "rows/statistics.h"
#include "rows/whiten.h"

namespace viewfold::bindings {
namespace {

py::object scan(py::handle samples, bool with_keys, int threads) {
  return with_rows(samples, py::none(), [&](auto, const auto& rows) {
    require(!rows.gain, "the samples to scan must have no weights or missing views");
    Result<double> lengths(rows.count, rows.view_count());
    Array<std::uint64_t> keys(with_keys ? rows.count : 0);
    std::uint64_t* key_data = with_keys ? keys.mutable_data() : nullptr;
    released(threads,
             [&](const Context& context) { scan_rows(context, rows, lengths.matrix, key_data); });
    return to_struct(
        {{"squared_lengths", lengths.array}, {"keys", with_keys ? py::object(keys) : py::none()}});
  });
}

py::object moments(py::handle samples, py::handle scaling, int threads) {
  return with_rows(samples, scaling, [&](auto, const auto& rows) {
    const ColumnMoments found =
        released(threads, [&](const Context& context) { return column_moments(context, rows); });
    return to_struct({{"mean", to_array(found.mean)}, {"variance", to_array(found.variance)}});
  });
}

py::object constants(py::handle samples) {
  const auto find = [&](auto, const auto& rows) {
    return to_array(
        released(1, [&](const Context& context) { return constant_values(context, rows); }));
  };
  return with_rows(samples, py::none(), find, /*weighted=*/false);
}

py::object survey(py::handle samples, int threads, bool finds_gross) {
  const auto find = [&](auto, const auto& rows) {
    const CellSurvey found = released(
        threads, [&](const Context& context) { return survey_cells(context, rows, finds_gross); });
    return to_struct({{"count", to_array(found.count)},
                      {"mean", to_array(found.mean)},
                      {"low", to_array(found.low)},
                      {"high", to_array(found.high)},
                      {"sound_low", to_array(found.sound_low)},
                      {"sound_high", to_array(found.sound_high)}});
  };
  return with_rows(samples, py::none(), find, /*weighted=*/false);
}

py::object as_dense_matrix(py::handle samples, py::handle scaling, int threads) {
  return with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    Result<T> out(rows.count, rows.width());
    released(threads, [&](const Context& context) { densify<T>(context, rows, out.matrix); });
    return out.array;
  });
}

py::object scale_in_place(py::handle samples, py::handle scaling, int threads) {
  return with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    require(!rows.sparse() && !rows.index, "the samples to overwrite must be all of a dense array");
    auto array = values_of(samples).cast<Array<T>>();
    Mapped<T> out(array.mutable_data(), rows.count, rows.width(), {rows.width()});
    released(threads, [&](const Context& context) {
      parallel_blocks(context, rows.count, ceil_div(1 << 12, rows.width()),
                      kStreamCost * out.size(), [&](Index first, Index size) {
                        Matrix<T> tile(size, rows.width());
                        load_tile<T>(rows, first, 0, tile);
                        std::copy_n(tile.data(), tile.size(), &out(first, 0));
                      });
    });
    return array;
  });
}

py::object as_sparse_matrix(py::handle samples, py::handle scaling, int threads) {
  return with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    const auto starts =
        released(threads, [&](const Context& context) { return count_non_zeros(context, rows); });
    Array<T> data(starts.back());
    Array<std::int64_t> indices(starts.back());
    T* const values = data.mutable_data();
    std::int64_t* const columns = indices.mutable_data();
    released(threads,
             [&](const Context& context) { sparsify(context, rows, starts, columns, values); });
    return to_struct({{"data", data}, {"indices", indices}, {"indptr", to_array(starts)}});
  });
}

py::object grams(py::handle samples, py::handle scaling, int threads, bool single) {
  return with_rows(samples, scaling, [&](auto own, const auto& rows) {
    const auto compute = [&](auto zero) -> py::object {
      using T = decltype(zero);
      Result<T> out(rows.view_count() * rows.count, rows.count);
      released(threads,
               [&](const Context& context) { sample_grams<T>(context, rows, out.matrix); });
      return out.array.reshape({rows.view_count(), rows.count, rows.count});
    };
    return single && !rows.sparse() ? compute(0.0f) : compute(own);
  });
}

// A projection describes each row by itself, so only the back projection counts the weights.
template <bool Back, bool ByView = false>
py::object product(py::handle samples, py::handle scaling, py::handle right, int threads) {
  const auto compute = [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    const auto array = right.cast<Array<T>>();
    const auto matrix = as_matrix(array, "the right factor", Back ? rows.count : rows.width());
    Result<T> out(Back ? rows.width() : rows.count,
                  matrix.cols() * (ByView ? rows.view_count() : 1));
    released(threads, [&](const Context& context) {
      Back ? back_project<T>(context, rows, matrix, out.matrix)
           : project<T>(context, rows, matrix, out.matrix, ByView);
    });
    return out.array;
  };
  return with_rows(samples, scaling, compute, /*weighted=*/Back);
}

// sign(x) √|x| of every entry, in a new array of the same shape.
py::object signed_roots(const py::array& source, int threads) {
  return by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    const auto values = source.cast<Array<T>>();
    Array<T> roots(std::vector<py::ssize_t>(values.shape(), values.shape() + values.ndim()));
    const auto from = Vector<T>::Map(values.data(), values.size()).array();
    auto to = Vector<T>::Map(roots.mutable_data(), roots.size());
    released(threads, [&](const Context& context) {
      parallel_blocks(context, to.size(), 1 << 14, kStreamCost * to.size(), [&](Index at, Index n) {
        to.segment(at, n) = from.segment(at, n).abs().sqrt();
        for (Index i = at; i < at + n; ++i) to[i] = std::copysign(to[i], from[i]);
      });
    });
    return roots;
  });
}

py::object whiten(py::handle samples, py::handle scaling, py::handle guess, double ridge,
                  int threads) {
  return with_rows(samples, scaling, [&](auto zero, const auto& rows) {
    using T = decltype(zero);
    const auto array = guess.cast<Array<T>>();
    const auto first = as_matrix(array, "guess", rows.width());
    require(ridge > 0 && first.cols() > 0, "ridge must be positive, and guess have a column");
    return to_array(released(threads, [&](const Context& context) {
      return whitening<T>(context, rows, first, ridge);
    }));
  });
}

// U with UᵀU = M, and M⁻¹b.
py::object solve_positive(const Array<double>& matrix, const Array<double>& right, int threads) {
  const auto b = as_matrix(right, "right");
  Result<double> root(b.rows(), b.rows()), solution(b.rows(), b.cols());
  root.matrix = as_matrix(matrix, "matrix", b.rows(), b.rows());
  solution.matrix = b;
  const bool definite = released(threads, [&](const Context& context) {
    bool done = false;
    with_team(context, 1.0 * b.rows() * b.rows() * (b.rows() / 6 + b.cols()), [&] {
      if ((done = cholesky<double>(context, root.matrix)))
        solve_cholesky<double>(context, root.matrix, solution.matrix);
    });
    return done;
  });
  require(definite, "the matrix must be positive definite");
  root.matrix.triangularView<Eigen::StrictlyLower>().setZero();
  return to_struct({{"root", root.array}, {"solution", solution.array}});
}

// A blocked, threaded transpose. NumPy's own copy misses the cache on one of the two arrays.
py::object row_major(const py::array& source, int threads) {
  return by_dtype(source, [&](auto zero) {
    using T = decltype(zero);
    constexpr Index kItem = sizeof(T);
    require_shape(source, "values", {kAnySize, kAnySize});
    require(py::isinstance<py::array_t<T>>(source) && source.strides(0) == kItem &&
                source.strides(1) % kItem == 0 && source.strides(1) >= source.shape(0) * kItem &&
                (source.flags() & kAligned),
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
  module.def("constant_values", &constants);
  module.def("densify", &as_dense_matrix);
  module.def("scale_in_place", &scale_in_place);
  module.def("sparsify", &as_sparse_matrix);
  module.def("sample_grams", &grams, "rows"_a, "scaling"_a, "threads"_a, "single"_a = false);
  module.def("project", &product<false>);
  module.def("project_views", &product<false, true>);
  module.def("signed_roots", &signed_roots);
  module.def("whitening", &whiten);
  module.def("solve_positive", &solve_positive);
  module.def("survey_cells", &survey, "samples"_a, "threads"_a, "finds_gross"_a = true);
  module.def("back_project", &product<true>);
  module.def("row_major", &row_major);
}

}  // namespace viewfold::bindings

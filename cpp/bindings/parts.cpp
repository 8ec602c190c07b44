// The core's numerical building blocks, which only tests/core calls directly.
#include <atomic>

#include "bindings/graph.h"
#include "graph/spectrum.h"
#include "linalg/cholesky.h"
#include "linalg/eigen_batch.h"
#include "lwdr/shrink.h"

namespace viewfold::bindings {
namespace parts {

// c after the product of a and b is assigned to it (sign 0), added (1) or subtracted (-1). The
// form is "ab", "a'b" or "a'a". It works on a copy of c whose rows are padded, as a block's are.
template <typename T>
Array<T> product(const std::string& form, const Array<T>& left, const Array<T>& right,
                 const Array<T>& start, int sign, int threads) {
  const bool plain = form == "ab";
  const auto a = as_matrix(left, "a");
  const auto b =
      as_matrix(right, "b", plain ? a.cols() : a.rows(), form == "a'a" ? a.cols() : kAnySize);
  const auto before = as_matrix(start, "c", plain ? a.rows() : a.cols(), b.cols());
  const Update update = sign == 0 ? Update::kSet : sign > 0 ? Update::kAdd : Update::kSubtract;
  Workspace<T> c(before.rows(), before.cols());
  c = before;
  released(threads, [&](const Context& context) {
    if (plain) return multiply<T>(context, a, b, c, update);
    if (form == "a'b") return multiply_transposed<T>(context, a, b, c, update);
    multiply_symmetric<T>(context, a, c, update);
    mirror_upper<T>(context, c);
  });
  Result<T> after(c.rows(), c.cols());
  after.matrix = c;
  return after.array;
}

// U, M⁻¹b and the diagonal of M⁻¹, or None if M is not positive definite.
template <typename T>
py::object cholesky_solve(const Array<T>& matrix, const Array<T>& right, int threads) {
  const auto b = as_matrix(right, "b");
  Result<T> factor(b.rows(), b.rows()), solution(b.rows(), b.cols());
  factor.matrix = as_matrix(matrix, "matrix", b.rows(), b.rows());
  solution.matrix = b;
  Vector<double> diagonal;
  const bool definite = released(threads, [&](const Context& context) {
    if (!cholesky<T>(context, factor.matrix)) return false;
    solve_cholesky<T>(context, factor.matrix, solution.matrix);
    diagonal = inverse_diagonal<T>(context, factor.matrix);
    return true;
  });
  if (!definite) return py::none();
  return py::make_tuple(factor.array, solution.array, to_array(diagonal));
}

// For each of a batch of matrices of norm at most about one: its eigenvalues, its eigenvectors as
// rows, and the matrix with its eigenvalues squared. None if the batch does not converge.
py::object eigen_batch(const py::list& matrices, Index size) {
  const Index count = matrices.size();
  require(count <= EigenBatch::kWidth && size > 0, "the matrices do not fit in a batch");
  EigenBatch batch(size);
  for (Index lane = 0; lane < count; ++lane) {
    const auto array = matrices[lane].cast<Array<double>>();
    const Index side = std::min<Index>(py::len(array), size);
    batch.set(lane, as_matrix(array, "a matrix", side, side), 1);
  }
  const Context context(1);
  if (!batch.decompose(context)) return py::none();
  std::vector<EigenBatch::Lanes> squares = batch.eigenvalues();
  for (auto& value : squares) value *= value;
  batch.recompose(context, squares);
  py::list found;
  for (Index lane = 0; lane < count; ++lane) {
    const Index side = py::len(matrices[lane]);
    std::vector<double> values(side);
    for (Index k = 0; k < side; ++k) values[k] = batch.eigenvalues()[k][lane];
    Result<double> vectors(side, side), squared(side, side);
    batch.get_vectors(lane, vectors.matrix);
    batch.get(lane, squared.matrix);
    found.append(py::make_tuple(to_array(values), vectors.array, squared.array));
  }
  return found;
}

py::tuple shrink(const Array<double>& array, py::handle bounds, double threshold, int threads) {
  const auto source = as_matrix(array, "source");
  const Bounds class_bounds = as_bounds(bounds, "class_bounds", source.rows());
  require(count_parts(class_bounds) == source.cols(), "source must have a column for each class");
  Result<double> shrunk(source.rows(), source.cols());
  const double norm = released(threads, [&](const Context& context) {
    return lwdr::shrink_classes(context, class_bounds, source, threshold, shrunk.matrix);
  });
  return py::make_tuple(shrunk.array, norm);
}

py::tuple dense_eigenpairs(const Array<double>& array) {
  const auto matrix = as_matrix(array, "matrix", kAnySize, py::len(array));
  require(matrix.size() > 0, "matrix must not be empty");
  const Eigenpairs pairs = symmetric_eigenpairs(matrix);
  return py::make_tuple(to_array(pairs.values), to_array(pairs.vectors));
}

// Eigenpairs of N + FFᵀ, for the normalised affinity N and a factor F with ‖FFᵀ‖ ≤ norm.
py::tuple graph_eigenpairs(py::handle source, const Array<double>& factor_array, double norm,
                           Index wanted, Index width, int threads) {
  const auto factor = as_matrix(factor_array, "factor");
  const Graph affinity = as_graph(source, "affinity", factor.rows(), factor.rows());
  require(0 < wanted && wanted <= width && width <= factor.rows(), "wanted or width is too large");
  const Eigenpairs pairs = released(threads, [&](const Context& context) {
    std::mt19937_64 random(0);
    Eigenpairs found = leading_eigenpairs(context, affinity, wanted, width, random);
    if (factor.size()) add_low_rank(context, affinity, factor, norm, wanted, found);
    return found;
  });
  return py::make_tuple(to_array(pairs.values), to_array(pairs.vectors));
}

// Runs `rounds` loops over the parts of a partition in one team, with a loop over its rows inside
// each part. Returns how often each row was visited. The row `failing`, if there is one, throws.
Array<Index> count_visits(py::handle bounds, Index rows, Index block, double row_work, int rounds,
                          Index failing, int threads) {
  const Bounds parts = as_bounds(bounds, "bounds", rows);
  require(block > 0, "block must be positive");
  std::vector<std::atomic<Index>> visits(rows);
  released(threads, [&](const Context& context) {
    const auto visit_part = [&](Index k) {
      const Index total = parts[k + 1] - parts[k];
      parallel_blocks(context, total, block, row_work * total, [&](Index first, Index size) {
        for (Index i = parts[k] + first; i < parts[k] + first + size; ++i) {
          if (i == failing) throw std::domain_error("row " + std::to_string(i) + " failed");
          ++visits[i];
        }
      });
    };
    with_team(context, row_work * rows, [&] {
      for (int round = 0; round < rounds; ++round) {
        parallel_parts(context, parts, row_work, visit_part);
      }
    });
  });
  return to_array(std::vector<Index>(visits.begin(), visits.end()));
}

}  // namespace parts

void bind_parts(py::module_& parent) {
  py::module_ module = parent.def_submodule("parts");
  module.def("product_float32", &parts::product<float>);
  module.def("product_float64", &parts::product<double>);
  module.def("cholesky_float32", &parts::cholesky_solve<float>);
  module.def("cholesky_float64", &parts::cholesky_solve<double>);
  module.def("eigen_batch", &parts::eigen_batch);
  module.def("shrink", &parts::shrink);
  module.def("dense_eigenpairs", &parts::dense_eigenpairs);
  module.def("graph_eigenpairs", &parts::graph_eigenpairs);
  module.def("count_visits", &parts::count_visits);
}

}  // namespace viewfold::bindings

#include "lwdr/ridge.h"

#include <limits>

#include "linalg/cholesky.h"

namespace viewfold::lwdr {

template <typename T>
void factorise_checked(const Context& context, Out<T> matrix) {
  // A pivot must keep three or four digits, or the gap could certify a wrong answer.
  constexpr double kLeastPivotShare =
      (sizeof(T) == 4 ? 1e3 : 1e4) * std::numeric_limits<T>::epsilon();
  const Vector<T> diagonal = matrix.diagonal();
  if (!cholesky<T>(context, matrix)) throw Breakdown{};
  const T share = (matrix.diagonal().array().square() / diagonal.array()).minCoeff();
  if (!(share > kLeastPivotShare)) throw Breakdown{};
}

// Adds up blocks of columns with alternating signs. SSᵀ is then AAᵀ plus products of different
// columns, which have either sign and mostly cancel.
template <typename T>
Matrix<T> sketch_columns(const Matrix<T>& columns) {
  constexpr Index kSketchWidth = 8;  // enough for a Newton step, and one SIMD register wide
  if (columns.cols() <= 2 * kSketchWidth) return columns;
  Matrix<T> sketch = columns.leftCols(kSketchWidth);
  for (Index first = kSketchWidth; first < columns.cols(); first += kSketchWidth) {
    const Index size = std::min(kSketchWidth, columns.cols() - first);
    sketch.leftCols(size) += T(first / kSketchWidth % 2 ? -1 : 1) * columns.middleCols(first, size);
  }
  return sketch;
}

template void factorise_checked<float>(const Context&, Out<float>);
template void factorise_checked<double>(const Context&, Out<double>);
template Matrix<float> sketch_columns(const Matrix<float>&);
template Matrix<double> sketch_columns(const Matrix<double>&);

}  // namespace viewfold::lwdr

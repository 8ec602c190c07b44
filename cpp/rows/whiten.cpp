#include "rows/whiten.h"

#include "linalg/cholesky.h"

namespace viewfold {

template <typename T>
Matrix<T> whitening(const Context& context, const Rows<T>& rows, Matrix<T> basis, double ridge) {
  // Gives a column that depends on the others a length near zero, where rounding would blow it up.
  constexpr double kJitter = std::max<double>(std::numeric_limits<T>::epsilon(), 1e-12);
  const Index rank = basis.cols(), rounds = rank < std::min(rows.width(), rows.count) ? 1 : 0;
  Matrix<T> scores(rows.count, rank), next(basis.rows(), rank);
  for (Index round = 0;; ++round) {
    project<T>(context, rows, basis, scores);
    const Dense s = scores.template cast<double>(), b = basis.template cast<double>();
    Dense factor = inner(context, s, s) + ridge * inner(context, b, b);
    factor.diagonal().array() += kJitter * factor.diagonal().mean();
    if (!cholesky<double>(context, factor)) throw std::domain_error("the samples are not finite");
    Dense inverse = Dense::Identity(rank, rank);
    solve_backward<double>(context, factor, inverse);
    const Matrix<T> turn = inverse.cast<T>();
    if (round == rounds) {
      multiply<T>(context, basis, turn, next);
      return next;
    }
    back_project<T>(context, rows, scores, next);
    multiply<T>(context, next, turn, basis);
  }
}

template Matrix<float> whitening(const Context&, const Rows<float>&, Matrix<float>, double);
template Matrix<double> whitening(const Context&, const Rows<double>&, Matrix<double>, double);

}  // namespace viewfold

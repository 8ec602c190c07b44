// Eigendecompositions of several small symmetric matrices at once, one in each SIMD lane.
//
// A small decomposition is a chain of square roots and divisions, each waiting for the last. A
// library runs one chain at a time; here the same instructions run a batch of them.
#pragma once

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold {

class EigenBatch {
 public:
  static constexpr Index kWidth = 8;
  using Lanes = Eigen::Array<double, kWidth, 1>;

  // A batch of zero matrices. A smaller matrix takes the top left corner of its lane.
  explicit EigenBatch(Index size);

  // Reads the upper triangle, times `scale`, which must bring the norm to about one.
  void set(Index lane, In<double> matrix, double scale);

  // Householder reduction, then QR steps in lockstep. False if they fail to converge.
  [[nodiscard]] bool decompose(const Context& context);

  // In no particular order.
  const std::vector<Lanes>& eigenvalues() const { return diagonal_; }

  // The eigenvectors of one lane's matrix, as rows in the order of the eigenvalues.
  void get_vectors(Index lane, Out<double> vectors) const;

  // Turns each matrix VΛVᵀ into V diag(values) Vᵀ, for `get`.
  void recompose(const Context& context, const std::vector<Lanes>& values);

  void get(Index lane, Out<double> matrix) const;

 private:
  Lanes* row(std::vector<Lanes>& square, Index i) const { return square.data() + i * size_; }
  void tridiagonalise(const Context& context);
  void accumulate_reflections(const Context& context);
  void qr_step(Index last);

  const Index size_;
  std::vector<Lanes> matrix_;   // its upper triangle; then row k holds the k-th reflection
  std::vector<Lanes> vectors_;  // one eigenvector a row
  std::vector<Lanes> diagonal_, off_diagonal_;
};

}  // namespace viewfold

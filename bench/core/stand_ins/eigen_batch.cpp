// Eigen's SelfAdjointEigenSolver, on one matrix of the batch at a time.
#include "linalg/eigen_batch.h"

#include <Eigen/Eigenvalues>

namespace viewfold {
namespace {

// A thread works on one batch at a time. These hold its matrices and their eigenvectors.
thread_local Eigen::MatrixXd matrices[EigenBatch::kWidth], bases[EigenBatch::kWidth];

}  // namespace

EigenBatch::EigenBatch(Index size) : size_(size), diagonal_(size, Lanes::Zero()) {
  for (auto& matrix : matrices) matrix.resize(0, 0);
}

void EigenBatch::set(Index lane, In<double> matrix, double scale) {
  matrices[lane] = scale * matrix.transpose();  // Eigen reads the lower triangle
}

bool EigenBatch::decompose(const Context&) {
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  for (Index lane = 0; lane < kWidth && matrices[lane].size(); ++lane) {
    if (solver.compute(matrices[lane]).info() != Eigen::Success) return false;
    bases[lane] = solver.eigenvectors();
    for (Index k = 0; k < bases[lane].cols(); ++k) diagonal_[k][lane] = solver.eigenvalues()[k];
  }
  return true;
}

void EigenBatch::recompose(const Context&, const std::vector<Lanes>& values) {
  for (Index lane = 0; lane < kWidth && matrices[lane].size(); ++lane) {
    Eigen::MatrixXd scaled = bases[lane];
    Index zeros = 0;  // the smallest eigenvalues come first, and are often shrunk to nothing
    while (zeros < scaled.cols() && values[zeros][lane] == 0) ++zeros;
    for (Index k = zeros; k < scaled.cols(); ++k) scaled.col(k) *= values[k][lane];
    const Index kept = scaled.cols() - zeros;
    matrices[lane].noalias() = scaled.rightCols(kept) * bases[lane].rightCols(kept).transpose();
  }
}

void EigenBatch::get(Index lane, Out<double> matrix) const { matrix = matrices[lane].transpose(); }

void EigenBatch::get_vectors(Index lane, Out<double> vectors) const {
  vectors = bases[lane].transpose();
}

}  // namespace viewfold

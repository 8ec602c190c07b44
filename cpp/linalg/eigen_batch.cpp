#include "linalg/eigen_batch.h"

#include <limits>

namespace viewfold {
namespace {

using Lanes = EigenBatch::Lanes;

// An eigenvalue takes two or three QR steps, so this many means that they have failed.
constexpr int kMostQrSteps = 60;

// Far below rounding error, but safe to square. It keeps zero entries from dividing by zero.
constexpr double kTiny = 1e-100;

Lanes signed_like(const Lanes& size, const Lanes& sign) { return (sign < 0).select(-size, size); }

Lanes dot(const Lanes* a, const Lanes* b, Index first, Index end) {
  Lanes even = Lanes::Zero(), odd = Lanes::Zero();
  for (; first + 1 < end; first += 2) {
    even += a[first] * b[first];
    odd += a[first + 1] * b[first + 1];
  }
  if (first < end) even += a[first] * b[first];
  return even + odd;
}

}  // namespace

EigenBatch::EigenBatch(Index size)
    : size_(size),
      matrix_(size * size, Lanes::Zero()),
      vectors_(size * size, Lanes::Zero()),
      diagonal_(size),
      off_diagonal_(size) {}

void EigenBatch::set(Index lane, In<double> matrix, double scale) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = i; j < matrix.rows(); ++j) row(matrix_, i)[j][lane] = scale * matrix(i, j);
  }
}

void EigenBatch::get(Index lane, Out<double> matrix) const {
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = i; j < matrix.rows(); ++j)
      matrix(i, j) = matrix(j, i) = matrix_[i * size_ + j][lane];
  }
}

void EigenBatch::get_vectors(Index lane, Out<double> vectors) const {
  for (Index i = 0; i < vectors.rows(); ++i) {
    for (Index j = 0; j < vectors.cols(); ++j) vectors(i, j) = vectors_[i * size_ + j][lane];
  }
}

// Step k reflects by I − vvᵀ, ‖v‖² = 2, to clear row k beyond its first two entries. With p = Av
// and w = p − ½(vᵀp)v, the rest of the matrix becomes A − vwᵀ − wvᵀ.
void EigenBatch::tridiagonalise(const Context& context) {
  std::vector<Lanes> w(size_);
  for (Index k = 0; k < size_; ++k) {
    Lanes* v = row(matrix_, k);
    diagonal_[k] = v[k];
    if (k + 1 == size_) break;
    if (k % 16 == 15) context.check_interrupt();
    const Lanes length = dot(v, v, k + 1, size_).sqrt();
    off_diagonal_[k] = -signed_like(length, v[k + 1]);
    const Lanes half_square = length * (length + v[k + 1].abs());
    const Lanes scale = (length > kTiny).select(half_square.max(kTiny * kTiny).sqrt().inverse(), 0);
    v[k + 1] -= off_diagonal_[k];
    for (Index j = k + 1; j < size_; ++j) v[j] *= scale, w[j].setZero();

    for (Index i = k + 1; i < size_; ++i) {
      const Lanes* a = row(matrix_, i);
      const Lanes own = v[i];
      w[i] += dot(a, v, i, size_);
      for (Index j = i + 1; j < size_; ++j) w[j] += a[j] * own;
    }
    const Lanes along = 0.5 * dot(v, w.data(), k + 1, size_);
    for (Index j = k + 1; j < size_; ++j) w[j] -= along * v[j];
    for (Index i = k + 1; i < size_; ++i) {
      Lanes* a = row(matrix_, i);
      const Lanes v_own = v[i], w_own = w[i];
      for (Index j = i; j < size_; ++j) a[j] -= v_own * w[j] + w_own * v[j];
    }
  }
}

// The product of the reflections, last first, so that each touches only a trailing block.
void EigenBatch::accumulate_reflections(const Context& context) {
  for (Index i = 0; i < size_; ++i) row(vectors_, i)[i].setOnes();
  for (Index k = size_ - 2; k >= 0; --k) {
    if (k % 16 == 15) context.check_interrupt();
    const Lanes* v = row(matrix_, k);
    for (Index i = k + 1; i < size_; ++i) {
      Lanes* x = row(vectors_, i);
      const Lanes along = dot(x, v, k + 1, size_);
      for (Index j = k + 1; j < size_; ++j) x[j] -= along * v[j];
    }
  }
}

// T − σI = QR, then T ← RQ + σI, on rows [0, last], with Wilkinson's shift σ. The shift is
// explicit, because an implicit one stops at a zero off-diagonal entry. A library would work on
// each side of such a zero, but here all lanes must step over the same rows.
void EigenBatch::qr_step(Index last) {
  Lanes* d = diagonal_.data();
  Lanes* e = off_diagonal_.data();
  const Lanes half_gap = 0.5 * (d[last - 1] - d[last]), square = e[last - 1].square();
  const Lanes denominator = half_gap.abs() + (half_gap.square() + square).sqrt() + kTiny;
  const Lanes shift = d[last] - signed_like(square / denominator, half_gap);

  Lanes pivot = d[0] - shift, cos_before = Lanes::Ones(), sin_before = Lanes::Zero();
  for (Index i = 0; i < last; ++i) {
    pivot += signed_like(Lanes::Constant(kTiny), pivot);
    const Lanes length = (pivot.square() + e[i].square()).sqrt(), inverse = length.inverse();
    const Lanes cos = pivot * inverse, sin = e[i] * inverse;
    const Lanes above = cos_before * e[i], next = d[i + 1] - shift;
    d[i] = cos_before * pivot + sin * (cos * above + sin * next) + shift;
    if (i > 0) e[i - 1] = sin_before * length;
    pivot = cos * next - sin * above;
    cos_before = cos;
    sin_before = sin;

    Lanes *upper = row(vectors_, i), *lower = row(vectors_, i + 1);
    for (Index j = 0; j < size_; ++j) {
      const Lanes x = upper[j], y = lower[j];
      upper[j] = cos * x + sin * y;
      lower[j] = cos * y - sin * x;
    }
  }
  // Lanes that have converged keep stepping, and would slow down on denormal numbers.
  const Lanes tail = sin_before * pivot;
  e[last - 1] = (tail.abs() > kTiny).select(tail, 0);
  d[last] = cos_before * pivot + shift;
}

bool EigenBatch::decompose(const Context& context) {
  tridiagonalise(context);
  accumulate_reflections(context);
  for (Index last = size_ - 1; last > 0; --last) {
    if (last > 16) context.check_interrupt();
    for (int step = 0;
         !(off_diagonal_[last - 1].abs() <= std::numeric_limits<double>::epsilon()).all(); ++step) {
      if (step == kMostQrSteps) return false;
      qr_step(last);
    }
  }
  return true;
}

void EigenBatch::recompose(const Context& context, const std::vector<Lanes>& values) {
  std::fill(matrix_.begin(), matrix_.end(), Lanes::Zero());
  for (Index k = 0; k < size_; ++k) {
    if (k % 16 == 15) context.check_interrupt();
    if ((values[k] == 0).all()) continue;
    const Lanes* v = row(vectors_, k);
    for (Index i = 0; i < size_; ++i) {
      Lanes* a = row(matrix_, i);
      const Lanes own = values[k] * v[i];
      for (Index j = i; j < size_; ++j) a[j] += own * v[j];
    }
  }
}

}  // namespace viewfold

#include <limits>

#include "linalg/cholesky.h"
#include "linalg/products.h"
#include "lwdr/ridge.h"

namespace viewfold::lwdr {
namespace {

template <typename T>
class SampleRidge final : public Ridge {
 public:
  SampleRidge(const Context& context, ConstMapped<T> grams, const Vector<double>& root_weights,
              bool centred)
      : context_(context),
        grams_(grams),
        n_(grams.cols()),
        views_(grams.rows() / n_),
        factor_(n_, n_),
        mean_diagonals_(views_),
        direction_(Vector<T>::Zero(n_)) {
    for (Index k = 0; k < views_; ++k) {
      mean_diagonals_[k] = gram(k).diagonal().template cast<double>().mean();
    }
    if (centred) direction_ = root_weights.normalized().cast<T>();
  }

  // For centred rows u is an eigenvector of K + sI, whose eigenvalue s may be far below the others.
  // The targets are orthogonal to u, so adding raise · uuᵀ/uᵀu changes only the conditioning.
  void factorise(const Vector<double>& weights, double shift) override {
    weights_ = weights;
    shift_ = shift;
    diagonal_.resize(0);
    raise_ = weights.dot(mean_diagonals_);
    parallel_blocks(context_, n_, 16, kStreamCost * grams_.size() / 2,
                    [&](Index first, Index size) {
                      for (Index i = first; i < first + size; ++i) {
                        auto row = factor_.row(i).tail(n_ - first);
                        row = T(raise_ * direction_[i]) * direction_.tail(n_ - first).transpose();
                        for (Index k = 0; k < views_; ++k)
                          row += T(weights[k]) * gram(k).row(i).tail(n_ - first);
                        factor_(i, i) += T(shift);
                      }
                    });
    factorise_checked<T>(context_, factor_);
  }

  void solve(const Matrix<double>& targets, Matrix<double>& dual) override {
    dual_ = targets.cast<T>();
    solve_cholesky<T>(context_, factor_, dual_);
    dual = dual_.template cast<double>();
  }

  // qₖ = ⟨Kₖ, AAᵀ⟩: one product serves all views, and each strip of it is used while in cache.
  Vector<double> view_gains() override {
    constexpr Index kStrip = 16;
    transposed_.resize(dual_.cols(), n_);
    transpose<T>(dual_, transposed_);
    Matrix<double> sums = Matrix<double>::Zero(ceil_div(n_, kStrip), views_);
    const double work = 0.5 * n_ * n_ * (dual_.cols() + kStreamCost * views_);
    parallel_blocks(context_, n_, kStrip, work, [&](Index first, Index size) {
      const Index width = n_ - first;
      Workspace<T> outer(size, width);
      multiply<T>(context_, dual_.middleRows(first, size), transposed_.rightCols(width), outer);
      outer.leftCols(size) *= T(0.5);  // the sum is doubled, but this block is whole
      for (Index k = 0; k < views_; ++k) {
        double sum = 0;
        for (Index i = 0; i < size; ++i)
          sum += outer.row(i).dot(gram(k).row(first + i).tail(width));
        sums(first / kStrip, k) = 2 * sum;
      }
    });
    return sums.colwise().sum().cwiseMax(0);
  }

  Vector<double> gain_errors() const override {
    return std::numeric_limits<T>::epsilon() * double{dual_.squaredNorm()} * mean_diagonals_;
  }

  // Mₖₗ = 2⟨U⁻ᵀKₖA, U⁻ᵀKₗA⟩
  Matrix<double> curvature() override {
    const Matrix<T> sketch = sketch_columns(dual_);
    const Index width = sketch.cols();
    Workspace<T> product(n_, views_ * width);
    for (Index k = 0; k < views_; ++k) {
      multiply<T>(context_, gram(k), sketch, product.middleCols(k * width, width));
    }
    solve_forward<T>(context_, factor_, product);
    Matrix<double> by_view(n_ * width, views_), hessian(views_, views_);
    for (Index k = 0; k < views_; ++k) {
      by_view.col(k) = product.middleCols(k * width, width)
                           .template reshaped<Eigen::RowMajor>()
                           .template cast<double>();
    }
    multiply_transposed<double>(context_, by_view, by_view, hessian);
    return 2 * hessian;
  }

  Matrix<double> coefficients() const override { return dual_.template cast<double>(); }

  double squared_distance(const Matrix<double>& earlier, const Vector<double>& weights) override {
    double sum = 0;
    Matrix<T> change, product(n_, dual_.cols());
    for (Index k = 0; k < views_; ++k) {
      change =
          (weights_[k] * dual_.template cast<double>() - weights[k] * earlier).template cast<T>();
      multiply<T>(context_, gram(k), change, product);
      sum += change.cwiseProduct(product).sum();
    }
    return sum;
  }

  Eigen::ArrayXd inverse_diagonal() override {
    if (diagonal_.size()) return diagonal_;
    const Eigen::ArrayXd whole = viewfold::inverse_diagonal<T>(context_, factor_);
    const Eigen::ArrayXd along =
        direction_.template cast<double>().array().square() / (shift_ + raise_);
    return diagonal_ = (whole - along).max(std::numeric_limits<T>::epsilon() * whole);
  }

  double degrees_of_freedom() override {
    return n_ - direction_.squaredNorm() - shift_ * inverse_diagonal().sum();
  }

 private:
  auto gram(Index k) const { return grams_.middleRows(k * n_, n_); }

  const Context& context_;
  const ConstMapped<T> grams_;
  const Index n_, views_;
  Workspace<T> factor_;
  Vector<double> mean_diagonals_, weights_;
  Vector<T> direction_;  // u/‖u‖, or zero without an intercept
  double shift_ = 0, raise_ = 0;
  Matrix<T> dual_, transposed_;
  Eigen::ArrayXd diagonal_;  // of the inverse, once it is known
};

}  // namespace

template <typename T>
std::unique_ptr<Ridge> make_sample_ridge(const Context& context, ConstMapped<T> grams,
                                         const Vector<double>& root_weights, bool centred) {
  return std::make_unique<SampleRidge<T>>(context, grams, root_weights, centred);
}

template std::unique_ptr<Ridge> make_sample_ridge(const Context&, ConstMapped<float>,
                                                  const Vector<double>&, bool);
template std::unique_ptr<Ridge> make_sample_ridge(const Context&, ConstMapped<double>,
                                                  const Vector<double>&, bool);

}  // namespace viewfold::lwdr

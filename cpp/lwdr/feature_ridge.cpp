// With G = ZᵀZ, D = diag(√δ) and C = DGD + sI:   W = D C⁻¹D ZᵀB   and   ZᵀA = D⁻²W.
// Nothing here subtracts two large terms, and a tiny δₖ costs no digits.
#include <limits>

#include "linalg/cholesky.h"
#include "linalg/products.h"
#include "lwdr/ridge.h"
#include "rows/gram.h"

namespace viewfold::lwdr {
namespace {

template <typename T>
class FeatureRidge final : public Ridge {
 public:
  FeatureRidge(const Context& context, const Rows<T>& rows)
      : context_(context),
        rows_(rows),
        d_(rows.width()),
        gram_(d_, d_),
        factor_(d_, d_),
        roots_(d_) {
    const Vector<double> unused = Vector<double>::Zero(rows.count);
    feature_gram<T>(context, rows, unused.data(), gram_);
    mirror_upper<double>(context, gram_);
  }

  void factorise(const Vector<double>& weights, double shift) override {
    shift_ = shift;
    for (Index k = 0; k < weights.size(); ++k)
      of_view(roots_, k).setConstant(std::sqrt(weights[k]));
    parallel_blocks(context_, d_, 16, kStreamCost * d_ * d_, [&](Index first, Index size) {
      for (Index i = first; i < first + size; ++i) {
        const auto right = roots_.tail(d_ - first).transpose();
        factor_.row(i).tail(d_ - first) =
            (roots_[i] * gram_.row(i).tail(d_ - first).cwiseProduct(right)).template cast<T>();
        factor_(i, i) += T(shift);
      }
    });
    factorise_checked<T>(context_, factor_);
  }

  void solve(const Matrix<double>& targets, Matrix<double>& dual) override {
    const Index n = targets.rows(), c = targets.cols();
    const auto for_rows = [&](const auto& step) {
      parallel_blocks(context_, n, ceil_div(8192, c), kStreamCost * n * c, step);
    };
    tall_.resize(n, c);
    coefficients_.resize(d_, c);
    for_rows([&](Index first, Index size) {
      tall_.middleRows(first, size) = targets.middleRows(first, size).cast<T>();
    });
    back_project<T>(context_, rows_, tall_, coefficients_);
    apply_inverse(coefficients_);
    gradient_ = roots_.cwiseInverse().asDiagonal() * coefficients_.template cast<double>();
    coefficients_.array().colwise() *= roots_.cast<T>().array();
    project<T>(context_, rows_, coefficients_, tall_);
    for_rows([&](Index first, Index size) {
      const auto fitted = tall_.middleRows(first, size).template cast<double>();
      dual.middleRows(first, size) = (targets.middleRows(first, size) - fitted) * (1 / shift_);
    });
  }

  Vector<double> view_gains() override {
    Vector<double> gains(rows_.view_count());
    for (Index k = 0; k < gains.size(); ++k) gains[k] = of_view(gradient_, k).squaredNorm();
    return gains;
  }

  Vector<double> gain_errors() const override {
    const double error = std::numeric_limits<T>::epsilon() * gradient_.squaredNorm();
    return Vector<double>::Constant(rows_.view_count(), error);
  }

  // Zᵀ(K + sI)⁻¹Z = D⁻¹C⁻¹DG, applied to each view's rows of ZᵀA in turn.
  Matrix<double> curvature() override {
    const Matrix<double> sketch = sketch_columns(gradient_);
    const Index views = rows_.view_count(), width = sketch.cols();
    Matrix<double> product(d_, views * width), hessian(views, views);
    for (Index l = 0; l < views; ++l) {
      multiply_transposed<double>(context_, of_view(gram_, l), of_view(sketch, l),
                                  product.middleCols(l * width, width));
    }
    Matrix<T> solved = product.cast<T>();
    apply_inverse(solved);
    product = roots_.cwiseInverse().asDiagonal() * solved.template cast<double>();
    for (Index k = 0; k < views; ++k) {
      for (Index l = 0; l < views; ++l) {
        const auto block = of_view(product, k).middleCols(l * width, width);
        hessian(k, l) = of_view(sketch, k).cwiseProduct(block).sum();
      }
    }
    return hessian + hessian.transpose();
  }

  Matrix<double> coefficients() const override { return coefficients_.template cast<double>(); }

  double squared_distance(const Matrix<double>& earlier, const Vector<double>&) override {
    return (coefficients_.template cast<double>() - earlier).squaredNorm();
  }

 private:
  template <typename M>
  auto of_view(M& matrix, Index k) const {
    return matrix.middleRows(rows_.views[k], rows_.views[k + 1] - rows_.views[k]);
  }

  // x ← C⁻¹Dx
  void apply_inverse(Matrix<T>& x) const {
    x.array().colwise() *= roots_.cast<T>().array();
    solve_cholesky<T>(context_, factor_, x);
  }

  const Context& context_;
  const Rows<T>& rows_;
  const Index d_;
  Workspace<double> gram_;
  Workspace<T> factor_;
  Vector<double> roots_;  // the diagonal of D
  double shift_ = 0;
  Matrix<T> tall_, coefficients_;
  Matrix<double> gradient_;  // ZᵀA
};

}  // namespace

template <typename T>
std::unique_ptr<Ridge> make_feature_ridge(const Context& context, const Rows<T>& rows) {
  return std::make_unique<FeatureRidge<T>>(context, rows);
}

template std::unique_ptr<Ridge> make_feature_ridge(const Context&, const Rows<float>&);
template std::unique_ptr<Ridge> make_feature_ridge(const Context&, const Rows<double>&);

}  // namespace viewfold::lwdr

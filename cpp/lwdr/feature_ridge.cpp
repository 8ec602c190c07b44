// With G = ZᵀZ, D = diag(√δ) and C = DGD + sI:   W = D C⁻¹D ZᵀB   and   ZᵀA = D⁻²W.
// Nothing here subtracts two large terms, and a tiny δₖ costs no digits.
//
// A row's own columns add σ = Σₖ δₖ·unknown[k] to its shift, which is to give it the weight
// ω = s/(s + σ). With Ω the matrix that centres by these weights and then applies them, G is ZᵀΩZ,
// B becomes ΩB, and sA = Ω(B − ZW).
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
  FeatureRidge(const Context& context, const Rows<T>& rows, const Labels& labels, bool centred)
      : context_(context),
        rows_(rows),
        streamed_(rows),
        u_(labels.root_weights),
        unknown_(labels.unknown),
        centred_(centred),
        d_(rows.width()),
        gram_(d_, d_),
        factor_(d_, d_),
        roots_(d_),
        omega_(Vector<double>::Ones(rows.count)),
        mean_(Vector<double>::Zero(d_)),
        total_(u_.squaredNorm()) {
    if (unknown_.size()) {
      std::vector<std::int64_t> complete;
      for (Index i = 0; i < rows.count; ++i)
        (unknown_.row(i).any() ? incomplete_ : complete).push_back(i);
      complete_sums_ = weighted_gram(complete);
      complete_gram_ = gram_;
    } else {
      const Vector<double> unused = Vector<double>::Zero(rows.count);
      feature_gram<T>(context, rows, unused.data(), gram_);
      mirror_upper<double>(context, gram_);
      if (centred && has_small_centre()) streamed_.centre = nullptr;
    }
  }

  void factorise(const Vector<double>& weights, double shift) override {
    shift_ = shift;
    if (unknown_.size()) reweigh(weights);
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
    solve_into(targets, coefficients_, gradient_, dual);
    if (unknown_.size()) dual_ = dual;
  }

  Vector<double> view_gains() override {
    Vector<double> gains(rows_.view_count());
    for (Index k = 0; k < gains.size(); ++k) gains[k] = of_view(gradient_, k).squaredNorm();
    if (unknown_.size())
      gains += unknown_.transpose().lazyProduct(dual_.rowwise().squaredNorm().eval());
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
    if (unknown_.size()) add_own_curvature(sketch, hessian);
    return hessian + hessian.transpose();
  }

  Matrix<double> coefficients() const override { return coefficients_.template cast<double>(); }

  double squared_distance(const Matrix<double>& earlier, const Vector<double>&) override {
    return (coefficients_.template cast<double>() - earlier).squaredNorm();
  }

  Eigen::ArrayXd inverse_diagonal() override {
    Matrix<T> plain(rows_.count, d_);
    densify<T>(context_, rows_, plain);
    const Eigen::ArrayXd own = omega_.array() * leverages_of(plain, u_);
    return omega_.array() * (1 - own).max(std::numeric_limits<T>::epsilon()) / shift_;
  }

  double degrees_of_freedom() override {
    return d_ - shift_ * viewfold::inverse_diagonal<T>(context_, factor_).sum();
  }

  Eigen::ArrayXd leverages(In<double> rows) override {
    return leverages_of(rows.cast<T>(), Vector<double>::Ones(rows.rows()));
  }

 private:
  // Whether each column's centre is within ten deviations, so that leaving it in costs one digit.
  bool has_small_centre() const {
    for (Index j = 0; j < d_; ++j) {
      if (total_ * std::pow(rows_.centre_at(j) * rows_.scale_at(j), 2) > 100 * gram_(j, j))
        return false;
    }
    return true;
  }

  void solve_into(const Matrix<double>& targets, Matrix<T>& coefficients, Matrix<double>& gradient,
                  Matrix<double>& dual) {
    const Index n = targets.rows(), c = targets.cols();
    const auto for_rows = [&](const auto& step) {
      parallel_blocks(context_, n, ceil_div(8192, c), kStreamCost * n * c, step);
    };
    tall_.resize(n, c);
    coefficients.resize(d_, c);
    if (unknown_.size()) apply_omega(dual = targets);
    for_rows([&](Index first, Index size) {
      tall_.middleRows(first, size) =
          (unknown_.size() ? dual : targets).middleRows(first, size).template cast<T>();
    });
    back_project<T>(context_, streamed_, tall_, coefficients);
    apply_inverse(coefficients);
    gradient = roots_.cwiseInverse().asDiagonal() * coefficients.template cast<double>();
    coefficients.array().colwise() *= roots_.cast<T>().array();
    project<T>(context_, streamed_, coefficients, tall_);
    for_rows([&](Index first, Index size) {
      const auto fitted = tall_.middleRows(first, size).template cast<double>();
      dual.middleRows(first, size) = (targets.middleRows(first, size) - fitted) * (1 / shift_);
    });
    if (unknown_.size()) apply_omega(dual);
  }

  // x ← Ωx
  void apply_omega(Matrix<double>& x) const {
    Matrix<double> mean = Matrix<double>::Zero(1, x.cols());
    if (centred_) multiply<double>(context_, u_.cwiseProduct(omega_).transpose() / total_, x, mean);
    for (Index i = 0; i < x.rows(); ++i) x.row(i) = omega_[i] * (x.row(i) - u_[i] * mean);
  }

  // The upper triangle of gram_ becomes Σ ω zzᵀ over these rows. Returns Σ ωuz.
  Vector<double> weighted_gram(const std::vector<std::int64_t>& picks) {
    const Vector<double> roots = omega_(picks).cwiseSqrt(), u = roots.cwiseProduct(u_(picks));
    const Rows<T> picked{rows_.values, nullptr,      nullptr,     roots.size(),
                         {0, d_},      picks.data(), roots.data()};
    return feature_gram<T>(context_, picked, u.data(), gram_);
  }

  void reweigh(const Vector<double>& weights) {
    omega_ = shift_ / (shift_ + unknown_.lazyProduct(weights).array());
    total_ = omega_.dot(u_.cwiseAbs2());
    const Vector<double> sums = complete_sums_ + weighted_gram(incomplete_);
    if (centred_) mean_ = sums / total_;
    for (Index j = 0; j < d_; ++j)
      gram_.row(j) += complete_gram_.row(j) - sums[j] * mean_.transpose();
    mirror_upper<double>(context_, gram_);
  }

  // KₗA also holds Pₗ = unknown[:, l] ∘ A, for which a ridge solve gives Zᵀ(K + sI)⁻¹Pₗ.
  void add_own_curvature(const Matrix<double>& gradient_sketch, Matrix<double>& hessian) {
    const Matrix<double> sketch = sketch_columns(dual_);
    Matrix<double> gradient, dual(sketch.rows(), sketch.cols());
    Matrix<T> unused;
    for (Index l = 0; l < hessian.rows(); ++l) {
      if (!unknown_.col(l).any()) continue;
      solve_into(unknown_.col(l).asDiagonal() * sketch, unused, gradient, dual);
      const Vector<double> by_row = sketch.cwiseProduct(dual).rowwise().sum();
      for (Index k = 0; k < hessian.rows(); ++k) {
        hessian(k, l) += unknown_.col(k).dot(by_row) +
                         2 * of_view(gradient_sketch, k).cwiseProduct(of_view(gradient, k)).sum();
      }
    }
  }

  // For rows that are multiplied by these roots of their weights, before ω.
  Eigen::ArrayXd leverages_of(In<T> rows, const Vector<double>& roots) const {
    Matrix<T> columns(d_, rows.rows());
    transpose<T>(rows, columns);
    for (Index j = 0; j < d_; ++j)
      columns.row(j) = T(roots_[j]) * (columns.row(j) - (mean_[j] * roots.transpose()).cast<T>());
    solve_forward<T>(context_, factor_, columns);
    Eigen::ArrayXd found = roots.array().square() * (centred_ / total_);
    for (const auto& row : columns.rowwise())
      found += row.transpose().template cast<double>().array().square();
    return found;
  }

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
  // The rows as a solve reads them, which is fastest without a centre. That changes A only along
  // u, and the caller removes that part if there is an intercept.
  Rows<T> streamed_;
  const Vector<double>& u_;
  const Matrix<double>& unknown_;
  const bool centred_;
  const Index d_;
  Workspace<double> gram_;
  Workspace<T> factor_;
  Vector<double> roots_;         // the diagonal of D
  Vector<double> omega_, mean_;  // ω, and the mean row under it
  double total_, shift_ = 0;     // Σ ωu², and s
  Matrix<T> tall_, coefficients_;
  Matrix<double> gradient_;  // ZᵀA
  // Only for rows with columns of their own, whose Z must be dense and plain.
  std::vector<std::int64_t> incomplete_;
  Matrix<double> complete_gram_, dual_;
  Vector<double> complete_sums_;
};

}  // namespace

template <typename T>
std::unique_ptr<Ridge> make_feature_ridge(const Context& context, const Rows<T>& rows,
                                          const Labels& labels, bool centred) {
  return std::make_unique<FeatureRidge<T>>(context, rows, labels, centred);
}

template std::unique_ptr<Ridge> make_feature_ridge(const Context&, const Rows<float>&,
                                                   const Labels&, bool);
template std::unique_ptr<Ridge> make_feature_ridge(const Context&, const Rows<double>&,
                                                   const Labels&, bool);

}  // namespace viewfold::lwdr

// Damped Newton steps on a convex loss, in x = (biases, sharpness a):
//
//     −Σᵢ wᵢ Σⱼ tᵢⱼ log pᵢⱼ + ½ biasᵀ P bias − log a + a/usual
#include "lwdr/calibration.h"

#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/products.h"

namespace viewfold::lwdr {
namespace {

// A priori the biases have this variance, which a class of a few rows cannot overcome.
constexpr double kBiasVariance = 1.0 / 3;
// A regression already favours its large classes, so the biases are nearly free along log sizes.
constexpr double kSizeVariance = 10;
// Log probabilities stay above this, so that none is a denormal number.
constexpr double kLeastLogit = -200;

class CalibrationLoss {
 public:
  CalibrationLoss(const Matrix<double>& evidence, const std::vector<Index>& classes,
                  const Vector<double>& weights, const Vector<double>& log_sizes, double count,
                  double usual)
      : evidence_(evidence),
        weights_(weights),
        c_(evidence.cols()),
        usual_(usual),
        wanted_(Vector<double>::Zero(c_ + 1)),
        offsets_(Vector<double>::Zero(c_)),
        precision_(Matrix<double>::Identity(c_, c_) / kBiasVariance),
        p_(evidence.rows(), c_) {
    // The targets t spread the weight of one more sample over all classes, so that classes which
    // never overlap are not certain.
    const double total = weights.sum(), spread = 1 / (count + 1);
    for (Index i = 0; i < weights.size(); ++i) wanted_[classes[i]] += weights[i];
    const Vector<double> shares = wanted_.head(c_) / std::max(total, 1e-300);
    for (Index i = 0; i < weights.size(); ++i) {
      wanted_[c_] += weights[i] * ((1 - spread) * evidence(i, classes[i]) +
                                   spread * evidence.row(i).dot(shares));
    }
    if (!log_sizes.size()) return;
    for (Index j = 0; j < c_; ++j) offsets_[j] = shares[j] > 0 ? std::log(shares[j]) : -1e6;
    const Vector<double> along = log_sizes.array() - log_sizes.mean();
    precision_ -= along.lazyProduct(along.transpose()) /
                  (kBiasVariance * (kBiasVariance / kSizeVariance + along.squaredNorm()));
  }

  // Also keeps the probabilities for `derivatives`.
  double value(const Vector<double>& x) {
    const Eigen::RowVectorXd shift = offsets_ + x.head(c_);
    p_ = (x[c_] * evidence_).rowwise() + shift;
    const Vector<double> largest = p_.rowwise().maxCoeff();
    p_.colwise() -= largest;
    p_ = p_.array().max(kLeastLogit).exp();
    const Vector<double> sums = p_.rowwise().sum();
    p_ = sums.cwiseInverse().asDiagonal() * p_;
    return weights_.dot((largest.array() + sums.array().log()).matrix()) - wanted_.dot(x) +
           x.head(c_).dot(precision_.lazyProduct(x.head(c_))) / 2 - std::log(x[c_]) +
           x[c_] / usual_;
  }

  // At the latest x. Only the upper triangle of the Hessian is filled.
  void derivatives(const Context& context, const Vector<double>& x, Vector<double>& gradient,
                   Matrix<double>& hessian) const {
    const Vector<double> means = p_.cwiseProduct(evidence_).rowwise().sum();
    const Matrix<double> centred = evidence_.colwise() - means, moved = p_.cwiseProduct(centred);
    Matrix<double> expected(1, c_), coupling(1, c_);
    multiply<double>(context, weights_.transpose(), p_, expected);
    multiply<double>(context, weights_.transpose(), moved, coupling);
    gradient << expected.transpose() + precision_.lazyProduct(x.head(c_)),
        weights_.dot(means) - 1 / x[c_] + 1 / usual_;
    gradient -= wanted_;
    hessian.topLeftCorner(c_, c_) = precision_;
    hessian.diagonal().head(c_) += expected.transpose();
    multiply_symmetric<double>(context, weights_.cwiseSqrt().asDiagonal() * p_,
                               hessian.topLeftCorner(c_, c_), Update::kSubtract);
    hessian.col(c_) << coupling.transpose(),
        weights_.dot(moved.cwiseProduct(centred).rowwise().sum()) + 1 / (x[c_] * x[c_]);
  }

 private:
  const Matrix<double>& evidence_;
  const Vector<double>& weights_;
  const Index c_;
  const double usual_;
  Vector<double> wanted_;  // what the targets make of each term of the logits
  Vector<double> offsets_;
  Matrix<double> precision_, p_;
};

}  // namespace

Calibration calibrate(const Context& context, const Matrix<double>& evidence,
                      const std::vector<Index>& classes, const Vector<double>& weights,
                      const Vector<double>& log_sizes, double count, double usual,
                      const Calibration& start) {
  // A step that promises less than this is the last. Convergence is quadratic by then.
  constexpr double kLastDecrease = 1e-5, kShortestStep = 1e-6;
  constexpr int kMostSteps = 50;
  const Index c = evidence.cols(), free = log_sizes.size() ? c + 1 : 1;
  CalibrationLoss loss(evidence, classes, weights, log_sizes, count, usual);
  Vector<double> x(c + 1), gradient(c + 1);
  x << start.bias, start.sharpness;
  Matrix<double> hessian(c + 1, c + 1), step;
  double value = loss.value(x);
  for (int taken = 0; taken < kMostSteps; ++taken) {
    context.check_interrupt();
    loss.derivatives(context, x, gradient, hessian);
    step = -gradient.tail(free);
    if (!cholesky<double>(context, hessian.bottomRightCorner(free, free))) break;
    solve_cholesky<double>(context, hessian.bottomRightCorner(free, free), step);
    const double decrease = -gradient.tail(free).dot(step.col(0));
    if (decrease < kLastDecrease) {
      x.tail(free) += step.col(0);
      break;
    }
    // The sharpness loses at most nine tenths, and the step halves until the loss falls.
    const Vector<double> from = x;
    const double before = value;
    double length = std::min(1.0, 0.9 * x[c] / std::max(-step(free - 1, 0), 1e-300));
    do {
      x.tail(free) = from.tail(free) + length * step.col(0);
      value = loss.value(x);
    } while (!(value < before) && (length /= 2) > kShortestStep);
    if (!(value < before)) return {from[c], from.head(c), before};
  }
  return {x[c], x.head(c), value};
}

}  // namespace viewfold::lwdr

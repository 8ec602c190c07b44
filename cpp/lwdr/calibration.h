// Turns the evidence of left-out rows for each class into log probabilities.
#pragma once

#include <cmath>

#include "linalg/matrix.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

// The probability of class j is proportional to its prior times exp(sharpness·evidence[j] +
// bias[j]).
struct Calibration {
  double sharpness;
  Vector<double> bias;
  double loss;  // the negative log of its posterior probability, but for a constant
};

// The most probable calibration for rows of these classes and weights, which are drawn from `count`
// samples. Their class shares serve as the priors. Without any rows the sharpness is `usual`.
// `log_sizes` says how the true classes differ in size. If it is empty, there are no biases and no
// priors. The search gives up once it cannot reach the loss `to_beat`.
Calibration calibrate(const Context& context, const Matrix<double>& evidence,
                      const std::vector<Index>& classes, const Vector<double>& weights,
                      const Vector<double>& log_sizes, double count, double usual,
                      const Calibration& start, double to_beat = INFINITY);

}  // namespace viewfold::lwdr

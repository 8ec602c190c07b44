// Calibrates a rule on its left-out rows.
#pragma once

#include "lwdr/rule.h"

namespace viewfold::lwdr {

// Each takes a rule without a reach, and returns the calibrated scores of the left-out rows.
// `totals` are the classes' weights, and `priors` their shares.

// Sets the sharpness and the reach, which change none of its scores.
Matrix<double> calibrate_cosine_rule(const Context& context, const LeftOutRows& left_out,
                                     const Vector<double>& priors, Rule& rule);

// Sets the sharpness, the reach and the biases. If the classes are clearly better described as
// normal distributions about their centres, it also sets the anchors' gain to zero.
Matrix<double> calibrate_default_rule(const Context& context, const LeftOutRows& left_out,
                                      const Vector<double>& totals, const Vector<double>& priors,
                                      Rule& rule);

}  // namespace viewfold::lwdr

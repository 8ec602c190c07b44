// What single cells hold: the means that fill blanks, and the few cells that are far from all
// others.
#pragma once

#include "rows/rows.h"

namespace viewfold {

// For each column, over its cells that are not NaN and whose gain is not zero.
struct CellSurvey {
  Vector<double> count, mean, low, high;
  // The range without the gross cells: at most two and one in fifty, which a gap of ten times that
  // range parts from it. The gap must be wider by as much as zeros outnumber other values.
  Vector<double> sound_low, sound_high;
};

// Ignores the scaling. Without `finds_gross`, every cell counts as sound.
template <typename T>
CellSurvey survey_cells(const Context& context, const Rows<T>& rows, bool finds_gross);

}  // namespace viewfold

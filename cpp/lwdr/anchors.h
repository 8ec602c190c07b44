// Changes to a rule's anchors that leave its scores as they are, or nearly so.
#pragma once

#include "lwdr/rule.h"

namespace viewfold::lwdr {

// Whole weights become copies, if that at most doubles the rows: equal weights score much faster.
ClassRows with_copies(ClassRows rows);

// Splits each class into groups of three or more samples that lie together, and moves each row to
// its group's mean. A class of under six samples is one group.
void move_to_group_means(ClassRows& rows);

}  // namespace viewfold::lwdr

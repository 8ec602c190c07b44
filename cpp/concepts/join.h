// Joins the clusters of a partition that has too many.
#pragma once

#include "concepts/groups.h"
#include "concepts/kernel.h"

namespace viewfold {

// Joins pairs of the `count` clusters in `labels` until `wanted` are left. Each time it takes the
// pair with the largest product of their links in `affinity`, relative to their sizes, and the
// cosine of their centred means. Labelled classes keep their cluster numbers, and stay apart.
void join_clusters(const Context& context, const Kernel& kernel, const Graph& affinity,
                   const Groups& groups, Index count, Index wanted, Indices& labels);

}  // namespace viewfold

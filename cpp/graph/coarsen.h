// Graphs between groups of nodes, on which the solvers find a good start cheaply.
#pragma once

#include "graph/sparse.h"

namespace viewfold {

// Grouping that leaves more than this share of the nodes saves too little to be worth doing.
constexpr double kMostCoarseShare = 0.8;

// D^(-1/2) S D^(-1/2), where D holds the row sums of the affinity S, which are positive.
Graph normalise(const Graph& affinity);

// The indicator matrix that joins each node with its most strongly linked neighbour. A group never
// spans two components, and a node that is nearly one joins no other.
Graph group_nodes(const Graph& normalised);

// The matrix with a 1 at (i, groups[i]).
Graph indicator(const Indices& groups, Index count);

// PᵀSP for an indicator matrix P: the graph between groups of nodes.
Graph merge_nodes(const Context& context, const Graph& graph, const Graph& groups);

// Each node's group, after as many rounds of `group_nodes` as it takes to leave `most`, or to
// stall. It overwrites the affinity.
Indices coarse_nodes(const Context& context, Graph& affinity, Index most);

}  // namespace viewfold

// No tree: the tiled search that wide rows get.
#include "graph/neighbours.h"

namespace viewfold {

template <typename T>
void search_tree(const Context& context, const Rows<T>& queries, const Rows<T>& references,
                 Shortlists& lists) {
  search_tiles(context, queries, references, &queries == &references, lists);
}

template void search_tree(const Context&, const Rows<float>&, const Rows<float>&, Shortlists&);
template void search_tree(const Context&, const Rows<double>&, const Rows<double>&, Shortlists&);

}  // namespace viewfold

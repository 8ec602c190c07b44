#include "linalg/matrix.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace viewfold {

Memory::Memory(Index bytes) {
  constexpr Index kHugePage = 1 << 21;
  const bool huge = bytes >= kHugePage;
  const std::size_t alignment = huge ? kHugePage : 64;
  std::size_t space = bytes + alignment;
  block_.reset(new char[space]);
  start_ = block_.get();
  std::align(alignment, bytes, start_, space);
#ifdef __linux__
  // Page faults on small pages cost as much as a factorisation of the matrix they hold.
  if (huge) madvise(start_, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace viewfold

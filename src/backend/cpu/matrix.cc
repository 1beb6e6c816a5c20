#include "backend/cpu/matrix.h"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace torre::cpu {

Buffer::Buffer(size_t count) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = count * sizeof(float) >= kHugePage / 2 ? kHugePage : kLineFloats * sizeof(float);
  const size_t bytes = round_up(count * sizeof(float), alignment);
  floats_ = {static_cast<float*>(::operator new(bytes, std::align_val_t{alignment})), Free{alignment}};
#ifdef __linux__
  // Page faults are most of the time that it takes to prepare a large network.
  if (alignment == kHugePage) madvise(data(), bytes, MADV_HUGEPAGE);
#endif
}

void Buffer::Free::operator()(float* floats) const { ::operator delete(floats, std::align_val_t{alignment}); }

}  // namespace torre::cpu

#pragma once

// From a request in the host's memory to input planes on the board.

#include "backend/cuda/resident_room.cuh"

namespace torre::cuda::resident {

/// The blocks of a cluster share out the request's cache lines, since the bus is slow. For the same reason the words
/// are asked for before the block has set itself up.
template <class S>
class RequestWords {
 public:
  __device__ void fetch(const Room<S>& room) {
    const volatile auto* request = reinterpret_cast<const uint64_t*>(room.run().requests + room.board_number());
    for_each_own(room, [&](int i, int word) { words_[i] = request[word]; });
  }

  /// Clears the room's boards and writes the planes. A sync() must follow.
  __device__ void expand(const Room<S>& room) const {
    const SharedLayout& layout = room.run().layout;
    for (int i = S::thread(); i < layout.warp_sums / kSlotBytes; i += S::kThreads) room.template at<uint4>(0)[i] = {};
    share(room);
    room.sync();
    write_planes<S::kWinograd>(room.template at<char>(layout.scratch), room.template at<char>(0), S::thread(),
                               S::kThreads);
    fence_for_async_readers();
  }

 private:
  static constexpr int kWordsPerLine = kLineBytes / sizeof(uint64_t);
  static constexpr int kLines = divide_up(kRequestWords, kWordsPerLine);

  template <class Visit>
  static __device__ void for_each_own(const Room<S>& room, Visit visit) {
#pragma unroll
    for (int i = 0; i < S::kSets; ++i) {
      const int word = i * S::kThreads + S::thread();
      if (word < kRequestWords && word / kWordsPerLine * room.run().plan.slices / kLines == room.slice_number())
        visit(i, word);
    }
  }

  /// No slice ever arrives from a block itself, so that barrier serves for the request.
  __device__ void share(const Room<S>& room) const {
    const int scratch = room.run().layout.scratch, slices = room.run().plan.slices;
    if (slices == 1)
      return for_each_own(room, [&](int i, int word) { room.template at<uint64_t>(scratch)[word] = words_[i]; });
    for_each_own(room, [&](int i, int word) {
      for (int block = 0; block < slices; ++block) {
        store_in_cluster(in_block(room.address(scratch + word * sizeof(uint64_t)), block), words_[i],
                         in_block(room.arrival(block), block));
      }
    });
    if (S::thread() == 0) arrive_expecting(room.arrival(room.slice_number()), kRequestWords * sizeof(uint64_t));
    wait_for_phase(room.arrival(room.slice_number()), 0);
  }

  uint64_t words_[S::kSets] = {};
};

}  // namespace torre::cuda::resident

#pragma once

// What the families of GPU backend have in common: memory is worked out first, and each lane has a stream, pinned
// records and a CUDA graph for each chunk size.

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "backend/backend.h"
#include "backend/gpu/arena.h"
#include "backend/gpu_facts.h"

namespace torre::gpu {

/// A lane's pinned records; empty while memory is only being measured.
struct Records {
  std::span<Request> requests;
  std::span<Answer> answers;
};

/// One submission: the first `count` requests are real, and `boards` run, with the kernels chosen for `chunk`.
struct Work {
  int count = 0;
  int boards = 0;
  int chunk = 0;
};

/// The buffers and the steps of one lane, on the stream of its arena.
class Pipeline {
 public:
  virtual ~Pipeline() = default;

  /// The steps, in this order. Only the main ones become a graph, so they may not depend on the count, and only they
  /// wait for other chunks to leave the cache.
  virtual void enqueue_first(const Work& work) = 0;
  virtual void enqueue_main(const Work& work) = 0;
  virtual void enqueue_last(const Work& work) = 0;

  /// Waits for the GPU and completes the answers.
  virtual void collect(const Work& work) = 0;
};

/// A network on one GPU.
class Program {
 public:
  virtual ~Program() = default;

  /// No chunk gains from being larger.
  virtual int largest_chunk() const = 0;

  virtual int chunk_for(int batch, int capacity) const = 0;
  virtual int piece_of(int chunk) const { return chunk; }
  virtual std::string plan(int chunk) const = 0;

  /// How many boards run when only the first `count` of a chunk are wanted.
  virtual int boards_for(int /*count*/, int chunk) const { return chunk; }

  /// How many such chunks should run at once: 1, 2, or 0 for any number.
  virtual int most_at_once(const Work& /*work*/) const { return 0; }

  virtual std::unique_ptr<Pipeline> make_pipeline(int capacity, Records records, Arena& arena) const = 0;
};

/// `load` is called twice: with an arena that measures, then with one that holds.
std::unique_ptr<Backend> make_gpu_backend(const Gpu& gpu, int max_batch,
                                          const std::function<std::unique_ptr<Program>(Arena&)>& load);

void select_gpu(int index);

/// On the current GPU.
size_t free_bytes();

}  // namespace torre::gpu

// Walks an output, and the operands that broadcast to it, a run of consecutive elements at a time.
#pragma once

#include <absl/functional/function_ref.h>

#include <bitset>
#include <span>
#include <vector>

#include "tracefn/ops/array/strided_copy.h"

namespace tracefn::internal {

// A tile is a run of the output, over which each operand is either a run too or one repeated
// element. Where that would make tiles short, they span several rows, and the operands that are
// neither are first written out in scratch memory. Immutable, so threads may share it.
class Broadcast {
 public:
  static constexpr size_t kMaxOperands = 256;
  // Even one thread cuts a longer one, so that it can be interrupted.
  static constexpr double kNanosOfLongestRow = 1e6;

  struct Tensor {
    DType dtype;
    const Shape* shape;  // static, and needed only by the constructor
  };

  // Of the work on a tile.
  struct Costs {
    double nanos_per_element = 0;
    double nanos_per_tile = 0;
  };

  // The output must have elements.
  Broadcast(Tensor output, std::span<const Tensor> operands, Costs costs, int threads);

  bool is_repeated(size_t operand) const { return repeated_[operand]; }
  double nanos() const { return nanos_; }
  // The workers are numbered below this.
  int threads() const { return threads_; }
  size_t scratch_bytes() const { return threads_ * worker_bytes_; }

  // Calls body(inputs, output, count, worker) for each tile.
  template <typename Body>
  void Run(const void* const* inputs, void* output, std::byte* scratch, Parallel parallel,
           const Body& body) const {
    if (tiles_ == 1 && expansions_.empty()) return body(inputs, output, tile_elements_, 0);
    RunTiles(inputs, output, scratch, parallel, body);
  }

 private:
  using TileBody = absl::FunctionRef<void(const void* const*, void*, size_t, int)>;

  struct Expansion {
    size_t operand;
    size_t scratch_offset;
    StridedCopy whole;
    StridedCopy last;
  };

  struct Axis;
  struct Tiling;

  static absl::InlinedVector<Axis, 3> MergedAxes(const Shape& output,
                                                 std::span<const Tensor> operands);
  static bool NeedsExpansion(std::span<const Axis> tile, size_t operand);
  Tiling ChooseTiling(std::span<const Axis> axes, std::span<const Tensor> operands,
                      Costs costs) const;
  void PlanLoops(std::span<const Axis> axes, std::span<const Tensor> operands, Tiling tiling);
  void PlanExpansions(std::span<const Axis> tile, std::span<const Tensor> operands, Tiling tiling);

  void RunTiles(const void* const* inputs, void* output, std::byte* scratch, Parallel parallel,
                TileBody body) const;
  void Seek(const void* const* inputs, int64_t tile, int64_t* index, const void** sources) const;
  void RunRange(const void* const* inputs, void* output, std::byte* scratch, int64_t begin,
                int64_t end, int worker, TileBody body) const;

  // The loops over tiles. The last may cut an axis into pieces, of which the last may be shorter.
  Dims loops_;
  // By loop, then by operand: how many bytes it moves when that loop steps and those inside
  // restart.
  absl::InlinedVector<int64_t, 12> moves_;
  std::bitset<kMaxOperands> repeated_;
  size_t operands_;
  std::vector<Expansion> expansions_;
  int64_t tiles_ = 1;
  size_t tile_elements_ = 0;
  size_t last_tile_elements_ = 0;
  size_t output_element_bytes_;
  size_t worker_bytes_ = 0;
  double nanos_;
  int threads_;
};

}  // namespace tracefn::internal

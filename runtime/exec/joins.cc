#include "tracefn/runtime/exec/joins.h"

#include "tracefn/runtime/op/bands.h"

namespace tracefn::internal {
namespace {

class Joiner {
 public:
  explicit Joiner(Plan& plan) : plan_(plan), uses_(plan.buffers.size()) {
    for (Step& step : plan.steps) {
      for (const Place& input : plan.inputs_of(step)) ++uses_[input.buffer].reads;
      if (step.kernel && step.num_outputs == 1) uses_[OutputOf(step).buffer].writer = &step;
    }
  }

  // Last to first, so that the pieces of a piece go to their final place.
  void Run() {
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      if (step->num_inputs < 2) continue;
      if (const auto* join = dynamic_cast<const JoinKernel*>(step->kernel.get())) {
        TakeInPieces(*step, *join);
      }
    }
  }

 private:
  struct Uses {
    Step* writer = nullptr;  // if it has a kernel and no other output
    int reads = 0;
  };

  Place& OutputOf(const Step& step) { return plan_.operands[step.first_operand + step.num_inputs]; }

  void TakeInPieces(Step& step, const JoinKernel& join) {
    const Place whole = OutputOf(step);
    const DType dtype = plan_.buffers[whole.buffer].dtype;
    if (kObjectTypes.contains(dtype)) return;
    const std::span<const Band> bands = join.bands();
    std::vector<bool> written(bands.size());
    bool any = false;
    for (size_t i = 0; i < bands.size(); ++i) {
      Place& piece = plan_.operands[step.first_operand + i];
      Step* const writer = WriterOf(piece, bands[i]);
      if (writer == nullptr) continue;
      piece = {whole.buffer, whole.offset + bands[i].offset * SizeOf(dtype), piece.bytes};
      OutputOf(*writer) = piece;
      any = written[i] = true;
    }
    if (any) step.kernel = join.Without(written);
  }

  // The step that computes the piece, made ready to write it as a band. Null if there is none.
  Step* WriterOf(const Place& piece, const Band& band) {
    const Buffer& buffer = plan_.buffers[piece.buffer];
    const auto [writer, reads] = uses_[piece.buffer];
    if (buffer.kind != Buffer::Kind::kArena || piece.bytes != buffer.bytes || piece.bytes == 0 ||
        reads != 1 || writer == nullptr) {
      return nullptr;
    }
    // After a Bitcast, the band counts other elements than the writer's.
    if (static_cast<size_t>(band.rows * band.width) * SizeOf(buffer.dtype) != piece.bytes) {
      return nullptr;
    }
    if (band.rows == 1) return writer;
    const auto* const kernel = dynamic_cast<const BandKernel*>(writer->kernel.get());
    KernelPtr writing = kernel != nullptr ? kernel->Writing(band) : nullptr;
    if (writing == nullptr) return nullptr;
    writer->kernel = std::move(writing);
    return writer;
  }

  Plan& plan_;
  std::vector<Uses> uses_;  // by buffer
};

}  // namespace

void WriteIntoJoins(Plan& plan) { Joiner(plan).Run(); }

}  // namespace tracefn::internal

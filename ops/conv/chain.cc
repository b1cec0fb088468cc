#include "tracefn/ops/conv/chain.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tracefn/ops/simd/conv_kernels.h"
#include "tracefn/runtime/core/rounding.h"

namespace tracefn::internal {
namespace {

using Links = std::vector<ChainLink>;
using LinkOperands = std::array<ConvOperands, kMostChainLinks>;

// Filters that leave the cache between bands must each time serve this many pixels.
constexpr int64_t kPixelsThatHideFilters = 96;
// Threads compute twice the rows that their pieces share, and wait for the largest piece.
constexpr double kMostWasteOfPieces = 0.12;
constexpr int64_t kLeastRowsOfSparePieces = 28;
constexpr int kMostPiecesPerThread = 4;

int64_t InputRowSize(const ConvProblem& p) { return p.width().input * p.input_channels(); }
int64_t OutputRowSize(const ConvProblem& p) { return p.width().output * p.output_channels(); }

KernelNeeds NeedsOf(const Links& links, size_t scratch_bytes) {
  KernelNeeds needs = {.scratch_bytes = scratch_bytes};
  for (const ChainLink& link : links) {
    if (!link.conv.convolver) continue;
    needs.nanos += link.conv.convolver->nanos();
    needs.flops += 2 * link.conv.problem.terms();
  }
  return needs;
}

KernelPtr MakeKernelInTurns(Links links) {
  ScratchLayout layout;
  std::array<size_t, kMostChainLinks> output_at = {};
  size_t most_scratch = 0;
  for (size_t i = 0; i < links.size(); ++i) {
    const PreparedConv& conv = links[i].conv;
    if (!conv.convolver) continue;
    if (i + 1 < links.size()) output_at[i] = layout.Add(conv.problem.output_size());
    most_scratch = std::max(most_scratch, conv.convolver->scratch_bytes());
  }
  const size_t scratch_at = layout.Add(static_cast<int64_t>(most_scratch), 1);
  const KernelNeeds needs = NeedsOf(links, layout.bytes());
  return MakeKernel(needs, [links = std::move(links), output_at, scratch_at](const RunArgs& args) {
    const void* image = args.inputs[0];
    for (size_t i = 0; i < links.size(); ++i) {
      const auto& [conv, first_input] = links[i];
      if (!conv.convolver) continue;
      ConvOperands operands =
          conv.Operands(args.inputs + first_input,
                        i + 1 < links.size() ? args.scratch + output_at[i] : args.outputs[0]);
      operands.input = std::exchange(image, operands.output);
      conv.convolver->Run(operands, args.scratch + scratch_at, args.parallel);
    }
  });
}

// Rows are those of the depthwise link's output. A task is a piece of an image, and goes through
// it band by band. The link before writes into a ring, so no row of a piece is computed twice.
class BandedChain {
 public:
  static bool IsPossible(const Links& links, int depthwise) {
    const auto has_bands = [](const ChainLink& link) {
      return link.conv.convolver && link.conv.convolver->by_bands() != nullptr;
    };
    if (!std::ranges::all_of(links, has_bands)) return false;
    return links[depthwise].conv.convolver->by_bands()->reads_rings() &&
           (depthwise + 1 == std::ssize(links) || links.back().conv.problem.is_pointwise());
  }

  BandedChain(const Links& links, int depthwise, int threads)
      : p_(links[depthwise].conv.problem), middle_(depthwise), last_(std::ssize(links) - 1) {
    int64_t filters = 0;
    for (size_t i = 0; i < links.size(); ++i) {
      methods_[i] = links[i].conv.convolver->by_bands();
      filters += links[i].conv.problem.filter_size();
    }
    result_row_size_ = OutputRowSize(links.back().conv.problem);
    const double nanos = NeedsOf(links, 0).nanos;
    threads_ = Parallel(threads).ThreadsFor(nanos);
    ChooseBands(filters);
    ChoosePieces(has_first() ? links[0].conv.convolver->nanos() / nanos : 0);

    ScratchLayout layout;
    size_t most_scratch = 0;
    for (int i = 0; i <= last_; ++i) {
      most_scratch = std::max(most_scratch,
                              methods_[i]->BandScratchBytes(i < middle_ ? ring_rows_ : band_rows_));
    }
    layout.Add(static_cast<int64_t>(most_scratch), 1);
    if (has_first()) ring_at_ = layout.Add(ring_rows_ * InputRowSize(p_));
    if (has_last()) band_at_ = layout.Add(band_rows_ * OutputRowSize(p_));
    worker_bytes_ = layout.bytes();
  }

  bool pays() const { return pays_; }
  size_t scratch_bytes() const { return threads_ * worker_bytes_; }

  // The first link's operands have the chain's input, and the last one's its output.
  void Run(const LinkOperands& operands, int64_t image_size, std::byte* scratch,
           Parallel parallel) const {
    Parallel(std::min(threads_, parallel.threads()))
        .For(p_.batch * pieces_, [&](int64_t task, int worker) {
          const int64_t image = task / pieces_;
          LinkOperands of_image = operands;
          of_image[0].input = static_cast<const float*>(operands[0].input) + image * image_size;
          RunPiece(of_image, image, StartOfPiece(height(), pieces_, task % pieces_),
                   StartOfPiece(height(), pieces_, task % pieces_ + 1),
                   scratch + worker * worker_bytes_);
        });
  }

 private:
  bool has_first() const { return middle_ > 0; }
  bool has_last() const { return middle_ < last_; }
  int64_t height() const { return p_.height().output; }

  int64_t RowsUnder(int64_t rows) const {
    return std::min(p_.height().input, (rows - 1) * p_.height().stride + p_.height().extent());
  }

  void ChooseBands(int64_t filters) {
    const int64_t room = ActiveGemmKernels().block_size;
    const int64_t row_size = (has_first() ? RowsUnder(2) - RowsUnder(1) : 0) * InputRowSize(p_) +
                             (has_last() ? OutputRowSize(p_) : 0);
    const int64_t least =
        filters > room ? DivideUp(kPixelsThatHideFilters, p_.width().output) : int64_t{1};
    const int64_t fitting = room / std::max<int64_t>(row_size, 1);
    const int64_t unit = kMostDepthwiseRows;
    band_rows_ = std::min(height(), std::max(RoundUp(least, unit), fitting / unit * unit));
    ring_rows_ = RowsUnder(band_rows_);
    pays_ = band_rows_ >= least;
  }

  // `first_share` is the part of the time that the link before takes.
  void ChoosePieces(double first_share) {
    if (threads_ == 1) return;
    const int64_t spare = std::clamp<int64_t>(
        p_.batch * height() / (threads_ * kLeastRowsOfSparePieces), 1, kMostPiecesPerThread);
    pieces_ = std::min(height(), DivideUp(spare * threads_, p_.batch));
    const auto rows = static_cast<double>(DivideUp(height(), pieces_));
    const auto turns = static_cast<double>(DivideUp(p_.batch * pieces_, int64_t{threads_}));
    const double shared =
        static_cast<double>(std::max<int64_t>(0, p_.height().extent() - p_.height().stride)) /
        static_cast<double>(p_.height().stride) * static_cast<double>(pieces_ - 1) /
        static_cast<double>(pieces_);
    const double longest = turns * (rows + first_share * shared);
    pays_ &=
        longest * threads_ <= (1 + kMostWasteOfPieces) * static_cast<double>(p_.batch * height());
  }

  void RunPiece(LinkOperands operands, int64_t image, int64_t begin, int64_t end,
                std::byte* scratch) const {
    const WindowAxis& window = p_.height();
    auto* const result = static_cast<float*>(operands[last_].output);
    float* const ring = PartAt<float>(scratch, ring_at_);
    ConvBand band = {image};
    if (has_first()) {
      operands[middle_].input = ring;
      band.first_input_row = std::max<int64_t>(0, window.Position(begin, 0));
      band.ring_rows = ring_rows_;
    }
    if (has_last()) operands[last_].input = operands[middle_].output = scratch + band_at_;

    int64_t next_row = 0;  // of the ring
    for (band.top = begin; band.top < end; band.top += band.rows) {
      CheckInterrupt();
      band.rows = std::min(band_rows_, end - band.top);
      const int64_t needed =
          std::min(window.input, window.Position(band.top + band.rows - 1, window.size - 1) + 1);
      next_row = std::max(next_row, window.Position(band.top, 0));
      while (has_first() && next_row < needed) {
        const int64_t place = (next_row - band.first_input_row) % ring_rows_;
        const int64_t rows = std::min(needed - next_row, ring_rows_ - place);
        operands[0].output = ring + place * InputRowSize(p_);
        methods_[0]->RunBand(operands[0], {image, next_row, rows}, scratch);
        next_row += rows;
      }
      operands[last_].output = result + (image * height() + band.top) * result_row_size_;
      methods_[middle_]->RunBand(operands[middle_], band, scratch);
      if (has_last())
        methods_[last_]->RunBand(operands[last_], {image, band.top, band.rows, band.top}, scratch);
    }
  }

  ConvProblem p_;  // of the depthwise link
  int middle_;
  int64_t last_;
  std::array<const BandConvolver*, kMostChainLinks> methods_ = {};
  int64_t result_row_size_ = 0;
  int threads_ = 1;
  bool pays_ = false;
  int64_t band_rows_ = 0;
  int64_t ring_rows_ = 0;
  int64_t pieces_ = 1;  // of an image
  // Each worker's scratch starts with what the links need for themselves.
  size_t ring_at_ = 0;
  size_t band_at_ = 0;
  size_t worker_bytes_ = 0;
};

KernelPtr MakeKernelInBands(Links links, const BandedChain& chain) {
  const KernelNeeds needs = NeedsOf(links, chain.scratch_bytes());
  return MakeKernel(needs, [links = std::move(links), chain](const RunArgs& args) {
    LinkOperands operands;
    for (size_t i = 0; i < links.size(); ++i) {
      operands[i] = links[i].conv.Operands(args.inputs + links[i].first_input, args.outputs[0]);
    }
    const ConvProblem& first = links[0].conv.problem;
    chain.Run(operands, first.height().input * InputRowSize(first), args.scratch, args.parallel);
  });
}

}  // namespace

KernelPtr MakeChainKernel(std::vector<ChainLink> links, int depthwise, int threads) {
  if (BandedChain::IsPossible(links, depthwise)) {
    const BandedChain chain(links, depthwise, threads);
    if (chain.pays()) return MakeKernelInBands(std::move(links), chain);
  }
  return MakeKernelInTurns(std::move(links));
}

}  // namespace tracefn::internal

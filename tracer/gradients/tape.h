// What a tape remembers of the forward pass, and which tapes a thread has open.
#pragma once

#include <absl/container/inlined_vector.h>

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/gradients/rule.h"

namespace tracefn::internal {

// The same for all copies of a tensor and for all handles to a variable, and for nothing else while
// one of them lives.
using TensorId = const void*;
TensorId IdOf(const Tensor& tensor);

// In their order, without those that have the id of an earlier one.
std::vector<Tensor> Distinct(std::vector<Tensor> tensors);

// Whether a gradient could flow through it. A list counts, so that its ops are reported.
bool IsDifferentiable(const Tensor& tensor);
// The same elements under another id. The tensor is eager.
Tensor WithNewId(const Tensor& tensor);

// One step of the forward pass: an op, a call, a conditional or a custom gradient.
struct TapeEntry {
  const OpDef* op = nullptr;
  Attrs attrs = {};
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
  SourceLocation location = {};
  // Empty if the op has no rule.
  std::function<void(GradientContext&)> backward = {};
};

class Tape;
using Tapes = absl::InlinedVector<Tape*, 2>;

// The open tapes that ops reach now. The newest is last.
Tapes RecordingTapes();

// Belongs to the thread that opened it, and records only in the trace that it was opened in.
class Tape {
 public:
  explicit Tape(bool watches_variables) : watches_variables_(watches_variables) {}

  void Watch(const Tensor& tensor);
  // Tells it that an op uses this tensor, which may be the handle of a variable.
  void NoteUse(const Tensor& tensor);
  // Whether the tensor is watched, or is computed from one that is.
  bool Tracks(const Tensor& tensor) const { return tracked_.contains(IdOf(tensor)); }
  bool TracksAny(std::span<const Tensor> tensors) const;
  void Add(std::shared_ptr<const TapeEntry> entry);
  void ClearEntries();
  void Clear();

  const std::vector<Tensor>& watched() const { return watched_; }
  const std::vector<Tensor>& used_variables() const { return used_variables_; }
  const std::vector<std::shared_ptr<const TapeEntry>>& entries() const { return entries_; }

  void Pause() { ++pauses_; }
  void Resume() { --pauses_; }

 private:
  friend class OpenTape;
  friend Tapes RecordingTapes();

  const bool watches_variables_;
  std::atomic<uint64_t> context_ = 0;  // as in ThreadState; 0 while it is closed
  int pauses_ = 0;
  HashSet<TensorId> tracked_;
  HashSet<TensorId> used_;
  std::vector<Tensor> watched_;
  std::vector<Tensor> used_variables_;
  std::vector<std::shared_ptr<const TapeEntry>> entries_;
};

// A tape that this thread's ops reach, until it is closed. Tapes may close in any order.
class OpenTape {
 public:
  explicit OpenTape(bool watches_variables = false);
  OpenTape(const OpenTape&) = delete;
  ~OpenTape() { Close(); }

  void Close();
  void Reopen();
  Tape& operator*() const { return *tape_; }
  Tape* operator->() const { return tape_.get(); }

 private:
  const std::shared_ptr<Tape> tape_;
};

// Those that track one of `inputs`, once they have been told of their use.
Tapes TapesTracking(std::span<const Tensor> inputs);

// While it lives, these tapes record nothing.
class PausedTapes {
 public:
  explicit PausedTapes(Tapes tapes = RecordingTapes());
  PausedTapes(const PausedTapes&) = delete;
  ~PausedTapes();

 private:
  const Tapes tapes_;
};

// The tensor, or if it is borrowed a copy, through which the recording tapes reach the original.
Tensor Kept(const Tensor& tensor);

// Adds the entry to each of `tapes`, with copies in place of borrowed inputs.
void Record(const Tapes& tapes, TapeEntry entry);

}  // namespace tracefn::internal

// Where the time of a function's calls goes.
#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "tracefn/tracer/concrete_function.h"

namespace tracefn {

namespace internal {
struct StepTimes;
}

struct ProfileOptions {
  double seconds = 1;  // how long to keep calling
};

// One step of the compiled function. The numbers are means for one call.
struct ProfileStep {
  std::vector<std::string> nodes = {};  // those of the graph that it computes
  std::string op = {};
  double runs = 0;  // inside a loop or a branch, other than one
  double microseconds = 0;
  double share = 0;   // of the call's time, from 0 to 1
  double gflops = 0;  // per second; 0 for all but products and convolutions
};

// Immutable. Copies share the figures.
class ProfileReport {
 public:
  // The costliest first.
  const std::vector<ProfileStep>& steps() const&;
  std::vector<ProfileStep> steps() const&& { return steps(); }

  // The steps of the first calls on a time line, as JSON for Perfetto or chrome://tracing.
  std::string chrome_trace() const;
  // The page of the optimized graph, coloured by time.
  std::string html() const;

 private:
  friend ProfileReport profile(const ConcreteFunction&, const std::vector<Tensor>&,
                               const ProfileOptions&);
  friend std::string to_string(const ProfileReport& report);

  ProfileReport() = default;

  std::shared_ptr<const internal::StepTimes> times_;
};

// Calls the function again and again, at least twice, with a clock around each step. So its effects
// happen as often. Takes one tensor for each input, and throws what a call would.
ProfileReport profile(const ConcreteFunction& function, const std::vector<Tensor>& inputs,
                      const ProfileOptions& options = {});

// A table of the costliest steps, and one of the sums by op.
std::string to_string(const ProfileReport& report);
std::ostream& operator<<(std::ostream& stream, const ProfileReport& report);

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::ProfileReport> : tracefn::internal::FormatsAsString {};

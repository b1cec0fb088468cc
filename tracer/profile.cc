#include "tracefn/tracer/profile.h"

#include <cmath>
#include <ostream>

#include "tracefn/tracer/inspect/timing.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/symbol.h"

namespace tracefn {

const std::vector<ProfileStep>& ProfileReport::steps() const& { return times_->steps; }
std::string ProfileReport::chrome_trace() const { return times_->chrome_trace; }
std::string ProfileReport::html() const { return times_->html; }

ProfileReport profile(const ConcreteFunction& function, const std::vector<Tensor>& inputs,
                      const ProfileOptions& options) {
  const internal::Concrete& concrete = internal::ConcreteAccess::Get(function);
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    throw ValueError(
        fmt::format("seconds must be finite and not negative, but is {}", options.seconds));
  }
  if (inputs.size() != concrete.inputs().size()) {
    throw TypeError(fmt::format("{} takes {} inputs, but is given {}", concrete.name(),
                                concrete.inputs().size(), inputs.size()));
  }
  std::vector<internal::Array> arrays;
  for (const Tensor& input : inputs) {
    concrete.CheckInput(arrays.size(), input, {});
    arrays.push_back(internal::EagerArray(input));
  }
  ProfileReport report;
  report.times_ = std::make_shared<internal::StepTimes>(
      internal::ValueOrThrow(internal::StepTimes::Measure(concrete, arrays, options.seconds)));
  return report;
}

std::string to_string(const ProfileReport& report) { return report.times_->Table(); }

std::ostream& operator<<(std::ostream& stream, const ProfileReport& report) {
  return stream << to_string(report);
}

}  // namespace tracefn

// Runs an action again and again, with a fault at each of its allocations and check points in turn.
#pragma once

#include <functional>

namespace tracefn::test {

// Calls the action with one fault waiting. Whether the action succeeded all the same.
using Attempt = std::function<bool(const std::function<void()>& action)>;

struct Allowances {
  bool bad_alloc = false;  // in place of ResourceExhaustedError
  // Protobuf loses an empty std::string if memory runs out as it notes a field that it does not
  // know.
  bool unknown_field_leak = false;
};

// `scenario` makes what it needs, calls `attempt` once, and checks what is left. It runs with each
// allocation of the action failing alone, then with all from that one on failing, and then with a
// cancellation at each check point. No run may leak memory or a file descriptor.
void WithEachFault(const std::function<void(const Attempt& attempt)>& scenario,
                   const Allowances& allowed = {});

}  // namespace tracefn::test

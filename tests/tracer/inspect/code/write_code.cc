// Writes the code of the test's graphs into the file that its argument names.
#include <fstream>

#include "tracefn/tests/tracer/inspect/code/graphs.h"
#include "tracefn/tests/tracer/inspect/odd_names.h"

int main(int /*argc*/, char** argv) {
  using namespace tracefn;
  using namespace tracefn::test;
  std::string code;
  for (const ConcreteFunction& function :
       {Branches(), Loops(), Strings(), Arithmetic(),
        Stateful(Variable(0.0F, {.name = "total"}), identity(range(300.0F))),
        load("fixtures/saved_model_v1/module").signature()}) {
    code += autograph::to_code(function);
  }
  code += dump(OddlyNamedModel(), {.format = "code"});
  return (std::ofstream(argv[1]) << code << std::flush) ? 0 : 1;
}

// A model whose every name tries to leave the text that it is shown in.
#pragma once

#include <string>

#include "tracefn/tracefn.h"

namespace tracefn::test {

// From the input `x"\` to a float32 scalar, by way of a scope, an attribute and an unsupported op.
inline Model OddlyNamedModel() {
  return load_from_buffer(R"(
      node { name: 'x"\\' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
      node { name: '<b>s&amp;/script><img src=x onerror=alert(1)>' op: 'Neg' input: 'x"\\' }
      node { name: '<b>s&amp;/</script><!-- {x} \\N*/ ??/' op: 'Exp'
             input: '<b>s&amp;/script><img src=x onerror=alert(1)>' }
      node { name: '__proto__/a\nb\377\000"]; }' op: 'Odd"<i>\\'
             input: '<b>s&amp;/</script><!-- {x} \\N*/ ??/'
             attr { key: '<u>' value { s: '</script>"\377\000\\' } } })");
}

}  // namespace tracefn::test

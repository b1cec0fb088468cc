// Transposes one cache-sized tile. StridedCopy does the blocking and the threading.
#pragma once

#include <cstdint>

namespace tracefn::internal {

// A tile with a side shorter than this is transposed correctly, but without vectors.
inline constexpr int64_t kShortestVectorTranspose = 4;

// to[row * to_stride + column] = from[column * from_stride + row], for elements of any 4-byte type.
using Transpose32 = void (*)(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                             int64_t rows, int64_t columns);

Transpose32 ActiveTranspose32();

}  // namespace tracefn::internal

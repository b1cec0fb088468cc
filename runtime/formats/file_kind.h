// Recognizes the files that people mistake for a GraphDef or an array, so that errors can name
// them.
#pragma once

#include <string_view>

namespace tracefn::internal {

enum class FileKind {
  kOther,  // a GraphDef too
  kSavedModel,
  kMetaGraph,
  kCheckpoint,
  kTfLite,
  kOnnx,
  kHdf5,
  kKeras,
  kNpy,
  kNpz,
  kZip,
  kGzip,
  kLfsPointer,
  kWebPage,
  kJson,
};

// Text must be in UTF-8. Looks at little of the content.
FileKind RecognizeFile(std::string_view content);

// Completes "it looks like ...".
std::string_view Describe(FileKind kind);

}  // namespace tracefn::internal

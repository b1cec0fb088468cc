#include "tracefn/tracer/saved_model.h"

#include "tracefn/runtime/formats/checkpoint_writer.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/save/export.h"
#include "tracefn/tracer/save/objects.h"

namespace tracefn::saved_model {

using namespace internal;

namespace {

// Files that describe an earlier model, and would contradict the new one.
bool IsStale(std::string_view path) {
  return IsShardOf(kVariablesPrefix, path) || path == kGraphFiles[1] || path == "fingerprint.pb" ||
         path == "keras_metadata.pb";
}

void Save(LiveObjects objects, const std::string& folder, const Signatures& signatures) {
  CheckNotTracing("saved_model::save");
  const std::string graph = ValueOrThrow(SavedModelBytes(Export(objects, signatures)));
  const EncodedCheckpoint checkpoint(objects.Snapshot());
  std::vector<NewFile> files = checkpoint.Files(kVariablesPrefix);
  files.push_back({std::string(kGraphFiles[0]), {graph}});
  const bool is_model = SavedModelFile(folder).has_value();
  ThrowIfError(ReplaceFiles(folder, files,
                            [&](std::string_view path) { return is_model && IsStale(path); }));
}

}  // namespace

void save(const Module& module, const std::string& export_dir, const Signatures& signatures) try {
  Save(LiveObjects(&module), export_dir, signatures);
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

void save(const std::string& export_dir, const Signatures& signatures) try {
  Save(LiveObjects(nullptr), export_dir, signatures);
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

void save(const Model& model, const std::string& export_dir) try {
  std::map<std::string, ConcreteFunction> signatures;
  for (const std::string& key : model.signature_keys()) signatures[key] = model.signature(key);
  if (signatures.empty()) {
    throw ValueError("the model has no signatures: give save() some, such as from model.prune()");
  }
  save(model, export_dir, signatures);
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

void save(const Model& model, const std::string& export_dir, const Signatures& signatures) try {
  Save(LiveObjects(nullptr, {ListField("variables", model.variables())}), export_dir, signatures);
} catch (const std::bad_alloc& error) {
  ThrowOutOfMemory(error);
}

}  // namespace tracefn::saved_model

// A copy of a stored SavedModel that a test may damage.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "tracefn/runtime/formats/file.h"

namespace tracefn::internal {

inline const std::string kSavedModels = "fixtures/saved_model_v1/";
inline const std::string kIndexFile = "variables/variables.index";
inline const std::string kOnlyShard = "variables/variables.data-00000-of-00001";

// It lies in a folder of its own, so "../name" is outside the model and still private.
class ModelCopy {
 public:
  explicit ModelCopy(const std::string& fixture) : root_(testing::TempDir() + "tracefn-XXXXXX") {
    EXPECT_NE(mkdtemp(root_.data()), nullptr);
    std::filesystem::copy(kSavedModels + fixture, path(), std::filesystem::copy_options::recursive);
  }
  ModelCopy(const ModelCopy&) = delete;
  ~ModelCopy() { std::filesystem::remove_all(root_); }

  std::string path(const std::string& file = "") const { return root_ + "/model/" + file; }
  std::string Read(const std::string& file) const { return ReadFile(path(file)).value_or("none"); }
  void Write(const std::string& file, const std::string& content) const {
    std::ofstream(path(file), std::ios::binary) << content;
  }
  // In the first place where the file has `text`.
  void FlipBit(const std::string& file, const std::string& text) const {
    std::string content = Read(file);
    content.at(content.find(text)) ^= 1;
    Write(file, content);
  }

 private:
  std::string root_;
};

}  // namespace tracefn::internal

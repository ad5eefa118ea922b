#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tercel::hub {

/// The files of one model, by their names within it: a local folder, or one revision of a Hugging
/// Face repository, whose files are downloaded into the shared cache when first asked for.
/// Safe to share between threads.
class ModelFiles {
 public:
  /// `model` is a folder, a file (which stands for its folder) or a Hugging Face name:
  /// `org/name` or `org/name@revision`.
  explicit ModelFiles(const std::string& model);

  /// The model as the user gave it, for messages.
  const std::string& name() const;
  /// The local path of a file, or nothing if the model has no such file.
  std::optional<std::filesystem::path> find(const std::string& file) const;
  /// Like `find`, but a missing file is an error.
  std::filesystem::path require(const std::string& file) const;
  /// The first of several files that would each do, such as whole weights and an index of shards.
  /// One that is already on this machine wins over one that would need the network.
  std::filesystem::path require_any(const std::vector<std::string>& files) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tercel::hub

#include "hub/model_files.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/error.h"
#include "hub/names.h"
#include "hub/repository.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;
using Need = Repository::Need;

/// "models/bert.onnx" has the form of a Hugging Face name, but was not meant as one.
bool has_file_extension(const fs::path& path) {
  constexpr std::array<std::string_view, 5> kExtensions = {".json", ".onnx", ".pdmodel",
                                                           ".safetensors", ".txt"};
  return std::ranges::find(kExtensions, path.extension().native()) != kExtensions.end();
}

}  // namespace

struct ModelFiles::State {
  std::string name;
  fs::path folder;
  /// Set in place of `folder`.
  std::optional<Repository> repository;
  std::mutex mutex;

  /// A file that needs no download.
  std::optional<fs::path> find_here(const std::string& file) {
    if (!is_inner_path(file))
      fail(ErrorCode::InvalidFile, "{}: expected the name of a file within the model, got {:?}",
           name, file);
    if (repository) {
      const std::scoped_lock lock(mutex);
      return repository->find_cached(file);
    }
    // A broken link or an unreadable folder is not a missing file: opening it gives the reason.
    std::error_code ignored;
    fs::path path = folder / file;
    if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return std::nullopt;
    return path;
  }

  std::optional<fs::path> fetch(const std::string& file, Need need) {
    if (!repository) return std::nullopt;
    const std::scoped_lock lock(mutex);
    try {
      return repository->fetch(file, need);
    } catch (const Error& error) {
      if (repository->is_known()) rethrow_in(fmt::format("{}: cannot get {}", name, file), error);
      rethrow_in(fmt::format("{}: no such file or folder, and cannot download it", name), error);
    } catch (const fs::filesystem_error& error) {
      fail(ErrorCode::Io, "{}: cannot get {}: {}: {}", name, file, error.path1().string(),
           error.code().message());
    }
  }
};

ModelFiles::ModelFiles(const std::string& model) : state_(std::make_shared<State>()) {
  state_->name = model;
  if (model.find('\0') != std::string::npos || model.empty())
    fail(ErrorCode::InvalidArgument, "expected the path or the name of a model, got {:?}", model);
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (fs::exists(status)) {
    state_->folder = fs::is_directory(status) ? fs::path(model) : fs::path(model).parent_path();
    return;
  }
  if (auto name = parse_model_name(model); name && !has_file_extension(model)) {
    state_->repository.emplace(read_settings(), std::move(*name));
    return;
  }
  if (status.type() != fs::file_type::not_found)
    fail(ErrorCode::Io, "{}: {}", model, error.message());
  fail(ErrorCode::NotFound, "{}: no such file or folder{}", model,
       model.find('/') == std::string::npos && !has_file_extension(model)
           ? " (a Hugging Face name has the form org/name)"
           : "");
}

const std::string& ModelFiles::name() const { return state_->name; }

std::optional<fs::path> ModelFiles::find(const std::string& file) const {
  if (auto path = state_->find_here(file)) return path;
  return state_->fetch(file, Need::Optional);
}

fs::path ModelFiles::require(const std::string& file) const { return require_any({file}); }

fs::path ModelFiles::require_any(const std::vector<std::string>& files) const {
  for (const std::string& file : files)
    if (auto path = state_->find_here(file)) return *path;
  std::string names;
  for (const std::string& file : files) {
    if (auto path = state_->fetch(file, Need::Required)) return *path;
    names += (names.empty() ? "" : " or ") + file;
  }
  const std::scoped_lock lock(state_->mutex);
  if (state_->repository && !state_->repository->is_known())
    fail(ErrorCode::NotFound, "{}: no such file or folder, and the hub has no such model with {}",
         name(), names);
  fail(ErrorCode::NotFound, "{}: the model has no {}", name(), names);
}

}  // namespace tercel::hub

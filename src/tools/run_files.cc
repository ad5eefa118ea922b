#include <algorithm>
#include <set>

#include "base/error.h"
#include "tercel/files.h"
#include "tercel/tensor_files.h"
#include "tools/inputs.h"
#include "tools/npy.h"
#include "tools/stopwatch.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestStem = 120;

// In POSIX's portable characters, and neither hidden nor like an option.
std::string safe_stem(const std::string& name) {
  std::string stem = name.empty() ? "_" : name.substr(0, kLongestStem);
  for (char& c : stem) {
    const bool word = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!word && (&c == stem.data() || (c != '.' && c != '-'))) c = '_';
  }
  return stem;
}

// They are distinct also where the file system ignores case.
std::vector<std::string> file_names(const std::vector<TensorInfo>& outputs) {
  std::vector<std::string> names(outputs.size());
  std::set<std::string> taken;
  const auto claim = [&](size_t index, const std::string& stem) {
    std::string folded = stem;
    for (char& c : folded) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (taken.insert(folded).second) names[index] = stem + ".npy";
  };
  // A name that is safe as it is must not go to another output.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (safe_stem(outputs[i].name) == outputs[i].name) claim(i, outputs[i].name);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (size_t n = 1; names[i].empty(); ++n)
      claim(i, safe_stem(outputs[i].name) + (n == 1 ? "" : fmt::format("-{}", n)));
  }
  return names;
}

}  // namespace

FileRun run_files(const std::string& model, const InputSources& sources, const fs::path& folder,
                  const Options& options) {
  FileRun result;
  const tools::Stopwatch loading;
  const Model compiled(model, options);
  result.load_seconds = loading.seconds();

  Runner runner(compiled);
  const auto inputs = tools::make_inputs(compiled.inputs(), sources, tools::Missing::Refuse);
  for (const tools::Input& input : inputs) runner.feed(input.name, input.tensor);
  const tools::Stopwatch predicting;
  runner.predict();
  result.predict_seconds = predicting.seconds();

  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(ErrorCode::Io, "cannot make the folder '{}': {}", folder.string(), error.message());
  // Every file is checked before the first is written.
  const std::vector<std::string> names = file_names(compiled.outputs());
  std::vector<OutputFile> files;
  files.reserve(names.size());
  for (const std::string& file : names)
    files.emplace_back(folder / file, tools::files_read(model, inputs));
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& output = compiled.outputs()[i].name;
    const Tensor tensor = runner.fetch(output);
    files[i].write(tools::to_npy(tensor));
    result.outputs.push_back({tools::info_of(output, tensor), folder / names[i]});
  }
  return result;
}

}  // namespace tercel

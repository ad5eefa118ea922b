#pragma once

#include <filesystem>
#include <string>

namespace tercel::hub {

/// What the environment says about downloads, in the variables of Hugging Face's own client.
struct Settings {
  std::filesystem::path cache;
  /// With no slash at its end.
  std::string endpoint;
  /// HF_TOKEN. If it is empty, `token_file` may hold the token.
  std::string token;
  std::filesystem::path token_file;
  /// Empty for the system's own.
  std::string certificate_file;
  std::string certificate_folder;
  bool offline = false;
  bool show_progress = true;
  /// How long a server may stay silent, in seconds: before it describes a file, and as it sends it.
  long describe_patience = 0;
  long download_patience = 0;
};

Settings read_settings();

/// The access token, or an empty string.
std::string read_token(const Settings& settings);

}  // namespace tercel::hub

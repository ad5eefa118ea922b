#include "hub/checksum.h"

#include <openssl/evp.h>
#include <openssl/opensslv.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/shared_library.h"
#include "hub/names.h"

namespace tercel::hub {

bool matches_etag(const std::filesystem::path& file, std::string_view etag) {
  const bool git_object = is_hexadecimal(etag, 40);
  if (!git_object && !is_hexadecimal(etag, 64)) return true;

  static const SharedLibrary crypto(fmt::format("libcrypto.so.{}", OPENSSL_SHLIB_VERSION));
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail(ErrorCode::Internal, "{}: OpenSSL could not hash it", file.string());
  };
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(
      TERCEL_IMPORT(crypto, EVP_MD_CTX_new)(), TERCEL_IMPORT(crypto, EVP_MD_CTX_free));
  const auto algorithm =
      git_object ? TERCEL_IMPORT(crypto, EVP_sha1) : TERCEL_IMPORT(crypto, EVP_sha256);
  const auto update = TERCEL_IMPORT(crypto, EVP_DigestUpdate);
  check(context && TERCEL_IMPORT(crypto, EVP_DigestInit)(context.get(), algorithm()) == 1);

  const MappedFile content(file);
  if (git_object) {
    const std::string header = fmt::format("blob {}{}", content.bytes().size(), '\0');
    check(update(context.get(), header.data(), header.size()) == 1);
  }
  constexpr size_t kStride = 4 << 20;
  for (auto rest = content.bytes(); !rest.empty();) {
    const auto part = rest.first(std::min(rest.size(), kStride));
    check(update(context.get(), part.data(), part.size()) == 1);
    evict_mapped(content.owner(), part);
    rest = rest.subspan(part.size());
  }

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  check(TERCEL_IMPORT(crypto, EVP_DigestFinal)(context.get(), digest.data(), &length) == 1);
  std::string digits;
  for (unsigned i = 0; i < length; ++i) digits += fmt::format("{:02x}", digest[i]);
  return digits == etag;
}

}  // namespace tercel::hub

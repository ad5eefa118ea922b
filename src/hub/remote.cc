#include "hub/remote.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"
#include "hub/checksum.h"
#include "hub/names.h"
#include "tercel/progress.h"

namespace tercel::hub {
namespace {

constexpr int kMostRedirects = 10;
/// The number of failures in a row, with no new byte between them, that ends a request.
constexpr int kMostFailures = 4;

void wait_to_retry(const Response& response, int failures) {
  constexpr uint64_t kLongestSeconds = 30;
  if (const auto asked = response.size_header("retry-after")) {
    std::this_thread::sleep_for(std::chrono::seconds(std::min(*asked, kLongestSeconds)));
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 << failures));
  }
}

/// The Hub describes a file in the redirect to its storage, whose own etag is another.
bool describes_linked_file(const Response& response) {
  return response.headers.contains("x-linked-etag") && response.headers.contains("x-repo-commit");
}

std::string etag_of(const Response& response) {
  std::string etag = response.header(describes_linked_file(response) ? "x-linked-etag" : "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  return std::string(trim(etag, "\""));
}

}  // namespace

Remote::Remote(const Settings& settings, std::string repository)
    : settings_(settings),
      repository_(std::move(repository)),
      origin_(origin_of(settings.endpoint)),
      token_(read_token(settings)),
      client_(settings) {
  if (origin_.empty())
    fail(ErrorCode::InvalidArgument,
         "HF_ENDPOINT must be a URL that starts with https:// or http://");
}

FileFacts Remote::describe(const std::string& revision, const std::string& file, Silence silence) {
  Response response;
  for (int failures = 1;; ++failures) {
    response = follow_redirects(
        {.url = url_of(revision, file), .token = token_, .patience = settings_.describe_patience});
    if (!response.transient || failures == kMostFailures ||
        (response.status == 0 && silence == Silence::GiveUp))
      break;
    wait_to_retry(response, failures);
  }

  const std::string error = response.header("x-error-code");
  if (error == "RevisionNotFound")
    fail(ErrorCode::NotFound, "the model has no revision {:?} at {}", revision, origin_);
  const bool missing = response.status == 404 && (error.empty() || error == "EntryNotFound");
  if (!response.failure.empty() ||
      (!missing && response.status != 200 && response.redirect.empty()))
    fail_with(response);

  FileFacts facts{.commit = response.header("x-repo-commit")};
  if (missing && facts.commit.empty()) return facts;
  if (!is_commit(facts.commit) || (is_commit(revision) && facts.commit != revision))
    fail(ErrorCode::Network,
         "{} does not answer like a Hugging Face hub: expected {} in X-Repo-Commit, got {:?}",
         origin_, is_commit(revision) ? revision : "a commit", facts.commit);
  if (missing) return facts;
  facts.etag = etag_of(response);
  if (!is_etag(facts.etag))
    fail(ErrorCode::Network,
         "{} does not answer like a Hugging Face hub: expected a checksum in ETag, got {:?}",
         origin_, facts.etag);
  facts.size = response.size_header("x-linked-size");
  if (!facts.size && response.status == 200) facts.size = response.size_header("content-length");
  return facts;
}

void Remote::download(const std::string& file, const FileFacts& facts,
                      const std::filesystem::path& partial) {
  AppendedFile output(partial);
  // What an earlier process left may be damaged, so a wrong result earns one fresh start.
  for (bool resumed = output.size() > 0;; resumed = false) {
    if (!facts.size || output.size() < *facts.size) receive_rest(file, facts, output);
    const uint64_t size = output.size();
    const bool whole = size == facts.size.value_or(size);
    if (whole && matches_etag(partial, facts.etag)) return output.synchronize();
    output.clear();
    if (resumed) continue;
    std::filesystem::remove(partial);
    if (!whole) fail(ErrorCode::Network, "expected {} bytes, got {}", *facts.size, size);
    fail(ErrorCode::Network, "the download is damaged: its checksum is not {}", facts.etag);
  }
}

std::string Remote::url_of(const std::string& revision, const std::string& file) const {
  std::string url =
      fmt::format("{}/{}/resolve/{}", settings_.endpoint, repository_, escape_segment(revision));
  for (const auto& segment : std::filesystem::path(file)) url += "/" + escape_segment(segment);
  return url;
}

Response Remote::follow_redirects(Request request) {
  for (int count = 0; count <= kMostRedirects; ++count) {
    Response response = client_.send(request);
    if (response.redirect.empty() || (!request.receive && describes_linked_file(response)))
      return response;
    const std::string origin = origin_of(response.redirect);
    if (origin.empty() || (origin_.starts_with("https:") && !origin.starts_with("https:")))
      fail(ErrorCode::Network, "{} redirected to an address that is not HTTPS", origin_);
    if (origin != origin_) request.token.clear();
    request.url = response.redirect;
  }
  fail(ErrorCode::Network, "{} redirected more than {} times", origin_, kMostRedirects);
}

void Remote::receive_rest(const std::string& file, const FileFacts& facts, AppendedFile& partial) {
  ProgressBar bar(file, ProgressBar::Unit::Bytes);
  uint64_t size = partial.size();
  uint64_t furthest = size;
  for (int failures = 1;; ++failures) {
    bool started = false;
    const auto receive = [&](const Response& response, std::string_view bytes) {
      // A server that ignores the range sends the whole file.
      if (!std::exchange(started, true) && response.status == 200) {
        partial.clear();
        size = 0;
      }
      size += bytes.size();
      if (size > facts.size.value_or(size))
        fail(ErrorCode::Network, "expected {} bytes, got more", *facts.size);
      partial.append(bytes);
      if (settings_.show_progress && facts.size) bar.update(size, *facts.size);
    };
    // Each attempt starts at the Hub, since the address that it redirects to expires.
    const Response response = follow_redirects({.url = url_of(facts.commit, file),
                                                .token = token_,
                                                .offset = size,
                                                .patience = settings_.download_patience,
                                                .receive = receive});
    // 416 says that nothing lies past what is here.
    const bool sent = response.status == 200 || response.status == 206 || response.status == 416;
    if ((sent && response.failure.empty()) || size == facts.size) return;
    if (size > furthest) failures = 0;
    furthest = std::max(furthest, size);
    if (!response.transient || failures == kMostFailures) fail_with(response);
    wait_to_retry(response, failures);
  }
}

void Remote::fail_with(const Response& response) const {
  if (!response.failure.empty())
    fail(ErrorCode::Network, "the connection to {} failed: {}", origin_, response.failure);
  const std::string error = response.header("x-error-code");
  if (error == "GatedRepo")
    fail(ErrorCode::Network,
         "the model is gated: accept its terms on its page, and set HF_TOKEN to your access token");
  // The Hub does not tell a stranger whether a private model exists.
  if (error == "RepoNotFound" || response.status == 401)
    fail(ErrorCode::NotFound, "{} has no such model, or it is private and {}", origin_,
         token_.empty() ? "needs HF_TOKEN" : "your access token does not open it");
  fail(ErrorCode::Network, "{} answered with HTTP status {}", origin_, response.status);
}

}  // namespace tercel::hub

// What needs no server. tests/python/test_hub.py covers downloads.
#include <gmock/gmock.h>

#include <fstream>

#include "hub/cache.h"
#include "hub/checksum.h"
#include "hub/model_files.h"
#include "hub/names.h"
#include "support/support.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using testing::EndsWith;
using testing::HasSubstr;

TEST(ModelFiles, AFileStandsForItsFolder) {
  const test::TemporaryFolder folder;
  const fs::path config = folder.write("config.json", "{}");
  const fs::path inner = folder.write("1_Pooling/config.json", "{}");
  for (const fs::path& model : {folder.path(), config}) {
    const ModelFiles files(model);
    EXPECT_EQ(files.require("1_Pooling/config.json"), inner);
    EXPECT_EQ(files.require_any({"other.json", "config.json"}), config);
    EXPECT_FALSE(files.find("other.json"));
    EXPECT_THAT(error_of([&] { files.require_any({"a", "b"}); }), EndsWith("has no a or b"));
  }
}

TEST(ModelFiles, NamesStayInsideTheModel) {
  const test::TemporaryFolder folder;
  const std::string outside = folder.write("outside", "");
  const ModelFiles files(folder.write("model/config.json", "{}"));
  for (const std::string& name : std::vector<std::string>{
           outside, "../outside", "a/../../outside", "", "a//b", "a\nb", {"config.json\0x", 13}})
    EXPECT_THAT(error_of([&] { files.find(name); }), HasSubstr("a file within the model")) << name;
}

TEST(ModelFiles, AMistypedPathIsNotAName) {
  for (const std::string path : {"./bret", "/no/such", "a/b/c", "models/bret.onnx", "bret/"})
    EXPECT_EQ(error_of([&] { ModelFiles{path}; }), path + ": no such file or folder");
  EXPECT_THAT(error_of([] { ModelFiles{"bret"}; }), HasSubstr("org/name"));
  EXPECT_THAT(error_of([] { ModelFiles{""}; }), HasSubstr("expected the path or the name"));
}

TEST(ModelName, Forms) {
  EXPECT_EQ(parse_model_name("org/name-v1.5")->revision, "main");
  EXPECT_EQ(parse_model_name("org/name@refs/pr/1")->repository, "org/name");
  for (const char* text : {"a/b@", "a/b@../c", "a--b/c", "../b", "a/.b", "a b/c", "a/b?c"})
    EXPECT_FALSE(parse_model_name(text)) << text;
}

TEST(Checksum, AgreesWithGitAndSha256sum) {
  const test::TemporaryFolder folder;
  const fs::path abc = folder.write("abc", "abc");
  const fs::path empty = folder.write("empty", "");
  for (const char* etag : {"f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f",
                           "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}) {
    EXPECT_TRUE(matches_etag(abc, etag));
    EXPECT_FALSE(matches_etag(empty, etag));
  }
  EXPECT_TRUE(matches_etag(empty, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"));
}

TEST(Cache, AFileInAFolderLinksToItsBlob) {
  const test::TemporaryFolder root;
  const Cache cache(root.path(), "org/name");
  const std::string commit(40, 'a');
  const fs::path link = cache.add(commit, "onnx/model.onnx", "etag", [](const fs::path& partial) {
    fs::create_directories(partial.parent_path());
    std::ofstream(partial) << "content";
  });
  EXPECT_EQ(fs::read_symlink(link), "../../../blobs/etag");
  EXPECT_EQ(cache.find(commit, "onnx/model.onnx"), link);
}

}  // namespace
}  // namespace tercel::hub

#include <gmock/gmock.h>

#include <random>

#include "base/characters.h"
#include "support/support.h"
#include "tercel/files.h"
#include "tercel/text.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using test::error_of;
using testing::HasSubstr;

TEST(CodePointCounter, CountsInAnyOrder) {
  std::mt19937 random(1);
  std::string text;
  std::vector<size_t> starts{0};
  while (starts.size() < 200) {
    append_character(text, U"aé隼🦅"[random() % 4]);
    starts.push_back(text.size());
  }
  CodePointCounter counter(text);
  for (int step = 0; step < 1000; ++step) {
    const size_t count = random() % starts.size();
    ASSERT_EQ(counter.before(starts[count]), count);
  }
}

TEST(Printable, LeavesNothingForATerminalToObey) {
  EXPECT_EQ(printable("é隼\r\n\t x"), "é隼 x");
  EXPECT_EQ(printable("\x1b[2J\a\x7f\xc2\x9b\xff"), "�[2J����");
  std::string override;
  append_character(override, 0x202E);
  EXPECT_EQ(printable(override), "�");
}

std::string sentence_of(std::string_view text, std::string_view part, size_t reach = 240) {
  const size_t begin = text.find(part);
  const auto [span, cut_before, cut_after] =
      sentence_around(text, {begin, begin + part.size()}, reach);
  return (cut_before ? "<" : "") + std::string(text.substr(span.begin, span.end - span.begin)) +
         (cut_after ? ">" : "");
}

TEST(SentenceAround, FindsTheEndsOfTheSentence) {
  EXPECT_EQ(sentence_of("One. Two words\nwrap! Three.", "words"), "Two words\nwrap!");
  EXPECT_EQ(sentence_of("Title\n\nSay \"hi.\" Next", "Say"), "Say \"hi.\"");
  EXPECT_EQ(sentence_of("Fly. The U.S. Navy, e.g. at 3.5 St. Kilda. No", "Navy"),
            "The U.S. Navy, e.g. at 3.5 St. Kilda.");
  EXPECT_EQ(sentence_of("One. Two. Three. Four.", "o. Three."), "Two. Three.");
  EXPECT_EQ(sentence_of("鳥だ。隼は速い。空だ。", "速"), "隼は速い。");
  EXPECT_EQ(sentence_of("ééééxéééé", "x", 3), "<ééxé>");
}

TEST(ReadText, ReadsFilesAsEditorsSaveThem) {
  const test::TemporaryFolder folder;
  EXPECT_EQ(read_text(folder.write("a", "\xEF\xBB\xBFx\r\n\r\ny\rz\n")), "x\n\ny\nz\n");
  EXPECT_EQ(read_text(folder.write("a", "")), "");
  EXPECT_THAT(error_of([&] { read_text(folder.write("a", "caf\xE9")); }), HasSubstr("at byte 3"));
  EXPECT_THAT(error_of([&] { read_text(folder.write("a", "h\0i\0"s)); }), HasSubstr("UTF-16"));
  EXPECT_THAT(error_of([&] { read_text(folder.path()); }), HasSubstr("Is a directory"));
  fs::resize_file(folder.path() / "a", (size_t{1} << 30) + 1);
  EXPECT_THAT(error_of([&] { read_text(folder.path() / "a"); }), HasSubstr("larger than 1 GiB"));
}

TEST(OutputFile, ReplacesALinksTargetAndKeepsItsPermissions) {
  const test::TemporaryFolder folder;
  const fs::path target = folder.write("target", "old"), link = folder.path() / "link";
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, private_file);
  fs::create_symlink(target, link);

  const OutputFile output(link, {});
  EXPECT_EQ(read_text(target), "old");
  output.write("new");
  EXPECT_EQ(read_text(target), "new");
  EXPECT_EQ(fs::status(target).permissions(), private_file);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(OutputFile, RefusesBeforeTheJob) {
  const test::TemporaryFolder folder;
  const fs::path input = folder.write("input", "");
  fs::create_hard_link(input, folder.path() / "same");
  const auto refusal = [&](const fs::path& path) {
    return error_of([&] { OutputFile(path, {input}); });
  };
  EXPECT_THAT(refusal(folder.path() / "same"), HasSubstr("would overwrite an input"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("must be a file"));
  EXPECT_THAT(refusal(folder.path() / "absent/out"), HasSubstr("absent/out: No such file"));
}

}  // namespace
}  // namespace tercel

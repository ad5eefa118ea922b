#include "tercel/squad.h"

#include <gmock/gmock.h>

#include "support/support.h"

namespace tercel {
namespace {

using test::error_of;
using testing::HasSubstr;

SquadScore score(std::vector<std::string> answers, const std::string& prediction, bool version2) {
  return score_squad({{""}, {{"q", "", 0, std::move(answers)}}, version2}, {{"q", prediction}}).all;
}

TEST(SquadScore, FollowsTheOfficialNormalisation) {
  const struct {
    const char* gold;
    const char* prediction;
    double exact_match;
    double f1;
  } cases[] = {
      {"The Eyrie.", " an  eyrie", 100, 100},
      {"sea-eagle", "seaeagle", 100, 100},
      {"sea–eagle", "seaeagle", 0, 0},
      {"x–the–y", "x– –y", 100, 100},
      {"theé", "é", 0, 0},
      {"ΑΕΤΟΣ\u00A0İ", "αετος i\u0307", 100, 100},
      {"x x y", "x x x z z", 0, 50},
      {"x y", "y x", 0, 100},
  };
  for (const auto& [gold, prediction, exact_match, f1] : cases) {
    for (const bool version2 : {false, true}) {
      EXPECT_EQ(score({"other", gold}, prediction, version2).exact_match, exact_match) << gold;
      EXPECT_DOUBLE_EQ(score({gold, "other"}, prediction, version2).f1, f1) << gold;
    }
  }
}

TEST(SquadScore, VersionsDifferOnAnswersWithNoWords) {
  EXPECT_EQ(score({".", "x"}, "", false).exact_match, 100);
  EXPECT_EQ(score({".", "x"}, "", false).f1, 0);
  EXPECT_EQ(score({".", "x"}, "", true).exact_match, 0);
  EXPECT_EQ(score({}, "", true).f1, 100);
  EXPECT_EQ(score({}, "x", true).f1, 0);
}

class SquadFile : public testing::Test {
 protected:
  Squad read_questions(const std::string& questions) const {
    return read_squad(folder_.write(
        "s.json", R"({"data": [{"paragraphs": [{"context": "c", "qas": [)" + questions + "]}]}]}"));
  }

  test::TemporaryFolder folder_;
};

TEST_F(SquadFile, ScoresUnanswerableAndMissingQuestions) {
  const Squad squad = read_questions(R"(
      {"id": 1, "question": "q", "answers": [{"text": "c"}], "is_impossible": false},
      {"id": "2", "question": "q", "answers": [], "is_impossible": true},
      {"id": "3", "question": "q", "answers": [], "is_impossible": true})");
  const SquadReport report = score_squad(squad, {{"1", "c"}, {"2", ""}, {"9", "c"}});
  EXPECT_DOUBLE_EQ(report.all.f1, 200 / 3.0);
  EXPECT_EQ(report.answerable.exact_match, 100);
  EXPECT_EQ(report.unanswerable.exact_match, 50);
  EXPECT_EQ(report.missing, 1);
}

TEST_F(SquadFile, WithheldAnswersAreNotNoAnswer) {
  const Squad squad = read_questions(R"({"id": "1", "question": "q", "answers": []})");
  EXPECT_FALSE(squad.labelled());
  EXPECT_THAT(error_of([&] { score_squad(squad, {}); }), HasSubstr("'1' has no right answers"));
}

TEST_F(SquadFile, NamesThePlaceOfAFault) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "s.json: it holds no questions"},
      {"{", "s.json: not valid JSON: parse error at line 1"},
      {R"({"id": "1"})", R"(.data[0].paragraphs[0].qas[0] has no "question")"},
      {R"({"id": "1", "question": 7})", "qas[0].question must be a string, not 7"},
      {R"({"id": "1", "question": "q"}, {"id": 1, "question": "r"})", "have the id '1'"},
  };
  for (const auto& fault : cases)
    EXPECT_THAT(error_of([&] { read_questions(fault.first); }), HasSubstr(fault.second));
}

TEST_F(SquadFile, PredictionsSurviveWritingAndReading) {
  const Predictions predictions{{"a\"", "隼\n\x1b\\"}, {"b", ""}};
  EXPECT_EQ(read_predictions(folder_.write("p.json", to_json(predictions))), predictions);
  EXPECT_THAT(error_of([&] { read_predictions(folder_.write("p.json", R"({"a": []})")); }),
              HasSubstr(R"(p.json: ."a" must be a string, not an array)"));
}

}  // namespace
}  // namespace tercel

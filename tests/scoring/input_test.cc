#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "chess/fen.h"
#include "chess/uci.h"
#include "platform/error.h"
#include "scoring/collection.h"
#include "scoring/line_reader.h"
#include "scoring/position_line.h"
#include "scoring/samples.h"
#include "support/network_file.h"
#include "support/outcome.h"

namespace torre {
namespace {

using Strings = std::vector<std::string>;

/// Gives out a few bytes at a time, as a pipe may.
class Trickle : public std::streambuf {
 public:
  Trickle(std::string text, size_t step) : text_(std::move(text)), step_(step) {}
  size_t given() const { return given_; }

 private:
  int_type underflow() override {
    if (given_ == text_.size()) return traits_type::eof();
    char* start = text_.data() + given_;
    given_ = std::min(given_ + step_, text_.size());
    setg(start, start, text_.data() + given_);
    return traits_type::to_int_type(*start);
  }

  std::string text_;
  size_t step_;
  size_t given_ = 0;
};

Strings lines_of(const std::string& text, size_t step = 4096) {
  Trickle source(text, step);
  ByteSource bytes(source);
  LineReader reader(bytes);
  Strings lines;
  while (const std::optional<Line> line = reader.next()) {
    lines.emplace_back(line->text);
    EXPECT_EQ(line->number, lines.size());
  }
  return lines;
}

TEST(LineReader, TakesAnyLineEndAndDropsByteOrderMarks) {
  EXPECT_EQ(lines_of(""), Strings{});
  EXPECT_EQ(lines_of("\xef\xbb\xbfone\r\n\r\ntwo\rthree\n\xef\xbb\xbflast"),
            (Strings{"one", "", "two", "three", "last"}));
}

TEST(LineReader, DoesNotDependOnHowTheBytesArrive) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string text;
    for (int i = 0; i < 30; ++i) text += "ab\r\n"[random() % 4];
    ASSERT_EQ(lines_of(text, 1 + trial % 5), lines_of(text));
  }
}

TEST(LineReader, DoesNotWaitForTheNextLine) {
  Trickle source("one\ntwo\n", 4);
  ByteSource bytes(source);
  EXPECT_TRUE(LineReader(bytes).next().has_value());
  EXPECT_EQ(source.given(), 4U);
}

TEST(LineReader, CutsALongLineAndGoesOn) {
  EXPECT_EQ(lines_of(std::string(3 * kMaxRecordBytes, 'x') + "\nnext"),
            (Strings{std::string(kMaxRecordBytes + 1, 'x'), "next"}));
}

/// The FEN that a line leads to, or why it is refused.
std::string outcome(const std::string& line) {
  return test::outcome_of([&] {
    chess::Game game;
    std::vector<EpdOperation> operations;
    parse_position_line(line, game, operations);
    return chess::to_fen(game.current());
  });
}

TEST(PositionLine, ReadsFenEpdAndStartpos) {
  const std::string kings = "4k3/8/8/8/8/8/8/4K3 w - -";
  const std::string moved = "4k3/8/8/8/8/8/4K3/8 b - - 1 1";
  EXPECT_EQ(outcome(kings + " 3 9 moves"), kings + " 3 9");
  EXPECT_EQ(outcome("position fen " + kings + " moves e1e2"), moved);
  EXPECT_EQ(outcome(kings + " 0 1; D1 5; D2 25" + '\0'), kings + " 0 1");
  EXPECT_EQ(outcome(kings + R"( bm Ke2; c0 "two moves; hmvc 4"; moves e1e2)"), moved);
  EXPECT_EQ(outcome(kings + " hmvc 12; fmvn 40; id hmvc;"), kings + " 12 40");
  EXPECT_EQ(outcome("position startpos moves e2e4"), "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1");
}

TEST(PositionLine, NamesWhatIsWrong) {
  EXPECT_EQ(outcome("startpos e2e4"),
            R"(after the position: expected "moves" or EPD operations that end in ";", not "e2e4")");
  EXPECT_TRUE(outcome("startpos moves e2e4 e2e4").starts_with("move 2: e2e4 is not legal in rnbq"));
  EXPECT_EQ(outcome("startpos moves e2e4; e7e5"), R"(after the moves: unexpected "; e7e5")");
  EXPECT_TRUE(outcome("startpos id \"open;").ends_with("no closing quote"));
  EXPECT_TRUE(outcome("startpos hmvc many;").starts_with(R"(hmvc "many")"));
}

/// For each sample, its record's number, its answers and its kept values; or why the record is skipped.
Strings read(const std::string& text, const SampleOptions& options = {}, Shard shard = {}, size_t step = 4096) {
  Trickle input(text, step);
  Collection collection({"-"}, input, shard);
  Strings found;
  Samples samples;
  for (Excerpt excerpt; collection.next(100, excerpt);) {
    samples.parse(excerpt, options);
    for (size_t i = 0; i < samples.size(); ++i) {
      const Sample sample = samples[i];
      std::string line = std::to_string(sample.origin.number);
      for (const chess::Move move : sample.answers) (line += ' ') += chess::to_uci(move);
      for (const auto& value : sample.origin.kept) (line += '|') += value.value_or("absent");
      found.push_back(sample.is_skipped() ? sample.origin.problem.substr(sizeof "standard input") : line);
    }
  }
  return found;
}

const std::string kGames = "[Event \"a\"]\n\n1. e4 e5 1-0\n\n[Event \"b\"]\n\n1. d4\nd5 *\n";
const std::string kRook = "6k1/5ppp/8/8/8/8/8/RR2K3";

TEST(Collection, ABadGameGivesNoPositionAndKeepsItsNumber) {
  const Strings found = read("1. e4\ne4 *\n" + kGames, {{"Event", "Site"}});
  ASSERT_EQ(found.size(), 5U);
  EXPECT_TRUE(found[0].starts_with("2: e4 is not legal"));
  EXPECT_EQ(found[1], "2 e2e4|a|absent");
  EXPECT_EQ(found[4], "3 d7d5|b|absent");
}

TEST(Collection, ReadsEpdAnswers) {
  EXPECT_EQ(read(kRook + " w - - bm Ra8# Rb8#; id \"a; b\";\nid 7\nepd k7/8/2K5/8/8/8/8/8 b - - am Ka7;\nperft 1 2",
                 {{"id"}}),
            (Strings{"1 a1a8 b1b8|a; b", "2 a8b8|absent"}));
  EXPECT_TRUE(read(kRook + " w - - bm Qa8;").at(0).starts_with("1: bm: Qa8 is not legal"));
}

TEST(Collection, ReadsCsvAsSpreadsheetsSaveIt) {
  for (const char separator : {',', ';', '\t'}) {
    std::string text = "sep=,\r\nNote ,\"fen\"\r\n \"a\"\"\nb\", " + kRook + " w - -,\r\n,\r\n5\" disk,startpos";
    std::ranges::replace(text, ',', separator);
    EXPECT_EQ(read(text, {{"note"}}), (Strings{"1|a\"\nb", "2|5\" disk"})) << text;
  }
  EXPECT_EQ(
      read("a,FEN\nTotal,\n1\n1,2,startpos\n\"open,startpos\nx,startpos"),
      (Strings{"2: the row has nothing in its FEN column", "3: the row has 1 fields and the header 2",
               "4: the row has 3 fields and the header 2", "5: a quote is not closed, and took in 1 more lines"}));
  for (const std::string header : {";FEN\n1;", "#,FEN\n1,", "# fen, then moves\n#a/b/c/d\n"}) {
    EXPECT_EQ(read(header + "startpos"), Strings{"1"}) << header;
  }
  EXPECT_EQ(read("FEN\nstartpos" + std::string(kMaxCsvColumns, ',')), Strings{"2: a row has more than 16384 columns"});
  EXPECT_THROW(read("FEN\nstartpos", {{"Rating"}}), Error);
}

TEST(Collection, PassesOverTheTitleOfATableAndRepeatsOfItsHeader) {
  EXPECT_EQ(read("Openings, 1/2/2024\n,\nName,FEN\na,startpos\nName,FEN\nb,startpos", {{"Name"}}),
            (Strings{"1|a", "2|b"}));
}

TEST(Collection, NamesFirstLinesThatMayBeBadRecords) {
  const std::string expected = "1: expected PGN, a FEN, EPD or a CSV header with a FEN column, not ";
  EXPECT_EQ(read("startpso\nstartpos"), (Strings{expected + "\"startpso\"", "1"}));
  EXPECT_EQ(read("a," + kRook + "\nName,FEN\nb,startpos"), (Strings{expected + "\"a," + kRook + '"', "1"}));
}

TEST(Collection, ADialogueHearsOfABadFirstLineAtOnce) {
  Trickle input("oops\nstartpos\n", 5);
  Excerpt excerpt;
  ASSERT_TRUE(Collection({"-"}, input, {}, /*is_dialogue=*/true).next(1, excerpt));
  EXPECT_EQ(excerpt.items.at(0).kind, RawRecord::Kind::file_fault);
  EXPECT_EQ(input.given(), 5U);
}

TEST(Collection, ReadsTextFromWebPagesAndWordProcessors) {
  const auto unbreakable = [](const std::string& text) {
    std::string changed;
    for (const char letter : text) changed += letter == ' ' ? std::string("\xc2\xa0") : std::string(1, letter);
    return changed;
  };
  EXPECT_EQ(read(unbreakable(kRook + " w – – bm Ra8; id \"voilà £1 – b\"; "), {{"id"}}),
            Strings{"1 a1a8|voilà £1 – b"});
  EXPECT_EQ(read(unbreakable("PuzzleId,FEN ,Moves\nx, " + kRook + " b - -,g8h8 b1b8")), Strings{"1 a1a8 b1b8"});
  EXPECT_EQ(read(unbreakable("1. e4 1…e5 1–0\n1. d4 1.… d5 ½–½\n1. c4")),
            (Strings{"1 e2e4", "1 e7e5", "2 d2d4", "2 d7d5", "3 c2c4"}));
  EXPECT_TRUE(
      read("startpos " + unbreakable(std::string(kMaxRecordBytes, ' '))).at(0).starts_with("1: the record is longer"));
}

TEST(Collection, APuzzleStartsAfterTheOpponentsMoveAndAnyMateSolvesIt) {
  const std::string puzzle = "PuzzleId,FEN,Moves\nx," + kRook + " b - -,g8h8 e1e2 h8g8 b1b8";
  EXPECT_EQ(read(puzzle), Strings{"1 e1e2"});
  EXPECT_EQ(read(puzzle, {.kept_names = {}, .for_summary = true}), (Strings{"1 e1e2", "1 a1a8 b1b8"}));
}

TEST(Collection, SkipsWhatIsPastALimitAndGoesOn) {
  const std::string filler(kMaxRecordBytes, 'x');
  const std::string too_long = "1: the record is longer than 1048576 bytes";
  for (const std::string& text : {"startpos " + filler + "\nstartpos", "1. e4 {" + filler + "}\n[Event \"\"]\n1. e4"}) {
    const Strings found = read(text);
    ASSERT_EQ(found.size(), 2U);
    EXPECT_TRUE(found[0].starts_with(too_long));
    EXPECT_TRUE(found[1].starts_with("2"));
  }
  EXPECT_EQ(read("[Site \"" + std::string(kMaxKeptBytes + 1, 'x') + "\"]\n1. e4", {{"Site"}}),
            Strings{"1: \"Site\" is longer than the 1024 bytes that can be kept"});
}

TEST(Collection, ShardsHoldEachRecordOnce) {
  std::string text;
  for (int i = 0; i < 11; ++i) text += kGames;
  Strings whole = read(text);
  std::ranges::sort(whole);
  for (const uint64_t first : {0, 1}) {
    Strings joined;
    for (uint64_t index = first; index < first + 3; ++index) {
      for (const std::string& sample : read(text, {}, {index, 3})) joined.push_back(sample);
    }
    std::ranges::sort(joined);
    EXPECT_EQ(joined, whole);
  }
}

/// One stored block of under 256 bytes, behind a skippable frame as pzstd writes.
std::string zstd(const std::string& text) {
  const size_t block = text.size() << 3 | 1;
  return std::string("P*M\x18\x01\0\0\0!\x28\xb5\x2f\xfd\x20", 14) + static_cast<char>(text.size()) +
         static_cast<char>(block) + static_cast<char>(block >> 8) + '\0' + text;
}

TEST(Collection, ReadsJoinedArchivesHoweverTheBytesArrive) {
  for (const size_t step : {1, 3, 4096}) {
    EXPECT_EQ(read(test::gzip(kGames) + test::gzip(kGames), {}, {}, step), read(kGames + kGames));
    EXPECT_EQ(read(zstd(kGames) + zstd(kGames), {}, {}, step), read(kGames + kGames));
  }
}

TEST(Collection, ACutOffArchiveKeepsItsWholeGames) {
  const Strings whole = read(kGames);
  for (const std::string& archive : {test::gzip(kGames), zstd(kGames)}) {
    size_t most_kept = 0;
    for (size_t size = 10; size < archive.size(); ++size) {
      Strings found = read(archive.substr(0, size));
      ASSERT_TRUE(found.back().contains("the archive is cut off")) << size;
      found.pop_back();
      ASSERT_EQ(found.size() % 2, 0U);
      ASSERT_TRUE(std::equal(found.begin(), found.end(), whole.begin()));
      most_kept = found.size();
    }
    EXPECT_GE(most_kept, 2U);
  }
  EXPECT_TRUE(read(test::gzip(kGames) + "trailing bytes").at(4).contains("the archive is corrupt"));
}

TEST(Collection, RefusesWhatIsNoFileOfPositions) {
  std::stringbuf input;
  EXPECT_THROW(Collection({"-", "no such file"}, input), Error);
  EXPECT_THROW(Collection({"."}, input), Error);
  std::string table;
  for (int i = 0; i < 30; ++i) table += "a,b\n";
  for (const std::string& text : Strings{"\xff\xfes", "BZh9", table}) EXPECT_THROW(read(text), Error);
}

TEST(Collection, MutatedFilesReadTheSameInAnyPieces) {
  constexpr std::string_view kLetters = "[]{}()\"\\;,$%.\n\r -/018abxKOQ\xff";
  const std::string seeds[] = {kGames + "1. e4 {a} (1. d4 $1) e5 *", "startpos\n" + kRook + " w - - bm Ra8; id \"a\";",
                               "PuzzleId,FEN,Moves,Rating\nx," + kRook + " b - -,g8h8 b1b8,900"};
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = seeds[trial % 3];
    for (int i = 0; i < 3; ++i) text[random() % text.size()] = kLetters[random() % kLetters.size()];
    const SampleOptions options{.kept_names = {}, .for_summary = true};
    ASSERT_EQ(read(text, options, {}, 1 + trial % 7), read(text, options)) << text;
  }
}

}  // namespace
}  // namespace torre

#include "cli/describe.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "network/seeded.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

Network plain_network() {
  return seeded_network({.blocks = 1, .filters = 8, .se_channels = 0, .wdl = false, .moves_left = false});
}

TEST(Describe, CountsParametersAndOperations) {
  const auto facts = nlohmann::json::parse(describe_network(plain_network(), Format::json));
  const int per_square = 9 * 8 * (112 + 8 + 8 + 8 + 80) + 8 * 2;
  const int per_board = 128 * 128 + 128;
  const int biases = 4 * 8 + 80 + 2 + 128 + 1;
  EXPECT_EQ(facts["parameters"], per_square + per_board + biases);
  EXPECT_EQ(facts["operations_per_position"], 2 * (64 * per_square + per_board));
  EXPECT_EQ(facts["value"], "scalar");
  EXPECT_TRUE(facts["licence"].is_null());
}

TEST(Describe, NamesTheShapeAndHeadsInEveryFormat) {
  const Network network = seeded_network({.blocks = 2,
                                          .filters = 16,
                                          .se_channels = 4,
                                          .policy = PolicyKind::attention,
                                          .policy_encoders = 3,
                                          .activation = Activation::mish,
                                          .input_format = InputFormat::canonical_v2});
  EXPECT_NE(describe_network(network, Format::csv).find(R"("2x16",2,16,4,"mish","attention",3,"wdl",true,5,)"),
            std::string::npos);
  EXPECT_TRUE(describe_network(network, Format::table).contains("\nmoves left               yes\n"));
  EXPECT_EQ(nlohmann::json::parse(describe_network(network, Format::json))["policy_encoders"], 3);
}

TEST(Describe, TextFromTheFileStaysText) {
  Network network = plain_network();
  network.provenance.licence =
      "=1+1\x1b[2J\r\n\xc2\x9b\x7f\xff\xe2\x80\xae\"";  // NOLINT(misc-misleading-bidirectional)
  for (const Format format : {Format::table, Format::csv, Format::json}) {
    const std::string text = describe_network(network, format);
    EXPECT_TRUE(std::all_of(text.begin(), text.end(), [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }))
        << printable(text);
  }
  const std::string csv = describe_network(network, Format::csv);
  EXPECT_EQ(std::count(csv.begin(), csv.end(), '\n'), 2);
  EXPECT_TRUE(csv.contains(",\"'=1+1"));
}

TEST(SafeText, EscapesHaveAFixedLength) {
  EXPECT_EQ(printable("\x01\t\xe9\xc2\x9b\xd8\x80\xe2\x80\x8b\xf3\xa0\x80\x81"),
            R"(\x01\t\xe9\x9b\u0600\u200b\U000e0001)");
  EXPECT_EQ(printable(R"(\x{e9} \u{ \\u{1}\)"), R"(\x{e9} \u{ \\u{1}\)");
}

TEST(SafeText, LeavesOrdinaryTextAlone) {
  EXPECT_EQ(printable("C:\\nets\\\"caf\xc3\xa9\""), "C:\\nets\\\"caf\xc3\xa9\"");
  EXPECT_EQ(csv_text("maia-1500, \"b\""), R"("maia-1500, ""b""")");
  EXPECT_EQ(csv_text(""), R"("")");
  EXPECT_EQ(csv_text(" @a"), R"("' @a")");
}

}  // namespace
}  // namespace torre::cli

#include "network/load.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "network/seeded.h"
#include "network/size_limits.h"
#include "network/unpack.h"
#include "platform/error.h"
#include "support/network_file.h"

namespace torre::test {
namespace {

using namespace std::string_literals;
using Path = std::initializer_list<int>;

constexpr int kFilters = 8;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Field small_net(PolicyKind policy = PolicyKind::attention) {
  return network_message(
      seeded_network({.blocks = 2, .filters = kFilters, .se_channels = 3, .policy = policy, .policy_encoders = 1}));
}

Field::Message filled(size_t count, float value) { return float32_tensor(std::vector<float>(count, value)); }

/// A 16-bit tensor whose first values are these, and whose others are zero.
Field::Message encoded(uint64_t encoding, std::vector<uint16_t> values) {
  values.resize(kFilters);
  return {{3, std::string(reinterpret_cast<const char*>(values.data()), 2 * values.size())}, {4, encoding}};
}

Network load(const std::string& content) { return *load_network(TemporaryFile(content).path()); }
Network load(const Field& net) { return load(net.serialise()); }

testing::AssertionResult path_is_refused(const std::filesystem::path& path, const std::string& cause) {
  try {
    load_network(path);
  } catch (const Error& error) {
    const std::string message = error.what();
    if (message.starts_with(path.string() + ": ") && message.contains(cause)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "refused with: " << message;
  }
  return testing::AssertionFailure() << "loaded";
}

testing::AssertionResult refused(const std::string& content, const std::string& cause) {
  return path_is_refused(TemporaryFile(content).path(), cause);
}

std::string with(Path path, decltype(Field::value) value, Field net = small_net()) {
  net.at(path).value = std::move(value);
  return net.serialise();
}

std::string without(Path parent, int field, Field net = small_net()) {
  net.at(parent).erase(field);
  return net.serialise();
}

/// small_net() with batch norm on its stem.
Field normalised_net(float mean, float variance) {
  Field net = small_net();
  net.at({10, 1, 3}).value = filled(kFilters, mean);
  net.at({10, 1, 4}).value = filled(kFilters, variance);
  return net;
}

TEST(Load, ReadsBackEveryKindOfNetworkGzippedOrNot) {
  const NetworkRecipe recipes[] = {
      {.blocks = 1, .filters = 8, .se_channels = 0, .policy = PolicyKind::classical, .wdl = false, .moves_left = false},
      {.blocks = 3, .filters = 21, .se_channels = 5, .input_format = InputFormat::canonical_v2_armageddon},
      {.blocks = 1, .filters = 12, .policy = PolicyKind::attention, .activation = Activation::mish},
      {.blocks = 2, .filters = 96, .policy = PolicyKind::attention, .policy_encoders = 2},
  };
  for (const NetworkRecipe& recipe : recipes) {
    const std::string bytes = network_message(seeded_network(recipe)).serialise();
    EXPECT_TRUE(network_message(load(bytes)).serialise() == bytes) << recipe.filters;
    EXPECT_TRUE(network_message(load(gzip(bytes))).serialise() == bytes) << recipe.filters;
  }
}

TEST(Load, DecodesTheSixteenBitEncodings) {
  const auto stem_bias = [](Field::Message tensor) { return load(with({10, 1, 2}, std::move(tensor))).stem.bias; };
  EXPECT_EQ(stem_bias(encoded(2, {0x3c00, 0xc100, 0x7bff, 0x0001, 0x83ff})),
            (std::vector<float>{1, -2.5, 65504, 0x1p-24, -0x3ffp-24, 0, 0, 0}));
  EXPECT_EQ(stem_bias(encoded(3, {0x3f80, 0xc020})), (std::vector<float>{1, -2.5, 0, 0, 0, 0, 0, 0}));
  for (const uint64_t linear : {0, 1}) {
    Field::Message tensor = encoded(linear, {65535, 13107});
    tensor.insert(tensor.end(), {{1, -2.0F}, {2, 3.0F}});
    EXPECT_EQ(stem_bias(tensor), (std::vector<float>{3, -1, -2, -2, -2, -2, -2, -2}));
  }
}

TEST(Load, FoldsBatchNormWithDefaultsForAbsentTensors) {
  const Convolution plain = load(small_net()).stem;
  Field net = normalised_net(0.5, 4 - 1e-5F);
  const Convolution without_gamma = load(net).stem;
  EXPECT_FLOAT_EQ(without_gamma.weights.back(), plain.weights.back() / 2);
  EXPECT_FLOAT_EQ(without_gamma.bias[1], (plain.bias[1] - 0.5F) / 2);

  net.at({10, 1, 2}).value = filled(0, 0);
  net.at({10, 1, 5}).value = filled(kFilters, 3);
  net.at({10, 1, 6}).value = filled(kFilters, 10);
  const Convolution without_bias = load(net).stem;
  EXPECT_FLOAT_EQ(without_bias.weights.back(), plain.weights.back() * 1.5F);
  EXPECT_FLOAT_EQ(without_bias.bias[1], 9.25);
}

TEST(Load, AddsTheSharedPromotionRow) {
  std::vector<float> rows(size_t{4} * kFilters, 1);
  rows.back() = 5;
  const Network network = load(with({10, 22}, float32_tensor(rows)));
  const std::vector<float>& promotion = std::get<AttentionPolicy>(network.policy).promotion;
  ASSERT_EQ(promotion.size(), 3 * kFilters);
  for (size_t i = 0; i < promotion.size(); ++i) EXPECT_EQ(promotion[i], i % kFilters == kFilters - 1 ? 6 : 2);
}

TEST(Load, GivesOldFilesClassicalHeads) {
  const Field net = network_message(seeded_network(
      {.blocks = 1, .filters = kFilters, .policy = PolicyKind::classical, .wdl = false, .moves_left = false}));
  Field misleading = net;
  misleading.at({4, 2, 4}).value = uint64_t{3};
  for (const std::string& file : {without({}, 4, net), with({4, 2, 3}, uint64_t{2}, misleading)}) {
    EXPECT_TRUE(network_message(load(file)).serialise() == net.serialise());
  }
}

TEST(Load, KeepsProvenanceAndSkipsUnknownFieldsInAnyOrder) {
  Field net = small_net();
  net.at({2}).value = "CC0"s;
  net.at({3, 2}).value = uint64_t{29};
  net.at({5, 1}).value = uint64_t{1234};
  net.at({10, 1000}).value = "from the future"s;
  std::reverse(net.fields().begin(), net.fields().end());
  const Provenance provenance = load(net).provenance;
  EXPECT_EQ(provenance.licence, "CC0");
  EXPECT_EQ(provenance.minimum_lc0_version, "0.29.0");
  EXPECT_EQ(provenance.training_steps, 1234);
}

TEST(Refusal, SaysWhatAnotherKindOfFileIs) {
  EXPECT_TRUE(path_is_refused("no-such-network", "cannot open"));
  EXPECT_TRUE(path_is_refused(std::filesystem::temp_directory_path(), "folder"));
  EXPECT_TRUE(refused("", "empty"));
  EXPECT_TRUE(refused(gzip(""), "empty"));
  EXPECT_TRUE(refused("\n\n<!DOCTYPE html><html></html>", "HTML"));
  EXPECT_TRUE(refused("version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS"));
  EXPECT_TRUE(refused(gzip("2\n0.1 0.2\n"), "text format"));
  EXPECT_TRUE(refused("\x08\x08\x12\x03Lc0", "ONNX"));
  EXPECT_TRUE(refused("PK\x03\x04", "archive"));
  EXPECT_TRUE(refused("1. e4 e5", "not a Leela network"));
}

TEST(Refusal, NamesOtherArchitectures) {
  EXPECT_TRUE(refused(with({11, 1}, "model"s), "ONNX"));
  EXPECT_TRUE(refused(with({4, 2, 3}, uint64_t{5}), "ONNX"));
  for (const uint64_t structure : {6, 7, 134}) EXPECT_TRUE(refused(with({4, 2, 3}, structure), "transformer"));
  EXPECT_TRUE(refused(with({10, 27}, ""s), "transformer"));
  EXPECT_TRUE(refused(with({10, 21, 1, 9, 1}, filled(1, 1)), "policy encoder 1, attention: smolgen"));
  EXPECT_TRUE(refused(with({4, 2, 3}, uint64_t{8}), "unknown network structure 8"));
  EXPECT_TRUE(refused(with({4, 2, 1}, uint64_t{6}), "unknown input format 6"));
  EXPECT_TRUE(refused(with({4, 2, 4}, uint64_t{4}), "unknown policy format 4"));
  EXPECT_TRUE(refused(with({4, 2, 5}, uint64_t{3}), "unknown value format 3"));
  EXPECT_TRUE(refused(with({4, 2, 7}, uint64_t{2}), "unknown activation 2"));
  EXPECT_TRUE(refused(with({10, 1, 2, 4}, uint64_t{9}), "input convolution, bias: unknown tensor encoding 9"));
}

TEST(Refusal, NamesTheTensorOfAWrongLength) {
  EXPECT_TRUE(refused(with({10, 2, 2, 1}, filled(575, 1)),
                      "block 1, second convolution, weights: wrong length: expected 576 values, found 575"));
  EXPECT_TRUE(refused(with({10, 1, 1}, filled(1000, 1)), "input convolution, weights: wrong length"));
  EXPECT_TRUE(refused(with({10, 2, 3, 4}, filled(8, 1)), "squeeze-excitation, second dense layer, bias: wrong length"));
  EXPECT_TRUE(refused(with({10, 8, 3}, "odd"s), "value head, first dense layer, bias: wrong length: 3 bytes"));
  EXPECT_TRUE(refused(with({4, 2, 5}, uint64_t{1}), "value head, second dense layer, weights: wrong length"));
  EXPECT_TRUE(refused(with({10, 24}, uint64_t{3}), "a width of 8 cannot be split into 3 heads"));
  EXPECT_TRUE(refused(without({10}, 24), "into 0 heads"));
}

TEST(Refusal, NamesWhatIsMissing) {
  EXPECT_TRUE(refused(without({}, 10), "no weights"));
  EXPECT_TRUE(refused(without({10}, 2), "no residual blocks"));
  EXPECT_TRUE(refused(without({10}, 6), "the value head is missing"));
  EXPECT_TRUE(refused(without({10}, 12), "the moves-left head is missing"));
  EXPECT_TRUE(refused(without({10}, 17), "the attention policy head is missing"));
  EXPECT_TRUE(refused(with({4, 2, 4}, uint64_t{2}), "the convolution policy head is missing"));
  EXPECT_TRUE(refused(without({10, 2, 3}, 1), "squeeze-excitation, first dense layer, weights: the tensor is missing"));
  EXPECT_TRUE(refused(without({10, 1}, 4, normalised_net(0, 1)), "batch-norm variance: the tensor is missing"));
}

TEST(Refusal, NamesTheTensorOfAnImpossibleNumber) {
  EXPECT_TRUE(refused(with({10, 2, 1, 1}, filled(576, kNan)), "block 1, first convolution, weights: value 1 of 576"));
  EXPECT_TRUE(refused(with({10, 5}, encoded(2, {0, 0xfc00})), "embedding, bias: value 2 of 8 is not finite"));
  EXPECT_TRUE(refused(with({10, 5}, encoded(3, {0, 0, 0x7fc0})), "embedding, bias: value 3 of 8 is not finite"));
  Field linear = small_net();
  linear.at({10, 5}).value = encoded(1, {});
  EXPECT_TRUE(refused(with({10, 5, 2}, kNan, linear), "is not finite"));
  EXPECT_TRUE(refused(normalised_net(0, -1e-6F).serialise(),
                      "input convolution, batch-norm variance: value 1 of 8 is negative"));
  EXPECT_NO_THROW(load(normalised_net(0, -1e-11F)));
  EXPECT_TRUE(refused(normalised_net(3e38F, 0).serialise(), "a bias is not finite once batch norm is folded in"));
  EXPECT_TRUE(refused(with({10, 1, 1}, filled(size_t{kFilters} * kInputPlanes * 9, 3e38F), normalised_net(0, 0)),
                      "a weight is not finite once batch norm is folded in"));
}

TEST(Refusal, StatesTheLimitThatASizePasses) {
  const auto stem = [](size_t filters) { return with({10, 1, 1}, filled(filters * kInputPlanes * 9, 0)); };
  EXPECT_TRUE(refused(stem(kMinFilters - 1), "a width of 7 is outside the limits of 8 to 1024"));
  EXPECT_TRUE(refused(stem(kMaxFilters + 1), "a width of 1025 is outside the limits of 8 to 1024"));
  EXPECT_TRUE(refused(with({10, 2, 3, 1}, filled(size_t{kFilters} * (kMaxSeChannels + 1), 0)), "limits of 1 to 1024"));
  EXPECT_TRUE(refused(with({10, 6, 1}, filled(size_t{kFilters} * (kMaxHeadChannels + 1), 0)), "limits of 1 to 256"));

  Field net = network_message(seeded_network({.blocks = kMaxBlocks, .filters = kFilters}));
  EXPECT_EQ(load(net).blocks.size(), kMaxBlocks);
  net.at({10}).fields().push_back(Field(net.at({10, 2})));
  EXPECT_TRUE(refused(net.serialise(), "more than the limit of 256 blocks"));
}

TEST(Refusal, StopsUnpackingAtTheLimit) {
  constexpr size_t kLimit = size_t{9} << 20;
  const std::string at_limit(kLimit, 'x');
  EXPECT_TRUE(UnpackedFile(TemporaryFile(gzip(at_limit)).path(), kLimit).content() == at_limit);
  EXPECT_THROW(UnpackedFile(TemporaryFile(gzip(at_limit) + gzip("x")).path(), kLimit), Error);
  EXPECT_THROW(UnpackedFile(TemporaryFile(at_limit + "x").path(), kLimit), Error);
}

TEST(Damage, EveryCutIsCalledOne) {
  const std::string plain = small_net().serialise();
  std::mt19937 random(1);
  for (const std::string& whole : {plain, gzip(plain)}) {
    for (size_t trial = 1; trial <= 60; ++trial) {
      for (const size_t size : {trial, whole.size() - trial, 1 + random() % (whole.size() - 1)}) {
        ASSERT_TRUE(refused(whole.substr(0, size), "cut off")) << size << " of " << whole.size();
      }
    }
  }
}

TEST(Damage, AChangedGzipStreamIsCorrupt) {
  std::string packed = gzip(small_net().serialise());
  packed[packed.size() / 2] ^= 1;
  EXPECT_TRUE(refused(packed, "corrupt"));
}

TEST(Damage, AChangedByteIsRefusedOrGivesAValidNetwork) {
  const std::string intact = small_net().serialise();
  // A tensor's values are followed by its encoding field, and then by the tags and lengths of whatever comes next.
  std::vector<size_t> headers = {0, 16};
  for (size_t at = 0; (at = intact.find("\x20\x04", at + 1)) != std::string::npos;) headers.push_back(at);
  std::mt19937 random(2);
  int refusals = 0;
  constexpr int kTrials = 1500;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string damaged = intact;
    damaged[(headers[random() % headers.size()] + random() % 16) % damaged.size()] = static_cast<char>(random());
    Network network;
    try {
      network = load(damaged);
    } catch (const Error&) {
      ++refusals;
      continue;
    }
    ASSERT_NO_THROW(load(network_message(network))) << trial;
  }
  EXPECT_GT(refusals, kTrials / 4);
}

}  // namespace
}  // namespace torre::test

#include "backend/host_outputs.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "backend/softmax.h"

namespace torre {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Answer finished(std::initializer_list<float> value, std::initializer_list<float> logits,
                float inverse_temperature = 1) {
  Request request{};
  request.inverse_temperature = inverse_temperature;
  request.move_count = static_cast<int>(logits.size());
  Answer answer{};
  answer.wdl[1] = 7;  // left by an earlier position
  std::copy(logits.begin(), logits.end(), answer.policy);
  finish_value(value, answer);
  softmax_policy(request, answer);
  return answer;
}

TEST(HostOutputs, WidensEveryHalf) {
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = bits >> 10 & 31;
    const auto digits = static_cast<float>((bits & 1023) + (exponent > 0 ? 1024 : 0));
    const float size = exponent == 31 ? kInfinity : std::ldexp(digits, std::max(exponent, 1) - 25);
    ASSERT_EQ(widened(HalfBits{static_cast<int16_t>(bits)}), bits >> 15 ? -size : size) << bits;
  }
}

TEST(HostOutputs, ValueIsWinMinusLossOrTanh) {
  const Answer wdl = finished({std::log(5.0F), std::log(3.0F), std::log(2.0F)}, {});
  EXPECT_NEAR(wdl.q, 0.3, 1e-6);
  EXPECT_NEAR(wdl.wdl[1], 0.3, 1e-6);
  const Answer scalar = finished({std::log(2.0F)}, {});
  EXPECT_NEAR(scalar.q, 0.6, 1e-6);
  EXPECT_EQ(scalar.wdl[1], 0);
}

TEST(HostOutputs, PolicyTakesTheTemperatureAndSurvivesLargeLogits) {
  EXPECT_NEAR(finished({0}, {std::log(9.0F), 0}, 0.5).policy[0], 0.75, 1e-6);
  EXPECT_EQ(finished({0}, {3e38F, -3e38F}, 100).policy[0], 1);
}

TEST(Softmax, MatchesTheFormulaAtEveryLengthAndTouchesNothingBeyond) {
  std::mt19937 random(1);
  std::normal_distribution<float> logit(0, 5);
  for (size_t count = 0; count <= 40; ++count) {
    for (const float scale : {0.F, 0.7F}) {
      std::vector<float> values(count + 1);
      for (float& value : values) value = logit(random);
      const std::vector<float> logits = values;
      double sum = 0;
      for (size_t i = 0; i < count; ++i) sum += std::exp(double{scale} * logits[i]);
      ASSERT_TRUE(softmax(std::span(values).first(count), scale));
      for (size_t i = 0; i < count; ++i) ASSERT_NEAR(values[i], std::exp(double{scale} * logits[i]) / sum, 1e-6);
      ASSERT_EQ(values.back(), logits.back());
      values[random() % values.size()] = -kInfinity;
      ASSERT_FALSE(softmax(values, scale));
    }
  }
}

TEST(HostOutputs, ALogitThatIsNotFiniteMarksTheAnswer) {
  for (const float bad : {kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_TRUE(std::isnan(finished({bad}, {0}).q));
    EXPECT_TRUE(std::isnan(finished({0, bad, 0}, {0}).q));
    EXPECT_TRUE(std::isnan(finished({0}, {0, bad}).q));
  }
}

}  // namespace
}  // namespace torre

#include "backend/cuda/plan.h"

#include <gtest/gtest.h>

#include <set>

#include "backend/cuda/fourier_layout.h"
#include "backend/cuda/spread_layout.h"
#include "platform/error.h"

namespace torre::cuda {
namespace {

constexpr size_t kGigabyte = size_t{1} << 30;
const DeviceFacts kH100{{0, "H100", 90, 0, 132, 227 * 1024},
                        90,
                        true,
                        {0, 0, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7},
                        70 * kGigabyte};
const DeviceFacts kRtx3060{{0, "RTX 3060", 86, 0, 28, 99 * 1024}, 86};
const DeviceFacts kRtx2080{{0, "RTX 2080", 75, 0, 46, 64 * 1024}, 75};
const DeviceFacts kP100{{0, "P100", 60, 0, 56, 48 * 1024}, 60};

/// The plan reads only the shape.
Network shape(int filters, int se_channels = 32) {
  Network network;
  network.stem.outputs = filters;
  network.policy = ConvolutionPolicy{};
  network.blocks.emplace_back().se.emplace().squeeze.outputs = se_channels;
  return network;
}

Planner plan(const DeviceFacts& device, const Network& network, const char* options = "",
             Precision precision = Precision::fp16) {
  return {device, network, precision, parse_backend_options("auto", options)};
}

void expect_to_fit(const DeviceFacts& device, const Planner& planner, int chunk) {
  const int limit = device.gpu.shared_bytes_per_block;
  if (const auto* resident = std::get_if<ResidentPlan>(&planner.tower(chunk))) {
    EXPECT_EQ(resident->slices * resident->variant.slice, planner.channels());
    const int wave = device.gpu.multiprocessors * resident->boards;
    EXPECT_TRUE(resident->slices > 1 || chunk > wave || round_up(chunk, planner.piece_of(chunk)) <= wave);
    EXPECT_TRUE(planner.layout(*resident).fits);
    EXPECT_LE(planner.layout(*resident).bytes, limit);
  }
  if (const auto* portable = std::get_if<PortablePlan>(&planner.tower(chunk))) {
    EXPECT_LE(portable::SharedLayout(planner.channels(), portable->boards).bytes, limit);
  }
  if (const auto* spread = std::get_if<SpreadPlan>(&planner.tower(chunk))) {
    const int groups = planner.channels() / portable::kGroup;
    EXPECT_LE(spread->wave * groups, device.gpu.multiprocessors) << "blocks wait for each other";
    EXPECT_LE(spread->workers, std::min(groups, portable::kMostWorkers));
    EXPECT_LE(portable::SpreadLayout(spread->workers).bytes, limit);
  }
  if (planner.runs<FourierPlan>(chunk)) {
    EXPECT_LE(fourier::ProductLayout({planner.channels(), planner.channels()}, limit).bytes, limit);
  }
}

TEST(Plan, EveryChunkOfEveryWidthFitsTheGpu) {
  for (const DeviceFacts& device : {kH100, kRtx3060}) {
    for (int filters = 8; filters <= 1024 && !HasFailure(); filters += 8) {
      SCOPED_TRACE(testing::Message() << device.gpu.name << ", " << filters);
      const Planner planner = plan(device, shape(filters));
      std::set<int> chunks;
      for (int batch = 1; batch <= 3000; ++batch) chunks.insert(planner.chunk_for(batch, planner.largest_chunk()));
      ASSERT_LE(chunks.size(), 150) << "each size costs a graph";
      for (const int chunk : chunks) {
        ASSERT_LE(chunk, planner.largest_chunk());
        for (const int count : {1, divide_up(chunk, 2), chunk}) {
          ASSERT_GE(planner.boards_for(count, chunk), count);
          ASSERT_LE(planner.boards_for(count, chunk), chunk);
        }
        expect_to_fit(device, planner, chunk);
      }
    }
  }
}

TEST(Plan, TransformsCoverTheChannelsWithWholeWarps) {
  for (const DeviceFacts& device : {kP100, kH100}) {
    for (int filters = 8; filters <= 1024; ++filters) {
      const Planner planner = plan(device, shape(filters), "max_batch=1");
      for (const int hidden : {0, 8, 1024}) {
        const TransformPlan transform = planner.transform(planner.channels(), hidden, filters % 2 == 0 ? 1 : 100);
        ASSERT_EQ(transform.blocks * 2 * transform.pairs, planner.channels());
        ASSERT_LE(transform.pairs, kMostTransformPairs);
        ASSERT_EQ(transform.pairs % 8, 0);
        ASSERT_TRUE(hidden == 0 || transform.blocks == 1 || transform.squeezes_apart || device.sm90_code());
      }
    }
  }
}

TEST(Plan, OnlySm90aHasTheFasterKernels) {
  const std::string portable = "Winograd F(4x4), cuBLAS product";
  EXPECT_EQ(plan(kP100, shape(256)).describe(1), portable);
  EXPECT_EQ(plan(kH100, shape(256), "kernels=winograd").describe(1), portable);
  EXPECT_THROW(plan(kP100, shape(256), "kernels=resident"), Error);
  EXPECT_THROW(plan(kH100, shape(256), "slice=96"), Error);
}

TEST(Plan, SplitsFp32NumbersOnSm90aWhereABoardIsOneCluster) {
  const auto splits = [](const DeviceFacts& device, int filters, const char* options = "") {
    return plan(device, shape(filters), options, Precision::fp32).splits_numbers();
  };
  for (int filters = 8; filters <= 1024; filters += 8) {
    const Planner planner = plan(kH100, shape(filters), "", Precision::fp32);
    ASSERT_EQ(planner.splits_numbers(), filters <= kMostSplitChannels);
    ASSERT_TRUE(!planner.splits_numbers() || planner.transform(planner.channels(), 0, 1).blocks <= 8) << filters;
  }
  DeviceFacts crowded = kH100;
  crowded.free_bytes = kGigabyte / 16;
  EXPECT_FALSE(splits(crowded, 256));
  EXPECT_TRUE(splits(crowded, 256, "kernels=winograd-sm90a"));
  EXPECT_FALSE(splits(kH100, 256, "kernels=winograd"));
  EXPECT_FALSE(splits(kRtx3060, 256));
  EXPECT_FALSE(plan(kH100, shape(256)).splits_numbers());
}

TEST(Plan, SplitsSmallBatchesAndTransformsLargeOnes) {
  EXPECT_EQ(plan(kH100, shape(256)).describe(1), "resident, 1 board on 8 SMs");
  EXPECT_EQ(plan(kH100, shape(192)).describe(256), "resident F(2,3), 4 boards on 2 SMs");
  EXPECT_EQ(plan(kH100, shape(192)).describe(768), "Fourier 9x9");
  EXPECT_EQ(plan(kH100, shape(512)).describe(32), "Winograd F(4x4), sm_90a product");
  EXPECT_EQ(plan(kH100, shape(512)).describe(256), "Fourier 9x9");
  EXPECT_TRUE(plan(kH100, shape(128, 64)).runs<WinogradPlan>(1));
}

TEST(Plan, KeepsNarrowTowersResidentAndWideOnesInTheCache) {
  const Planner narrow = plan(kH100, shape(160));
  for (int chunk = 1; chunk <= narrow.largest_chunk(); ++chunk) ASSERT_TRUE(is_resident(narrow.tower(chunk))) << chunk;
  const Planner wide = plan(kH100, shape(512));
  for (int chunk = 129; chunk <= wide.largest_chunk(); ++chunk) ASSERT_TRUE(wide.runs<FourierPlan>(chunk)) << chunk;
}

TEST(Plan, LeavesTheFourierFiltersOutWhereMemoryIsShort) {
  Network network = shape(384);
  network.blocks.resize(30, network.blocks.front());
  DeviceFacts crowded = kH100;
  crowded.free_bytes = 4 * kGigabyte;
  for (const DeviceFacts& device : {kH100, crowded}) {
    const Planner planner = plan(device, network);
    EXPECT_EQ(planner.runs<FourierPlan>(planner.largest_chunk()), device.free_bytes == kH100.free_bytes);
  }
}

TEST(Plan, KeepsNarrowTowersOnChipFromAmpereOn) {
  EXPECT_EQ(plan(kRtx3060, shape(64)).describe(1), "portable resident, 1 board a block");
  EXPECT_TRUE(plan(kRtx3060, shape(256)).runs<WinogradPlan>(32));
  EXPECT_TRUE(plan(kRtx3060, shape(64), "", Precision::fp32).runs<WinogradPlan>(1));
  EXPECT_TRUE(plan(kRtx2080, shape(64)).runs<WinogradPlan>(1));
  EXPECT_THROW(plan(kRtx2080, shape(64), "kernels=resident-portable"), Error);
}

TEST(Plan, SpreadsFewBoardsWhereAllTheirBlocksRunAtOnce) {
  EXPECT_EQ(plan(kRtx3060, shape(256)).describe(1), "spread, 1 board on 16 SMs");
  EXPECT_EQ(plan(kH100, shape(512)).describe(4), "spread, 1 board on 32 SMs");
  EXPECT_TRUE(plan(kRtx3060, shape(512)).runs<WinogradPlan>(1));
  EXPECT_TRUE(plan(kRtx2080, shape(256)).runs<WinogradPlan>(1));
  EXPECT_THROW(plan(kRtx3060, shape(512), "kernels=spread"), Error);
}

TEST(FourierLayout, GivesEveryFilterItsOwnPlace) {
  constexpr int kInputs = 64;
  for (int outputs = 96; outputs <= fourier::kMostChannels; outputs += 32) {
    const fourier::FilterLayout shape(kInputs, outputs);
    std::set<size_t> places;
    for (const int point : {0, 1, fourier::kPoints - 1}) {
      for (int i = 0; i < outputs * kInputs; ++i) places.insert(shape.place(point, i / kInputs, i % kInputs));
    }
    EXPECT_EQ(places.size(), 3 * outputs * kInputs);
    EXPECT_LT(*places.rbegin() * sizeof(uint32_t), shape.bytes());
  }
}

TEST(ProductLayout, GivesEveryFilterItsOwnPlace) {
  constexpr int kInputs = 128;
  for (const int slice : product::kSlices) {
    std::set<int> places;
    const int outputs = slice * product::kBlocksPerPoint;
    for (int i = 0; i < outputs * kInputs; ++i)
      places.insert(product::filter_place(i / kInputs, i % kInputs, kInputs, slice));
    EXPECT_EQ(places.size(), outputs * kInputs);
    EXPECT_EQ(*places.rbegin(), outputs * kInputs - 1);
  }
}

}  // namespace
}  // namespace torre::cuda

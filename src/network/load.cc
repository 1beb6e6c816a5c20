#include "network/load.h"

#include <algorithm>
#include <new>
#include <string_view>

#include "network/message.h"
#include "network/size_limits.h"
#include "network/unpack.h"
#include "network/weights.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

using namespace std::string_view_literals;

enum NetField { kMagic = 1, kLicence = 2, kVersion = 3, kFormat = 4, kTraining = 5, kWeights = 10, kOnnxModel = 11 };
enum DescriptionField { kInput = 1, kStructure = 3, kPolicyHead = 4, kValueHead = 5, kMovesLeft = 6, kActivation = 7 };
constexpr int kDescriptionOfFormat = 2;
constexpr int kStepsOfTraining = 1;
constexpr int kBodyEncoderOfWeights = 27;

enum Structure : uint64_t {
  kLastWithClassicalHeads = 2,
  kLastResidual = 4,
  kOnnx = 5,
  kTransformer = 6,
  kMultiHeadTransformer = 7,
  kEarlyMultiHeadTransformer = 134,
};

constexpr uint64_t kMagicNumber = 0x1c0;
constexpr std::string_view kMagicField = "\x0d\xc0\x01\x00\x00"sv;
constexpr size_t kMaxLicenceBytes = size_t{1} << 16;
constexpr const char* kOnnxCause = "this is an ONNX model; use the .pb.gz network that it was converted from";

bool looks_like_markup(std::string_view content) {
  const size_t first = content.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return first != std::string_view::npos && content[first] == '<';
}

/// What a file that lacks the magic number is instead.
const char* identify_other_file(std::string_view content) {
  if (content.empty()) return "the file is empty; download it again";
  // zlib passes a file on as it is until it has seen enough of a gzip header, which is four bytes from 1.3.2 on.
  if (kMagicField.starts_with(content) || "\x1f\x8b\x08"sv.starts_with(content)) {
    return "the file is cut off; download it again";
  }
  if (content.starts_with("version https://git-lfs")) {
    return "this is a Git LFS pointer, not the network; run `git lfs pull`";
  }
  if (looks_like_markup(content)) return "this is an HTML page, not a network; download the raw file that it links to";
  if (content.size() >= 2 && content[0] >= '0' && content[0] <= '9' && (content[1] == '\n' || content[1] == '\r')) {
    return "this is the text format of 2018, which is not supported; use the network's .pb.gz version";
  }
  // An ONNX model opens with its IR version, then its producer, domain, version, documentation or graph.
  if (content.size() >= 3 && content[0] == '\x08' && "\x12\x1a\x22\x28\x32\x3a"sv.contains(content[2])) {
    return kOnnxCause;
  }
  for (const std::string_view archive :
       {"PK\x03\x04"sv, "\x28\xb5\x2f\xfd"sv, "\xfd\x37zXZ"sv, "BZh"sv, "\x1f\x8b"sv}) {
    if (content.starts_with(archive)) return "this is an archive other than one layer of gzip; unpack it first";
  }
  return "this is not a Leela network (the magic number is missing)";
}

Message open_net(std::string_view content) {
  try {
    // The magic number comes first in practice, but protobuf allows any order.
    if (Message net(content, ""); net.integer(kMagic) == kMagicNumber) return net;
  } catch (const Error&) {
    if (content.starts_with(kMagicField)) throw;
  }
  throw Error(identify_other_file(content));
}

void require_residual(const Message& net, uint64_t structure) {
  if (structure == kOnnx || !net.bytes(kOnnxModel).empty()) throw Error(kOnnxCause);
  if (structure == kTransformer || structure == kMultiHeadTransformer || structure == kEarlyMultiHeadTransformer ||
      net.child(kWeights, "").has(kBodyEncoderOfWeights)) {
    throw Error("this is a transformer network; torre runs residual networks, such as Maia or Lc0's T79");
  }
  if (structure > kLastResidual) throw Error(formatted("unknown network structure {}", structure));
  if (!net.has(kWeights)) throw Error("the file holds no weights; it may be cut off, so download it again");
}

int read_choice(const Message& description, int field, std::string_view name, std::initializer_list<int> known) {
  const uint64_t value = description.integer(field).value_or(0);
  if (!std::ranges::contains(known, value)) {
    throw Error(formatted("unknown {} {}", name, value));
  }
  return static_cast<int>(value);
}

HeadFormats read_head_formats(const Message& description, uint64_t structure) {
  HeadFormats heads;
  if (structure > kLastWithClassicalHeads) {
    heads.policy = static_cast<PolicyKind>(read_choice(description, kPolicyHead, "policy format", {1, 2, 3}));
    heads.wdl = read_choice(description, kValueHead, "value format", {1, 2}) == 2;
  }
  heads.moves_left = read_choice(description, kMovesLeft, "moves-left format", {0, 1}) == 1;
  return heads;
}

Provenance read_provenance(const Message& net, const std::filesystem::path& path) {
  Provenance provenance;
  provenance.source = path.string();
  provenance.licence = net.bytes(kLicence).substr(0, kMaxLicenceBytes);
  if (net.has(kVersion)) {
    const Message version = net.child(kVersion, "minimum version");
    const auto part = [&](int field) { return version.integer(field).value_or(0); };
    provenance.minimum_lc0_version = formatted("{}.{}.{}", part(1), part(2), part(3));
  }
  if (const auto steps = net.child(kTraining, "training record").integer(kStepsOfTraining)) {
    provenance.training_steps = static_cast<long>(*steps);
  }
  return provenance;
}

Network read_network(const std::filesystem::path& path) {
  const UnpackedFile file(path, kMaxUnpackedBytes);
  const Message net = open_net(file.content());
  const Message format = net.child(kFormat, "format record");
  const Message description = format.child(kDescriptionOfFormat, "");
  const uint64_t structure = description.integer(kStructure).value_or(0);
  require_residual(net, structure);

  Network network;
  network.provenance = read_provenance(net, path);
  if (format.has(kDescriptionOfFormat)) {
    network.input_format =
        static_cast<InputFormat>(read_choice(description, kInput, "input format", {1, 2, 3, 4, 5, 132, 133}));
  }
  if (read_choice(description, kActivation, "activation", {0, 1}) == 1) network.activation = Activation::mish;
  read_weights(net.child(kWeights, ""), read_head_formats(description, structure), network);
  return network;
}

}  // namespace

std::shared_ptr<const Network> load_network(const std::filesystem::path& path) {
  try {
    return std::make_shared<const Network>(read_network(path));
  } catch (const Error& error) {
    throw Error(formatted("{}: {}", path.string(), error.what()));
  } catch (const std::bad_alloc&) {
    throw Error(formatted("{}: not enough memory to load the network", path.string()));
  }
}

}  // namespace torre

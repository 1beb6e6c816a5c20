#include "network/message.h"

#include <bit>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

std::string_view read_bytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

}  // namespace

Message::Message(std::string_view bytes, std::string place) : bytes_(bytes), place_(std::move(place)) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    while (reader.next()) {
      if (reader.tag() >= kKnownFields || reader.wire_type() == pbf_wire_type::fixed64) {
        reader.skip();
        continue;
      }
      Field& field = fields_[reader.tag()];
      if (reader.wire_type() == pbf_wire_type::varint) {
        field = {Kind::varint, reader.get_uint64(), {}};
      } else if (reader.wire_type() == pbf_wire_type::fixed32) {
        field = {Kind::fixed32, reader.get_fixed32(), {}};
      } else {
        field = {Kind::bytes, 0, read_bytes(reader)};
      }
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the data is cut off in the middle of a field; download the file again");
  } catch (const protozero::exception&) {
    fail("the data is corrupt (not valid protobuf); download the file again");
  }
}

bool Message::has(int field) const { return fields_.at(field).kind != Kind::absent; }

std::optional<uint64_t> Message::integer(int field) const {
  if (!has(field)) return std::nullopt;
  return field_of_kind(field, fields_[field].kind == Kind::fixed32 ? Kind::fixed32 : Kind::varint).number;
}

float Message::real(int field) const {
  return std::bit_cast<float>(static_cast<uint32_t>(field_of_kind(field, Kind::fixed32).number));
}

std::string_view Message::bytes(int field) const { return field_of_kind(field, Kind::bytes).bytes; }

Message Message::child(int field, std::string_view name) const { return {bytes(field), place_of(name)}; }

std::vector<Message> Message::children(int field, std::string_view name, int limit) const {
  std::vector<Message> found;
  protozero::pbf_reader reader(bytes_.data(), bytes_.size());
  while (reader.next(field)) {
    if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
      fail(formatted("the data is corrupt ({} {} is not a message); download the file again", name, found.size() + 1));
    }
    if (std::ssize(found) == limit) fail(formatted("more than the limit of {} {}s", limit, name));
    found.emplace_back(read_bytes(reader), place_of(formatted("{} {}", name, found.size() + 1)));
  }
  return found;
}

void Message::fail(std::string_view cause) const {
  throw Error(place_.empty() ? std::string(cause) : formatted("{}: {}", place_, cause));
}

const Message::Field& Message::field_of_kind(int field, Kind kind) const {
  if (has(field) && fields_[field].kind != kind) {
    fail(formatted("the data is corrupt (field {} has the wrong type); download the file again", field));
  }
  return fields_[field];
}

std::string Message::place_of(std::string_view name) const {
  return formatted("{}{}{}", place_, place_.empty() || name.empty() ? "" : ", ", name);
}

}  // namespace torre

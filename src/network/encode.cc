#include "network/encode.h"

#include <algorithm>
#include <array>

#include "network/policy_map.h"
#include "platform/error.h"
#include "platform/formatted.h"

namespace torre {
namespace {

using chess::Bitboard;
using chess::Color;
using chess::PieceType;
using chess::Position;
using chess::Square;

constexpr int kSlots = 8;
constexpr int kPlanesPerSlot = 13;
constexpr int kCastlingPlanes = kSlots * kPlanesPerSlot;  // four of them
constexpr int kSideOrEnPassantPlane = 108;
constexpr int kArmageddonPlane = 110;
constexpr int kOnesPlane = 111;

constexpr Bitboard ones_if(bool condition) { return condition ? ~Bitboard{0} : 0; }

/// The ways in which the input formats differ.
struct Features {
  explicit Features(InputFormat format)
      : castling_rooks(format >= InputFormat::castling_plane),
        canonical(format >= InputFormat::canonical),
        hectoplies(format >= InputFormat::canonical_hectoplies),
        only_repetitions(format == InputFormat::canonical_v2 || format == InputFormat::canonical_v2_armageddon),
        armageddon(format >= InputFormat::canonical_hectoplies_armageddon) {}

  bool castling_rooks;
  bool canonical;
  bool hectoplies;
  bool only_repetitions;
  bool armageddon;
};

/// The symmetry that takes the board to the network's orientation: these steps, in this order.
struct Orientation {
  bool mirror_files = false;
  bool mirror_ranks = false;
  bool mirror_antidiagonal = false;

  Bitboard operator()(Bitboard squares) const {
    if (mirror_files) squares = chess::mirror_files(squares);
    if (mirror_ranks) squares = chess::mirror_ranks(squares);
    return mirror_antidiagonal ? chess::mirror_antidiagonal(squares) : squares;
  }

  /// The same for both squares of 64 * from + to.
  int turn_move(int from_to) const {
    from_to ^= (mirror_files ? 00707 : 0) | (mirror_ranks ? 07070 : 0);  // an octal digit is a rank or a file
    return mirror_antidiagonal ? ((from_to & 00707) << 3 | (from_to >> 3 & 00707)) ^ 07777 : from_to;
  }
};

/// With our king on the diagonal, the first set of pieces that is not symmetric decides.
bool reflection_is_smaller(const Position& position, const Orientation& orientation) {
  for (const Bitboard squares :
       {position.occupied(), position.pieces(position.side_to_move), position.pieces(PieceType::king),
        position.pieces(PieceType::queen), position.pieces(PieceType::rook), position.pieces(PieceType::knight),
        position.pieces(PieceType::bishop)}) {
    const Bitboard turned = orientation(squares);
    const Bitboard reflected = chess::mirror_antidiagonal(turned);
    if (reflected != turned) return reflected < turned;
  }
  return false;
}

/// The side to move plays up the board. Canonical formats also use whatever symmetry the rules leave to bring its king
/// to the h-side, and without pawns into the triangle e1-h1-e4.
Orientation orient(const Position& position, bool canonical) {
  Orientation orientation{.mirror_ranks = position.side_to_move == Color::black};
  if (!canonical || position.castling_rooks != 0) return orientation;

  const Square king = position.king(position.side_to_move);
  orientation.mirror_files = chess::file_of(king) < 4;
  if (position.pieces(PieceType::pawn) != 0) return orientation;

  orientation.mirror_ranks = chess::rank_of(king) >= 4;  // Black's own mirroring and the canonical one, combined
  const Square turned = chess::lowest(orientation(chess::bit(king)));
  const int diagonal = chess::file_of(turned) + chess::rank_of(turned);
  orientation.mirror_antidiagonal = diagonal > 7 || (diagonal == 7 && reflection_is_smaller(position, orientation));
  return orientation;
}

/// The positions that the history planes show, newest first.
struct Slots {
  std::array<const Position*, kSlots> positions{};
  int count = 0;

  bool full() const { return count == kSlots; }
  void add(const Position& position) { positions[count++] = &position; }
};

/// Both return whether the walk reached the first known position, so that fillers may follow.
bool add_recent(std::span<const Position> history, Slots& slots) {
  for (auto position = history.rbegin(); position != history.rend() && !slots.full(); ++position) slots.add(*position);
  return !slots.full();
}

bool add_since_irreversible(std::span<const Position> history, bool only_repetitions, Slots& slots) {
  const Position& current = history.back();
  slots.add(current);
  if (current.halfmove_clock == 0) return false;
  for (auto position = history.rbegin() + 1; position != history.rend(); ++position) {
    if (position->castling_rooks != current.castling_rooks || position->has_en_passant()) return false;
    if (!only_repetitions || position->is_repetition) slots.add(*position);
    if (slots.full() || position->halfmove_clock == 0) return false;
  }
  return !only_repetitions && !history.front().has_en_passant();
}

int fillers_wanted(const Position& first, HistoryFill fill) {
  if (fill == HistoryFill::no) return first.has_en_passant() ? 1 : 0;
  return fill == HistoryFill::fen_only && first.repeats(chess::kStartPosition) ? 0 : kSlots;
}

Position before_double_push(Position position) {
  if (position.has_en_passant()) {
    const Bitboard ends = chess::bit(position.en_passant - 8) | chess::bit(position.en_passant + 8);
    position.toggle(opponent(position.side_to_move), PieceType::pawn, ends);
  }
  return position;
}

template <typename Turn>
void write_slots(const Slots& slots, Color us, Turn turn, Bitboard* planes) {
  for (int slot = 0; slot < slots.count; ++slot, planes += kPlanesPerSlot) {
    const Position& position = *slots.positions[slot];
    const Bitboard ours = turn(position.pieces(us));
    for (int type = 0; type < chess::kPieceTypes; ++type) {
      const Bitboard both = turn(position.by_type[type]);
      planes[type] = both & ours;
      planes[chess::kPieceTypes + type] = both & ~ours;
    }
    planes[kPlanesPerSlot - 1] = ones_if(position.is_repetition);
  }
  std::fill_n(planes, (kSlots - slots.count) * kPlanesPerSlot, 0);
}

void write_history(std::span<const Position> history, const Features& features, HistoryFill fill,
                   const Orientation& orientation, Bitboard* planes) {
  Slots slots;
  Position filler;
  if (features.canonical ? add_since_irreversible(history, features.only_repetitions, slots)
                         : add_recent(history, slots)) {
    filler = before_double_push(history.front());
    for (int left = fillers_wanted(history.front(), fill); left > 0 && !slots.full(); --left) slots.add(filler);
  }

  // The two common orientations get loops with no decision in them.
  const Color us = history.back().side_to_move;
  const auto as_is = [](Bitboard squares) { return squares; };
  const auto upside_down = [](Bitboard squares) { return chess::mirror_ranks(squares); };
  if (orientation.mirror_files || orientation.mirror_antidiagonal) {
    write_slots(slots, us, orientation, planes);
  } else if (orientation.mirror_ranks) {
    write_slots(slots, us, upside_down, planes);
  } else {
    write_slots(slots, us, as_is, planes);
  }
}

void write_castling(const Position& position, const Features& features, const Orientation& orientation,
                    Bitboard* planes) {
  const Color us = position.side_to_move;
  const Bitboard ours = position.castling_rooks & position.pieces(us);
  const Bitboard theirs = position.castling_rooks & ~ours;
  const Bitboard our_long = ours & (position.pieces(us, PieceType::king) - 1);
  const Bitboard their_long = theirs & (position.pieces(opponent(us), PieceType::king) - 1);
  if (features.castling_rooks) {
    planes[0] = orientation(our_long | their_long);
    planes[1] = orientation(position.castling_rooks ^ our_long ^ their_long);
    planes[2] = 0;
    planes[3] = 0;
  } else {
    planes[0] = ones_if(our_long != 0);
    planes[1] = ones_if(ours != our_long);
    planes[2] = ones_if(their_long != 0);
    planes[3] = ones_if(theirs != their_long);
  }
}

void write_state(const Position& position, const Features& features, const Orientation& orientation, Request& request) {
  const bool black = position.side_to_move == Color::black;
  // The passed square is on our sixth rank, and is shown on the eighth.
  const Bitboard en_passant = position.has_en_passant() ? orientation(chess::bit(position.en_passant)) << 16 : 0;
  request.planes[kSideOrEnPassantPlane] = features.canonical ? en_passant : ones_if(black);
  request.planes[kFiftyMovePlane] = ones_if(true);
  request.planes[kArmageddonPlane] = ones_if(features.armageddon && black);
  request.planes[kOnesPlane] = ones_if(true);
  request.fifty_move_value = static_cast<float>(position.halfmove_clock) / (features.hectoplies ? 100.0F : 1.0F);
}

void write_moves(std::span<const chess::Move> moves, Orientation orientation, Request& request) {
  const PlainMoveIndices& plain_indices = plain_move_indices();
  uint16_t* index = request.moves;
  for (const chess::Move move : moves) {
    const int from_to = orientation.turn_move(move.from_to());
    if (move.promotion() <= PieceType::knight) [[likely]] {
      *index++ = plain_indices[from_to];
    } else {
      const int piece = static_cast<int>(PieceType::queen) - static_cast<int>(move.promotion());
      *index++ = static_cast<uint16_t>(promotion_index(chess::file_of(from_to >> 6), chess::file_of(from_to), piece));
    }
  }
  request.move_count = static_cast<int32_t>(moves.size());
}

}  // namespace

void encode(std::span<const Position> history, std::span<const chess::Move> moves, InputFormat format, HistoryFill fill,
            Request& request) {
  if (history.empty()) throw Error("a history must hold at least the position to evaluate");
  if (moves.size() > kMaxMoves) {
    throw Error(formatted("a position came with {} moves, but at most {} are possible", moves.size(), kMaxMoves));
  }
  const Features features(format);
  const Position& position = history.back();
  const Orientation orientation = orient(position, features.canonical);
  write_history(history, features, fill, orientation, request.planes);
  write_castling(position, features, orientation, request.planes + kCastlingPlanes);
  write_state(position, features, orientation, request);
  write_moves(moves, orientation, request);
}

std::span<const Position> relevant_history(std::span<const Position> history) {
  if (history.empty()) return history;
  return history.last(std::min(history.size(), std::max<size_t>(kSlots, history.back().halfmove_clock + size_t{1})));
}

}  // namespace torre

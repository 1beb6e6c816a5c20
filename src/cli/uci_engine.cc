#include "cli/uci_engine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "chess/attacks.h"
#include "chess/text.h"
#include "chess/uci.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "scoring/position_line.h"
#include "scoring/safe_text.h"

namespace torre::cli {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::array<std::string_view, 12> kGoKeywords = {"searchmoves", "ponder", "wtime",     "btime",
                                                          "winc",        "binc",   "movestogo", "depth",
                                                          "nodes",       "mate",   "movetime",  "infinite"};

std::vector<std::string_view> split(std::string_view line) {
  std::vector<std::string_view> words;
  for (chess::skip_blanks(line); !line.empty(); chess::skip_blanks(line)) {
    words.push_back(chess::take_while(line, [](char letter) { return !chess::is_blank(letter); }));
  }
  return words;
}

/// The part of their line that the words cover, with its blanks as they were.
std::string_view text_of(Words words) {
  if (words.empty()) return {};
  return {words.front().data(), words.back().data() + words.back().size()};
}

bool contains(Words words, std::string_view word) { return std::ranges::find(words, word) != words.end(); }

Words words_after(Words words, std::string_view keyword) {
  const auto found = std::ranges::find(words, keyword);
  return found == words.end() ? Words() : Words(found + 1, words.end());
}

std::mt19937_64 seeded_with(int seed) { return std::mt19937_64(seed != 0 ? seed : std::random_device()()); }

/// Draws with odds of probability^(1 / temperature), by arithmetic that every standard library does alike.
size_t draw(std::span<const RankedMove> best_first, double temperature, std::mt19937_64& random) {
  if (temperature == 0 || best_first.front().probability == 0) return 0;
  std::vector<double> sums;
  double total = 0;
  for (const RankedMove& move : best_first) {
    total += std::pow(double{move.probability} / best_first.front().probability, 1 / temperature);
    sums.push_back(total);
  }
  const double uniform = static_cast<double>(random() >> 11) * 0x1p-53;
  return std::ranges::lower_bound(sums, uniform * total) - sums.begin();
}

/// The usual logistic curve, on which 400 centipawns stand for odds of ten to one.
long centipawns(double q) {
  constexpr double kSurest = 0.99999;
  q = std::clamp(q, -kSurest, kSurest);
  return std::lround(400 * std::log10((1 + q) / (1 - q)));
}

/// In thousandths that add up.
std::string wdl_text(const std::array<float, 3>& wdl) {
  const long win = std::lround(1000 * wdl[0]);
  const long loss = std::min(std::lround(1000 * wdl[2]), 1000 - win);
  return formatted(" wdl {} {} {}", win, 1000 - win - loss, loss);
}

}  // namespace

UciEngine::UciEngine(UciSettings settings, std::function<void(std::string_view)> write)
    : settings_(std::move(settings)), write_(std::move(write)), random_(seeded_with(settings_.seed)) {
  settings_.evaluator.notify = [this](std::string_view notice) { inform(notice); };
}

bool UciEngine::handle(std::string_view line) {
  // The protocol has unknown words skipped, and the rest of the line read.
  const std::vector<std::string_view> words = split(line);
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "quit") return false;
    if (run(words[i], Words(words).subspan(i + 1))) break;
    if (i == 0) inform("unknown command " + chess::quote(words[i]));
  }
  return true;
}

bool UciEngine::run(std::string_view command, Words arguments) {
  if (command == "uci") {
    write_("id name torre " TORRE_VERSION "\nid author the torre project\n" + settings_.declarations() + "uciok\n");
  } else if (command == "isready") {
    if (!settings_.weights.empty()) attempt([&] { evaluator(); });
    write_("readyok\n");
  } else if (command == "setoption") {
    attempt([&] { set_option(arguments); });
  } else if (command == "ucinewgame") {
    game_.emplace();
  } else if (command == "position") {
    attempt([&] { set_position(arguments); });
  } else if (command == "go") {
    go(arguments);
  } else if (command == "stop") {
    release_move();
  } else if (command == "ponderhit") {
    if (!infinite_) release_move();
  } else {
    return command == "debug" || command == "register";
  }
  return true;
}

void UciEngine::set_option(Words arguments) {
  if (arguments.empty() || arguments.front() != "name") throw UsageError("expected setoption name NAME value VALUE");
  const Words name(arguments.begin() + 1, std::ranges::find(arguments, "value"));
  const UciSettings::Affected affected = settings_.set(text_of(name), text_of(words_after(arguments, "value")));
  if (affected == UciSettings::Affected::evaluator) evaluator_.reset();
  if (affected == UciSettings::Affected::random_numbers) random_ = seeded_with(settings_.seed);
}

void UciEngine::set_position(Words arguments) {
  // A move for the previous position could be illegal in the one that the client means.
  game_.reset();
  chess::Game game;
  std::vector<EpdOperation> operations;
  parse_position_line(text_of(arguments), game, operations);
  game_ = std::move(game);
}

void UciEngine::go(Words arguments) {
  release_move();
  held_move_ = chess::kNullMove;
  attempt([&] { held_move_ = choose_move(arguments); });
  infinite_ = contains(arguments, "infinite");
  if (!infinite_ && !contains(arguments, "ponder")) release_move();
}

void UciEngine::release_move() {
  if (held_move_) write_(formatted("bestmove {}\n", chess::to_uci(*held_move_, settings_.chess960)));
  held_move_.reset();
}

Evaluator& UciEngine::evaluator() {
  if (settings_.weights.empty()) throw UsageError("there is no network: set WeightsFile, or start with --weights FILE");
  if (!evaluator_) evaluator_.emplace(settings_.weights, settings_.evaluator);
  return *evaluator_;
}

chess::Move UciEngine::choose_move(Words arguments) {
  if (!game_) throw UsageError("there is no position, because the last one was refused");
  Batch batch(evaluator().network());
  batch.borrow(game_->positions());
  batch.evaluate(evaluator());
  const Record record = batch[0];
  if (record.moves.empty()) {
    write_(chess::in_check(record.position) ? "info depth 0 score mate 0\n" : "info depth 0 score cp 0\n");
    return chess::kNullMove;
  }
  // The first line names the move that is played.
  std::vector<RankedMove> moves = candidates(record, arguments);
  const auto chosen = moves.begin() + static_cast<ptrdiff_t>(draw(moves, settings_.temperature, random_));
  std::rotate(moves.begin(), chosen, chosen + 1);
  report(record.evaluation, std::span(moves).first(std::min<size_t>(moves.size(), settings_.multi_pv)));
  return moves.front().move;
}

std::vector<RankedMove> UciEngine::candidates(const Record& record, Words arguments) const {
  std::vector<chess::Move> allowed;
  for (const std::string_view word : words_after(arguments, "searchmoves")) {
    if (contains(kGoKeywords, word)) break;
    attempt([&] { allowed.push_back(chess::parse_uci(record.position, word)); });
  }
  const Ranking ranking(record, record.moves.size());
  std::vector<RankedMove> moves;
  for (size_t place = 0; place < ranking.size(); ++place) {
    if (allowed.empty() || std::ranges::count(allowed, ranking[place].move) > 0) moves.push_back(ranking[place]);
  }
  return moves;
}

void UciEngine::report(const Evaluation& evaluation, std::span<const RankedMove> moves) const {
  const std::string wdl = settings_.show_wdl && evaluation.wdl ? wdl_text(*evaluation.wdl) : "";
  std::string policy = "policy";
  std::string lines;
  for (size_t i = 0; i < moves.size(); ++i) {
    const std::string move = chess::to_uci(moves[i].move, settings_.chess960);
    policy += formatted(" {} {:.4f}", move, moves[i].probability);
    lines +=
        formatted("info depth 1 multipv {} score cp {}{} nodes 1 pv {}\n", i + 1, centipawns(evaluation.q), wdl, move);
  }
  inform(policy);
  write_(lines);
}

void UciEngine::inform(std::string_view text) const { write_("info string " + printable(text) + "\n"); }

void UciEngine::attempt(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    inform(error.what());
  }
}

}  // namespace torre::cli

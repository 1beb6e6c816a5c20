// torre._native; torre/_native.pyi gives the signatures.

// clang-format off
#include "python/objects.h"  // first, as Python requires
// clang-format on

#include <algorithm>
#include <bit>
#include <cstring>
#include <iostream>
#include <mutex>
#include <new>

#include "chess/uci.h"
#include "platform/error.h"
#include "platform/formatted.h"
#include "scoring/columns.h"
#include "scoring/parallel.h"
#include "scoring/score.h"

namespace torre::python {
namespace {

PyObject* error_type = nullptr;
PyObject* usage_error_type = nullptr;

struct OpenEvaluator {
  static constexpr const char* kCapsuleName = "torre.evaluator";

  // Notices may come on threads that Python does not know, so they wait to be fetched.
  std::mutex mutex;
  std::vector<std::string> notices;
  std::optional<Evaluator> evaluator;
  int threads = 1;
};

struct OpenFile {
  static constexpr const char* kCapsuleName = "torre.file";
  ColumnReader reader;
};

/// From what os.fsencode() gives.
std::filesystem::path to_path(const char* text) { return std::u8string(text, text + std::strlen(text)); }

/// One bytearray for each column, through all the parts.
Object join(std::span<const Columns> parts, int threads) {
  struct Copy {
    std::span<const std::byte> from;
    char* to;
  };
  std::vector<Copy> copies;
  Object joined = own(PyDict_New());
  const auto add = [&](const char* name, auto column) {
    size_t size = 0;
    for (const Columns& part : parts) size += std::span(part.*column).size_bytes();
    const Object array = own(PyByteArray_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
    require(PyDict_SetItemString(joined.get(), name, array.get()) == 0);
    char* to = PyByteArray_AsString(array.get());
    for (const Columns& part : parts) {
      if (!(part.*column).empty()) to += copies.emplace_back(Copy{as_bytes(std::span(part.*column)), to}).from.size();
    }
  };
  add("q", &Columns::q);
  add("wdl", &Columns::wdl);
  add("moves_left", &Columns::moves_left);
  add("best_moves", &Columns::best_moves);
  add("move_counts", &Columns::move_counts);
  add("moves", &Columns::moves);
  add("probabilities", &Columns::probabilities);
  add("records", &Columns::records);
  add("plies", &Columns::plies);
  add("played", &Columns::played);
  add("played_probabilities", &Columns::played_probabilities);
  add("fens", &Columns::fens);

  // Touching fresh pages takes one thread about as long as a GPU takes to evaluate a small network.
  const size_t workers = std::clamp<size_t>(parts.size(), 1, threads);
  {
    const WithoutGil released;
    run_in_parallel(static_cast<int>(workers), [&](int worker) {
      for (size_t i = worker; i < copies.size(); i += workers) {
        std::memcpy(copies[i].to, copies[i].from.data(), copies[i].from.size());
      }
    });
  }
  return joined;
}

/// One list through all the parts, with None for an absent text.
template <typename Column>
Object join_texts(std::span<const Columns> parts, Column column) {
  Object texts = own(PyList_New(0));
  for (const Columns& part : parts) {
    for (const std::optional<std::string_view> text : part.*column) append(texts, text ? to_str(*text) : none());
  }
  return texts;
}

/// Calls work(Workers) without the GIL.
template <typename Work>
std::vector<Columns> run_released(OpenEvaluator& open, Work work) {
  WithoutGil released;
  return work(Workers{*open.evaluator, open.threads, [&] { released.check_signals(); }});
}

Object open_evaluator(PyObject* arguments) {
  const char* weights = nullptr;
  const char* backend = nullptr;
  const char* backend_options = nullptr;
  const char* history_fill = nullptr;
  float temperature = 1;
  int threads = 0;
  require(PyArg_ParseTuple(arguments, "ysssfi:Evaluator", &weights, &backend, &backend_options, &history_fill,
                           &temperature, &threads) != 0);
  if (threads < 0 || threads > kMostThreads) {
    throw UsageError(formatted("threads: expected a number from 0 to {}, not {}", kMostThreads, threads));
  }
  auto open = std::make_unique<OpenEvaluator>();
  open->threads = threads == 0 ? default_threads() : threads;
  const auto notify = [state = open.get()](std::string_view notice) {
    const std::lock_guard lock(state->mutex);
    state->notices.emplace_back(notice);
  };
  {
    const WithoutGil released;
    open->evaluator.emplace(to_path(weights), EvaluatorOptions{backend, backend_options,
                                                               parse_history_fill(history_fill), temperature, notify});
  }
  const Placement& placement = open->evaluator->placements().front();
  const Network& network = open->evaluator->network();
  return own(Py_BuildValue("OssOO", to_capsule(std::move(open)).get(), placement.backend.c_str(),
                           placement.device.c_str(), network.has_wdl() ? Py_True : Py_False,
                           network.moves_left ? Py_True : Py_False));
}

Object take_notices(PyObject* arguments) {
  PyObject* handle = nullptr;
  require(PyArg_ParseTuple(arguments, "O", &handle) != 0);
  OpenEvaluator& open = from_capsule<OpenEvaluator>(handle);
  std::vector<std::string> taken;
  {
    const std::lock_guard lock(open.mutex);
    taken.swap(open.notices);
  }
  Object notices = own(PyList_New(0));
  for (const std::string& notice : taken) append(notices, to_str(notice));
  return notices;
}

Object evaluate(PyObject* arguments) {
  PyObject* handle = nullptr;
  PyObject* tuple = nullptr;
  const char* chess960 = nullptr;
  Py_ssize_t count = 0;
  require(PyArg_ParseTuple(arguments, "OOy#", &handle, &tuple, &chess960, &count) != 0);
  OpenEvaluator& open = from_capsule<OpenEvaluator>(handle);
  const std::vector<std::string_view> lines = texts_of(tuple);
  const auto work = [&](const Workers& workers) {
    return evaluate_lines(workers, lines, {chess960, static_cast<size_t>(count)});
  };
  return join(run_released(open, work), open.threads);
}

Object open_file(PyObject* arguments) {
  const char* path = nullptr;
  PyObject* tuple = nullptr;
  long long index = 0;
  long long count = 1;
  int chess960 = 0;
  require(PyArg_ParseTuple(arguments, "yOLLp:evaluate_file", &path, &tuple, &index, &count, &chess960) != 0);
  if (count < 1 || index < 0 || index > count) {
    throw UsageError(formatted("shard ({}, {}): expected (I, N), with I from 0 to N-1 or from 1 to N", index, count));
  }
  const std::vector<std::string_view> names = texts_of(tuple);
  const Shard shard{static_cast<uint64_t>(index), static_cast<uint64_t>(count)};
  return to_capsule(std::unique_ptr<OpenFile>(new OpenFile{
      ColumnReader(to_path(path), *std::cin.rdbuf(), shard, {names.begin(), names.end()}, chess960 != 0)}));
}

Object evaluate_next(PyObject* arguments) {
  PyObject* evaluator = nullptr;
  PyObject* file = nullptr;
  Py_ssize_t positions = 0;
  require(PyArg_ParseTuple(arguments, "OOn:evaluate_file", &evaluator, &file, &positions) != 0);
  if (positions < 1) throw UsageError(formatted("batch_size: expected 1 or more, not {}", positions));
  OpenEvaluator& open = from_capsule<OpenEvaluator>(evaluator);
  ColumnReader& reader = from_capsule<OpenFile>(file).reader;
  const std::vector<Columns> parts =
      run_released(open, [&](const Workers& workers) { return reader.next(workers, positions); });
  if (parts.empty()) return none();
  return own(Py_BuildValue("OOO", join(parts, open.threads).get(), join_texts(parts, &Columns::kept).get(),
                           join_texts(parts, &Columns::skipped).get()));
}

/// Five letters, padded with zeros, for each value that the bits of a move can have.
Object move_names(PyObject* /*arguments*/) {
  constexpr size_t kWidth = 5;
  constexpr size_t kCodes = size_t{1} << 16;
  std::string names(kWidth * kCodes, '\0');
  for (size_t code = 0; code < kCodes; ++code) {
    const auto move = std::bit_cast<chess::Move>(static_cast<uint16_t>(code));
    if (move.promotion() < chess::PieceType::king) chess::to_uci(move).copy(&names[kWidth * code], kWidth);
  }
  return own(PyBytes_FromStringAndSize(names.data(), std::ssize(names)));
}

void set_error(PyObject* type, const char* message) {
  const Object text(PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "replace"));
  if (text) PyErr_SetObject(type, text.get());
}

/// No C++ exception may reach the interpreter.
template <Object (*Function)(PyObject*)>
PyObject* guarded(PyObject* /*module*/, PyObject* arguments) {
  try {
    return Function(arguments).release();
  } catch (const PythonFailure&) {
  } catch (const UsageError& error) {
    set_error(usage_error_type, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(error_type, error.what());
  }
  return nullptr;
}

Object make_module(PyObject* /*arguments*/) {
  static PyMethodDef functions[] = {
      {"open_evaluator", guarded<open_evaluator>, METH_VARARGS, nullptr},
      {"take_notices", guarded<take_notices>, METH_VARARGS, nullptr},
      {"evaluate", guarded<evaluate>, METH_VARARGS, nullptr},
      {"open_file", guarded<open_file>, METH_VARARGS, nullptr},
      {"evaluate_next", guarded<evaluate_next>, METH_VARARGS, nullptr},
      {"move_names", guarded<move_names>, METH_NOARGS, nullptr},
      {},
  };
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "torre._native", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr};
  const auto new_exception = [](const char* name, const char* description, PyObject* bases) {
    return own(PyErr_NewExceptionWithDoc(name, description, bases, nullptr)).release();
  };
  error_type = new_exception("torre.Error", "Every failure that torre reports.", PyExc_RuntimeError);
  usage_error_type = new_exception("torre.UsageError", "A setting that can never work.",
                                   own(PyTuple_Pack(2, error_type, PyExc_ValueError)).get());
  Object created = own(PyModule_Create(&definition));
  require(PyModule_AddObjectRef(created.get(), "Error", error_type) == 0 &&
          PyModule_AddObjectRef(created.get(), "UsageError", usage_error_type) == 0 &&
          PyModule_AddStringConstant(created.get(), "__version__", TORRE_VERSION) == 0);
  return created;
}

}  // namespace
}  // namespace torre::python

PyMODINIT_FUNC PyInit__native() {  // NOLINT(readability-identifier-naming)
  return torre::python::guarded<torre::python::make_module>(nullptr, nullptr);
}

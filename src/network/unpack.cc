#include "network/unpack.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>

#include "platform/error.h"
#include "platform/formatted.h"
#include "platform/units.h"

namespace torre {
namespace {

constexpr size_t kLargestStep = 64 * kMebibyte;
constexpr unsigned kCompressedBufferBytes = 1U << 17;

using GzipStream = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

GzipStream open_stream(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw Error("this is a folder; name the network file inside it");
#ifdef _WIN32
  GzipStream stream(gzopen_w(path.c_str(), "rb"), gzclose);
#else
  GzipStream stream(gzopen(path.c_str(), "rb"), gzclose);
#endif
  if (!stream) throw Error(formatted("cannot open the file: {}", std::generic_category().message(errno)));
  gzbuffer(stream.get(), kCompressedBufferBytes);
  return stream;
}

/// Returns fewer bytes than were asked for only at the end of an intact stream.
size_t read_some(gzFile stream, char* destination, size_t count) {
  const int got = gzread(stream, destination, static_cast<unsigned>(count));
  int status = Z_OK;
  gzerror(stream, &status);
  switch (status) {
    case Z_OK:
      return static_cast<size_t>(got);
    case Z_ERRNO:
      throw Error(formatted("cannot read the file: {}", std::generic_category().message(errno)));
    case Z_BUF_ERROR:
      throw Error("the gzip stream is cut off; download the file again");
    case Z_MEM_ERROR:
      throw std::bad_alloc();
    default:
      throw Error("the gzip stream is corrupt; download the file again");
  }
}

}  // namespace

UnpackedFile::UnpackedFile(const std::filesystem::path& path, size_t limit) {
  const GzipStream stream = open_stream(path);
  while (size_ < limit) {
    const size_t step = std::min(std::clamp(size_, 4 * kMebibyte, kLargestStep), limit - size_);
    grow_to(size_ + step);
    const size_t got = read_some(stream.get(), bytes_.get() + size_, step);
    size_ += got;
    if (got < step) return;
  }
  if (char beyond = 0; read_some(stream.get(), &beyond, 1) != 0) {
    throw Error(formatted("the file unpacks to more than the limit of {} MiB", limit / kMebibyte));
  }
}

// Unlike a vector, realloc grows a large block by moving its pages: nothing is cleared, copied or held twice.
void UnpackedFile::grow_to(size_t capacity) {
  char* const old = bytes_.release();
  char* const grown = static_cast<char*>(std::realloc(old, capacity));
  bytes_.reset(grown != nullptr ? grown : old);
  if (grown == nullptr) throw std::bad_alloc();
}

}  // namespace torre

// clang-format off
//go:build linux && !duckdb_use_lib
// clang-format on

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "_cgo_export.h"

// As in package sparsefile.
static const char magic[] = "ducksplit sparse";
enum { magic_bytes = sizeof magic - 1, mark_bytes = 2 * magic_bytes };

static atomic_bool started;

void ducksplit_intercept(void) { atomic_store(&started, 1); }

ssize_t __real_pread(int fd, void* buffer, size_t size, off_t offset);

ssize_t __wrap_pread(int fd, void* buffer, size_t size, off_t offset) {
  char mark[mark_bytes];
  if (!atomic_load(&started) || __real_pread(fd, mark, mark_bytes, 0) != mark_bytes ||
      memcmp(mark, magic, magic_bytes) != 0) {
    return __real_pread(fd, buffer, size, offset);
  }
  const ssize_t count = ducksplitReadSparse(mark, buffer, size, offset);
  if (count < 0) {
    errno = EIO;
  }
  return count;
}

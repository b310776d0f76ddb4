// Every call that cuda.h declares, in every version, so that any program loads. These are weak, and
// the calls that are covered replace them. This file does without cuda.h, whose types they lack.
#include <cstdio>

namespace {

int uncovered(const char* call) {
  std::fprintf(stderr, "gpusim: %s: CUDA_ERROR_NOT_SUPPORTED: this call is not covered\n", call);
  return 801;
}

}  // namespace

#define UNCOVERED(call) \
  extern "C" [[gnu::weak]] int call() { return uncovered(#call); }
#include "calls.inc"

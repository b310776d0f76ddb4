// The smallest kernel that shows a toolchain at work: the high word of a 128-bit product.
using u64 = unsigned long long;

struct Args {
  u64 x, y;
};

struct Frame {
  u64* out;
};

#ifdef __CUDACC__
extern "C" __global__ void probe(const Args args, const Frame frame) {
  if (threadIdx.x == 0) *frame.out = static_cast<unsigned __int128>(args.x) * args.y >> 64;
}
#else
extern "C" void probe(const Args* args, const Frame* frame) {
  *frame->out = static_cast<unsigned __int128>(args->x) * args->y >> 64;
}
#endif

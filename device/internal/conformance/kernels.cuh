// The conformance suite's kernels, for either target.
using u64 = unsigned long long;

struct Args {
  u64 x, y, z;
};

struct Frame {
  const unsigned char* in;
  u64* out;
  u64 count;
};

#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(const Args args, const Frame frame)
#define FIRST (blockIdx.x * blockDim.x + threadIdx.x)
#define STRIDE (gridDim.x * blockDim.x)
#define ADD(to, value) atomicAdd(to, value)
#else
#define KERNEL(name)                                                                         \
  static void name##_body(const Args& args, const Frame& frame);                             \
  extern "C" void name(const Args* args, const Frame* frame) { name##_body(*args, *frame); } \
  static void name##_body(const Args& args, const Frame& frame)
#define FIRST 0
#define STRIDE 1
#define ADD(to, value) (*(to) += (value))
#endif

// Writes x * i + y to each out[i].
KERNEL(ramp) {
  for (u64 i = FIRST; i < frame.count; i += STRIDE) frame.out[i] = args.x * i + args.y;
}

// Adds the sum of in[i] * (i + x) to out[0], which depends on each byte and on its place.
KERNEL(weigh) {
  u64 sum = 0;
  for (u64 i = FIRST; i < frame.count; i += STRIDE) sum += frame.in[i] * (i + args.x);
  if (sum != 0) ADD(frame.out, sum);
}

// Takes x, y and z as doubles. Fusing changes out[0], and fast-math out[1] and out[2].
KERNEL(arithmetic) {
  union Word {
    u64 bits;
    double value;
  };
  if (FIRST != 0) return;
  const double x = Word{args.x}.value, y = Word{args.y}.value, z = Word{args.z}.value;
  double* out = reinterpret_cast<double*>(frame.out);
  out[0] = x * y + z;
  out[1] = (x + 1e30) - 1e30;
  out[2] = x * 0x1p-1070;
}

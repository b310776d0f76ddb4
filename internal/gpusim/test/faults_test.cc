// Kernels that fault: the error, and a message that names the kernel and the PTX line.
#include "test/harness.h"

namespace {

constexpr char kDeclarations[] =
    ".shared .align 8 .b8 s[64], after[64]; .extern .shared .align 16 .b8 dynamic[]; "
    ".const .u32 c = 1; .func again() { call again; ret; }";

// The line of `body` that ends in "// here" is the one to be blamed. `out` has 100 bytes.
struct Case {
  const char* name;
  CUresult code;
  const char *message, *body;
  u32 threads = 64;
};

constexpr CUresult kAddress = CUDA_ERROR_ILLEGAL_ADDRESS, kRace = CUDA_ERROR_LAUNCH_FAILED,
                   kSync = CUDA_ERROR_ILLEGAL_INSTRUCTION, kHang = CUDA_ERROR_LAUNCH_TIMEOUT,
                   kMisaligned = CUDA_ERROR_MISALIGNED_ADDRESS,
                   kSpace = CUDA_ERROR_INVALID_ADDRESS_SPACE;

constexpr Case kCases[] = {
    {"last word", CUDA_SUCCESS, "", "st.global.u32 [%out+96], 1;"},
    {"one past the end", kAddress, "offset 100 of an allocation of 100 bytes",
     "ld.global.u8 %r0, [%out+100]; // here"},
    {"across the end", kAddress, "out of bounds", "st.global.u64 [%out+96], 1; // here"},
    {"before the start", kAddress, "offset -4", "atom.add.u32 %r0, [%out+-4], 1; // here"},
    {"one lane past the end", kAddress, "thread [25,0,0]",
     "mad.wide.u32 %d0, %t, 4, %out;\n st.u32 [%d0], 1; // here", 26},
    {"null", kAddress, "in no allocation", "mov.u64 %d0, 0; ld.u32 %r0, [%d0]; // here"},
    {"register never set", kAddress, "0xdbdbdbdbdbdbdbdb", "ld.u8 %r0, [%d0]; // here"},
    {"into the next shared array", kAddress, "offset 64 of 64 bytes of shared",
     "ld.shared.u32 %r0, [after]; ld.shared.u32 %r0, [s+64]; // here"},
    {"last dynamic word", CUDA_SUCCESS, "", "ld.shared.u32 %r0, [dynamic+28];"},
    {"past dynamic shared", kAddress, "of 32 bytes", "ld.shared.u32 %r0, [dynamic+32]; // here"},
    {"past local", kAddress, "local", ".local .b32 l[4]; st.local.u32 [l+16], 1; // here"},
    {"past the parameters", kAddress, "parameter", "ld.param.u32 %r0, [out+8]; // here"},
    {"misaligned word", kMisaligned, "misaligned", "ld.global.u32 %r0, [%out+2]; // here"},
    {"misaligned vector", kMisaligned, "16 bytes", "st.v2.u64 [%out+8], {1, 2}; // here"},
    {"misaligned shared atomic", kMisaligned, "shared", "red.shared.add.u64 [s+4], 1; // here"},
    {"shared pointer as global", kSpace, "shared memory",
     "cvta.shared.u64 %d0, s; ld.global.u32 %r0, [%d0]; // here"},
    {"write to a constant", kSpace, "constant", "cvta.const.u64 %d0, c; st.u32 [%d0], 2; // here"},

    {"writes of one value", CUDA_SUCCESS, "", "st.shared.u32 [s], 1;"},
    {"writes of different values", kRace, "race with the write", "st.shared.u32 [s], %t; // here"},
    {"a byte each", CUDA_SUCCESS, "",
     "mov.u32 %r0, s; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t;"},
    {"a word over others' bytes", kRace, "race",
     "mov.u32 %r0, s; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t;\n"
     "ld.shared.u32 %r1, [s]; // here",
     4},
    {"write after others' reads", kRace, "race with the read",
     "ld.shared.u32 %r0, [s]; setp.eq.u32 %p0, %t, 31;\n @%p0 st.shared.u32 [s], 1; // here", 32},
    {"volatile read beside atomics", CUDA_SUCCESS, "",
     "red.shared.add.u32 [s], 1; ld.volatile.shared.u32 %r0, [s];"},
    {"plain read beside atomics", kRace, "atomic",
     "red.shared.add.u32 [s], 1; ld.shared.u32 %r0, [s]; // here"},
    {"race through a generic address", kRace, "race",
     "cvta.shared.u64 %d0, s; st.u32 [%d0], %t; // here"},
    {"a shuffle orders no memory", kRace, "race",
     "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [s], 1; shfl.sync.idx.b32 %r0, %t, 0, 31, -1;\n"
     "ld.shared.u32 %r0, [s]; // here",
     32},
    {"producer and consumer warps", CUDA_SUCCESS, "",
     "setp.lt.u32 %p0, %t, 32; setp.ge.u32 %p1, %t, 64; @%p1 ret; @%p0 st.shared.u32 [s], 1;"
     "@%p0 bar.arrive 1, 64; @!%p0 bar.sync 1, 64; @!%p0 ld.shared.u32 %r0, [s];",
     96},
    {"a warp outside a named barrier", kRace, "race",
     "setp.lt.u32 %p0, %t, 32; setp.lt.u32 %p1, %t, 64; @%p0 st.shared.u32 [s], 1; "
     "@%p1 bar.sync 1, 64; ld.shared.u32 %r0, [s]; // here",
     96},

    {"barrier that a warp skips", kSync, "32 threads of the block exited",
     "setp.lt.u32 %p0, %t, 32;\n @%p0 bar.sync 0; // here"},
    {"barrier that one lane skips", kSync, "1 threads of the block exited",
     "setp.eq.u32 %p0, %t, 7; @%p0 ret;\n bar.sync 0; // here"},
    {"a barrier for each warp", kSync, "divergent barrier",
     "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0; @!%p0 bar.sync 0; // here"},
    {"a barrier for each half warp", kSync, "divergent barrier",
     "setp.lt.u32 %p0, %t, 16; @%p0 bar.sync 0; @!%p0 bar.sync 0; // here", 32},
    {"unaligned barriers may differ", CUDA_SUCCESS, "",
     "setp.lt.u32 %p0, %t, 16; @%p0 barrier.sync 0; @!%p0 barrier.sync 0;"},
    {"mask naming lanes that exit", kSync, "lanes 0xffff0000",
     "setp.lt.u32 %p0, %t, 16;\n @%p0 shfl.sync.idx.b32 %r0, %t, 0, 31, -1; // here", 32},
    {"mask without the caller", kSync, "leaves out", "bar.warp.sync 0xffff; // here"},
    {"mask beyond a short block", CUDA_SUCCESS, "", "bar.warp.sync -1;", 40},
    {"mask naming lanes at a barrier", kHang, "not all lanes of the warp mask 0xffffffff",
     "setp.lt.u32 %p0, %t, 16;\n @%p0 vote.sync.any.pred %p1, %p0, -1; // here\n bar.sync 0;"},
    {"warps at different barriers", kHang, "deadlock",
     "shr.u32 %r0, %t, 5;\n bar.sync %r0; // here"},
    {"waiting for a flag for ever", kHang, "deadlock",
     "L: ld.volatile.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 1; @%p0 bra L; // here"},
    {"waiting with a barrier in the loop", kHang, "deadlock",
     "L: bar.sync 0; ld.volatile.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 1; @%p0 bra L; // here"},

    {"trap", CUDA_ERROR_LAUNCH_FAILED, "trap", "trap; // here"},
    {"branch past a table", CUDA_ERROR_INVALID_PC, "table of 1",
     "T: .branchtargets L; brx.idx %t, T; L: // here"},
    {"endless recursion", CUDA_ERROR_HARDWARE_STACK_ERROR, "PTX line 4", "call again;"},
};

std::string marked_line(const std::string& ptx) {
  const size_t mark = ptx.find("// here");
  if (mark == ptx.npos) return "";
  int line = 1;
  for (size_t i = 0; i < mark; i++) line += ptx[i] == '\n';
  return "PTX line " + std::to_string(line);
}

void run_case(const void* data) {
  const Case& c = *static_cast<const Case*>(data);
  const std::string ptx = ptx_kernel(c.body, kDeclarations);
  for (int seed = 0; seed < 4; seed++) {
    configure("GPUSIM_SEED", std::to_string(seed));
    restart();
    const CUresult result = run(load(ptx), {1, c.threads, 32}, allocate(100));
    c.code ? refused(result, c.code, {"kernel k", marked_line(ptx), c.message}) : ok(result);
  }
}

const bool kAdded = [] {
  for (const Case& c : kCases) add_test(std::string("faults: ") + c.name, run_case, &c);
  return true;
}();

TEST(access_after_free) {
  const CUdeviceptr freed = allocate(64);
  ok(cuMemFree(freed));
  allocate(64);  // must not take the old address
  refused(run(load(ptx_kernel("ld.u32 %r0, [%out];")), {}, freed), kAddress,
          {"kernel k", "PTX line 10", "after free", "ld.u32 %r0, [%out];"});
}

TEST(kernel_reaches_pinned_but_not_pageable_memory) {
  const CUfunction kernel = load(ptx_kernel("st.u32 [%out], 5;"));
  u32 *pinned, pageable;
  ok(cuMemAllocHost(reinterpret_cast<void**>(&pinned), 4));
  ok(run(kernel, {}, pinned));
  equal(*pinned, 5);
  refused(run(kernel, {}, &pageable), kAddress, {"in no allocation"});
}

TEST(exited_threads_can_be_allowed) {
  configure("GPUSIM_ALLOW_EXITED", "1");
  const CUdeviceptr out = allocate(4);
  ok(run(load(ptx_kernel("setp.ge.u32 %p0, %t, 5; @%p0 ret; bar.sync 0;"
                         "vote.sync.ballot.b32 %r0, !%p0, -1; st.u32 [%out], %r0;")),
         {1, 64}, out));
  equal(download(out)[0], 31);
}

TEST(what_is_not_known_is_refused_at_load) {
  for (const auto& [body, message] : std::vector<std::pair<const char*, const char*>>{
           {"frobnicate.u32 %r0, %t;", "unknown instruction 'frobnicate.u32'"},
           {"add.magic.u32 %r0, %t, 1;", "unknown instruction 'add.magic.u32'"},
           {"popc.f32 %r0, %f0;", "unknown instruction"},
           {"add.u32 %r0, %t;", "expected 3 operands"},
           {"add.u32 %r8, %t, 1;", "unknown register '%r8'"},
           {"mov.u32 %r0, %nothing;", "unknown name"},
           {"selp.u32 %r0, 1, 2, %t;", "wrong type"},
           {"mov.u32 %r0, 12z;", "malformed number"}}) {
    CUmodule module;
    refused(cuModuleLoadData(&module, ptx_kernel(body).c_str()), CUDA_ERROR_INVALID_PTX,
            {"kernel k", "PTX line 10", message, body});
  }
}

TEST(every_truncation_of_a_module_is_handled) {
  const std::string ptx = ptx_kernel("L: ld.v2.u32 {%r0, %r1}, [%out+8]; /* c */ @!%p0 bra L;",
                                     ".global .u32 g[2] = {1, 2};");
  for (size_t size = ptx.find(".entry") + 1; size < ptx.rfind('}'); size++) {
    CUmodule module;
    refused(cuModuleLoadData(&module, ptx.substr(0, size).c_str()), CUDA_ERROR_INVALID_PTX);
  }
  equal(json_number(gpusimSummary(), "device_bytes"), 0);
}

}  // namespace

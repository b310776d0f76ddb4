package main

// mutant is a fault: the one place where a file has the text from gets the text to. The tests are a
// pattern for those of the root package that are expected to catch it.
type mutant struct{ name, file, from, to, tests string }

const (
	gpuGroups = "Scenarios/groups/cuda"
	gpuTopK   = "Scenarios/topk/cuda"
	gpuTraps  = "Scenarios/traps/cuda"
	gpuPages  = "PagesAreDecodedOnTheGPU"
	cpuGroups = "Scenarios/groups/cpu"
	cpuTopK   = "Scenarios/topk/cpu"
	cpuTraps  = "Scenarios/traps/cpu"
)

var mutants = []mutant{
	{"a dropped barrier between warps", "kernels/src/cuda/totals.cuh", "  __syncthreads();\n", "", gpuGroups},
	{"a dropped barrier after clearing shared memory", "kernels/src/cuda/direct.cuh", "= 0;\n  __syncthreads();\n", "= 0;\n", gpuGroups},
	{"a plain add for an atomic", "kernels/src/cuda/table.cuh", "atomicAdd(word, value);", "*word += value;", gpuGroups},
	{"a plain store for a compare-and-swap", "kernels/src/cuda/table.cuh", "held = atomicCAS(slot_tag, 0, tag);", "*slot_tag = tag;", gpuGroups},
	{"a shuffle that leaves out a lane", "kernels/src/cuda/totals.cuh", "(kWholeWarp,", "(kWholeWarp >> 1,", gpuTraps},
	{"an off-by-one tail", "kernels/src/cuda/target.cuh", "row < end);", "row <= end);", gpuTraps},
	{"a load beyond the last row", "kernels/src/cuda/target.cuh", "lesser(row, end - 1)", "row", gpuGroups},
	{"a probe that does not wrap round", "kernels/src/cuda/table.cuh", "for (;; index = (index + 1) & mask)", "for (;; index = index + 1 + 0 * mask)", gpuGroups},
	{"a table that is not cleared", "device/groups.go", "w.queue.Zero(g.table.At, bytes)", "w.queue.Zero(g.table.At, 8)", gpuGroups},
	{"a missing stream wait", "device/cuda/stream.go", "\tm.pending = false\n\treturn s.Check(\"cuEventSynchronize\", s.EventSynchronize(m.event))", "\tm.pending = false\n\treturn nil", gpuTraps},
	{"a histogram that is not waited for", "kernels/src/cuda/ranks.cuh", "  }\n  __syncthreads();\n", "  }\n", gpuTopK},
	{"a tile that is read before it is whole", "kernels/src/pages/expand.cuh", "      __syncthreads();\n      inside = false;", "      inside = false;", gpuPages},
	{"a copy from the wrong place", "kernels/src/pages/expand.cuh", "(at - copy_start) % offsets[i]", "(at - copy_start + 1) % offsets[i]", gpuPages},
	{"a copy of a copy that is not followed", "kernels/src/pages/expand.cuh", "while (source < kInInput)", "if (source < kInInput)", gpuPages},
	{"deltas without their least", "kernels/src/pages/encodings.cuh", "= least + bits_at(", "= 0 * least + bits_at(", gpuPages},
	{"values that do not make way for NULLs", "kernels/src/pages/decode.cuh", "v.ranks ? v.ranks[i] : i;", "i;", gpuPages},
	{"a rank that is off by one", "kernels/src/index.h", "(31 - probe.key[0] % 32)", "(30 - probe.key[0] % 32) % 32", "Scenarios/joins/cpu"},
	{"a key beyond the build side's range that wraps", "kernels/src/index.h", "probe.absent ? directory.no_key : u32(probe.key[0])", "u32(probe.key[0]) % directory.no_key", "Scenarios/joins/cpu"},
	{"a lost carry", "kernels/states.go", "n[0]>>(64-shift), signOf(word), carry)", "n[0]>>(64-shift), signOf(word), carry&0)", "Scenarios/(aggregates|groups)/cpu"},
	{"a missing overflow check", "kernels/arithmetic.go", "v.bounds.Max.Cmp(greatest) > 0", "v.bounds.Max.Cmp(greatest) > 1", cpuTraps},
	{"NaN that is not the greatest", "kernels/src/values.h", "return (a == a) & !(a >= b);", "return a < b;", "Expressions/wild/cpu"},
	{"two groups for the two zeros", "kernels/src/values.h", "0x7ff8000000000000 : x == 0 ? 0 : bits_of(x)", "0x7ff8000000000000 : bits_of(x)", cpuTraps},
	{"a NULL key that collides with the least", "kernels/keys.go", "\t\t\tbase--\n", "", "Scenarios/aggregates/cpu"},
	{"a row group skipped on a tie with the threshold", "device/internal/ranking/ranking.go", "lead > threshold[0]", "lead >= threshold[0]", cpuTopK},
	{"a boundary row that both arms count", "host/scan.go", "file_row_number >= %d AND", "file_row_number + 1 >= %d AND", cpuTraps},
	{"keys that are not packed again when they widen", "device/groups.go", "p.Layout.Repack(words, from)", "words", cpuGroups},
	{"a sort whose lanes do not wait for each other", "kernels/src/cuda/radix.cuh", "+ rank;\n      __syncwarp();\n", "+ rank;\n", "Scenarios/sorted/cuda"},
	{"picks that stay in their own table's arena", "device/collect.go", "other.arenaShift - g.arenaShift", "0", "Scenarios/leaders/cpu"},
	{"distinct NULLs that count", "kernels/distinct.go", `"(key[%d] & %s) != 0"`, `"(key[%d] | %s) != 0"`, "Scenarios/leaders/cuda"},
	{"moments that keep their own pivots", "kernels/src/groups.h", "  align(state, into);\n", "", "Scenarios/moments/cpu"},
	{"a deleted row whose error counts", "kernels/src/deletes.h", "    row.fault = 0;\n", "", "LakeTablesSplit/cpu"},
	{"a changed file that goes unnoticed", "internal/exec/tables.go", "known != nil && known.table.Changed() == nil", "known != nil", "StayResident/cpu"},
}

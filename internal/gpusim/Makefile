# The test GPU. See docs/simulator.md.
#
#   make -C internal/gpusim CUDA=PREFIX OUT=/abs/folder [test | bench]

CUDA ?= /usr/local/cuda
OUT ?= $(abspath ../../build/gpusim)
# The lane loops gain much from wide vectors. Set ARCH= for a library that other machines can run.
ARCH ?= -march=native

INCLUDE := $(patsubst %/cuda.h,%,$(firstword \
  $(wildcard $(CUDA)/targets/*/include/cuda.h $(CUDA)/include/cuda.h)))
ifeq ($(INCLUDE),)
$(error no cuda.h under $(CUDA); set CUDA to a toolkit's prefix)
endif

OBJ := $(OUT)/obj
FLAGS := -std=c++20 -Wall -Wextra -Werror -fPIC -ffp-contract=off -fno-math-errno \
  -fno-trapping-math -fno-semantic-interposition -I. -I$(OBJ) -isystem $(INCLUDE) $(ARCH) $(CXXFLAGS)
LIBRARY := $(patsubst %.cc,$(OBJ)/%.o,$(wildcard isa/*.cc machine/*.cc ptx/*.cc driver/*.cc *.cc))
TESTS := $(patsubst %.cc,$(OBJ)/%.o,$(wildcard test/*_test.cc) test/harness.cc test/main.cc)

OPTIMISE := -O1
$(OBJ)/isa/%.o $(OBJ)/machine/%.o: OPTIMISE := -O2 -fvect-cost-model=dynamic
$(OBJ)/test/%.o: OPTIMISE := -O0 -DCUDA_INCLUDE='"$(INCLUDE)"'

.PHONY: all test bench FORCE
.DELETE_ON_ERROR:
all: $(OUT)/libcuda.so.1

# The rename lets running programs keep the library that they have open.
$(OUT)/libcuda.so.1: $(LIBRARY) driver/exports.map
	@$(CXX) $(CXXFLAGS) -shared -o $@.new $(LIBRARY) -ldl -pthread \
	  -Wl,-soname,libcuda.so.1,--version-script=driver/exports.map,-Bsymbolic,-z,defs,-z,nodelete
	mv -f $@.new $@
	ln -sf libcuda.so.1 $(OUT)/libcuda.so

$(OBJ)/%.o: %.cc $(OBJ)/flags
	@mkdir -p $(@D)
	@echo CXX $<
	@$(CXX) $(FLAGS) $(OPTIMISE) -MMD -MP -c $< -o $@

# Changes only with the toolkit or the options, and then rebuilds everything.
$(OBJ)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(CXX) $(FLAGS)' | cmp -s - $@ || echo '$(CXX) $(FLAGS)' > $@

# The names of the errors, and of every version of every call, come from cuda.h.
$(OBJ)/driver/errors.o: $(OBJ)/errors.inc
$(OBJ)/errors.inc: $(OBJ)/flags
	@sed -n 's/^ *\(CUDA_SUCCESS\|CUDA_ERROR_[A-Z0-9_]*\) *=.*/{\1, "\1"},/p' $(INCLUDE)/cuda.h > $@
$(OBJ)/driver/symbols.o: $(OBJ)/calls.inc
$(OBJ)/calls.inc: $(OBJ)/flags Makefile
	@for old in -U -D; do $(CXX) -E -P $${old}__CUDA_API_VERSION_INTERNAL -x c++ $(INCLUDE)/cuda.h; done | \
	  sed -n 's/.*\b\(cu[A-Z][A-Za-z0-9_]*\) *(.*/UNCOVERED(\1)/p' | sort -u > $@

NVRTC := $(dir $(firstword $(wildcard $(CUDA)/lib/libnvrtc.so $(CUDA)/lib64/libnvrtc.so)))
LINK = @$(CXX) $(CXXFLAGS) -o $@ $(filter %.o,$^) $(OUT)/libcuda.so.1 -L$(NVRTC) -lnvrtc -ldl -pthread
RUN = LD_LIBRARY_PATH=$(OUT):$(NVRTC)

$(OUT)/gpusim_test: $(TESTS) | $(OUT)/libcuda.so.1
	$(LINK)
$(OUT)/gpusim_bench: $(addprefix $(OBJ)/test/,bench.o harness.o main.o) | $(OUT)/libcuda.so.1
	$(LINK)
test bench: %: $(OUT)/gpusim_% $(OUT)/libcuda.so.1
	@$(RUN) $< $(ONLY)

-include $(wildcard $(OBJ)/*.d $(OBJ)/*/*.d)

# make test      every test; CUDA's run on the simulator
# make test-short  the quick tests, on the cpu device; about a minute once built
# make test-fleet  several machines and shared lakes, on real servers that it installs
# make test-python  the server, from Python's ADBC driver, which it installs
# make lint      golangci-lint, go vet and clang-format
# make mutants   plants faults one at a time, to show that the tests catch them
# make fuzz      generated queries against DuckDB, and damaged Parquet; about two hours on two cores
# make dist      the release archive, in build/dist
# make gpu-kit   an archive that checks and measures a real GPU
# make gpusim    build/gpusim/libcuda.so.1

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
BUILD := $(CURDIR)/build
JOBS := $(shell getconf _NPROCESSORS_ONLN)

# The toolkits that scripts/cuda-toolkits has found, the main one first. It runs once, when needed.
TOOLKITS = $(if $(word 2,$(BUILD)),$(error the CUDA toolkits cannot be in a path with a space: give make BUILD=/another/folder))$(eval TOOLKITS := $$(shell scripts/cuda-toolkits "$(BUILD)"))$(TOOLKITS)
CUDA = $(firstword $(subst :, ,$(TOOLKITS)))
CUDA_12 = $(filter %/cuda-12.9,$(subst :, ,$(TOOLKITS)))
TEST_ENV = DUCKSPLIT_CACHE="$(BUILD)/kernels" DUCKSPLIT_TEST_CUDA="$(TOOLKITS)" \
  $(if $(CUDA),LD_LIBRARY_PATH="$(BUILD)/gpusim:$(CUDA)/lib:$(CUDA)/lib64")
GORGONIA_ENV = CGO_CFLAGS="-O2 -I$(CUDA_12)/targets/x86_64-linux/include" CGO_LDFLAGS="-L$(CUDA_12)/lib/stubs"
SIMULATOR = $(MAKE) --no-print-directory -C internal/gpusim -j$(JOBS) CUDA="$(CUDA)" OUT="$(BUILD)/gpusim"
# Most test programs link all of DuckDB, which gold does sooner. Vetting is left to make lint.
QUICK_BUILD = -vet=off $(if $(shell command -v ld.gold),-ldflags=-extldflags=-fuse-ld=gold)

NO_CUDA = no CUDA toolkit was found, nor micromamba, mamba or conda to install one

.PHONY: build folder servers test test-short test-shared test-fleet bench-fleet test-race test-crash test-gorgonia test-kit test-python test-manual test-install test-benchmarks gpusim dist mutants fuzz gpu-kit lint clean

build: folder
	go build -o "$(BUILD)/bin/" ./cmd/...

# A module of its own keeps ./... out of the folder.
folder:
	@[[ -f "$(BUILD)/go.mod" ]] || { mkdir -p "$(BUILD)" && echo 'module build' >"$(BUILD)/go.mod"; }

gpusim: folder
	@$(if $(CUDA),$(SIMULATOR),echo "$(NO_CUDA)" >&2; false)

test: folder
	@$(if $(CUDA),$(SIMULATOR) all test)
	@$(TEST_ENV) go test $(QUICK_BUILD) -timeout 30m ./...
	@$(if $(CUDA),,echo "SKIPPED: every test of the cuda device and of the simulator: $(NO_CUDA)" >&2; [[ -z $${CI:-} ]])
	@[[ -n $${DUCKSPLIT_CORPUS:-} ]] || echo "SKIPPED: the tests on files by other tools: DUCKSPLIT_CORPUS is not set" >&2
	@echo "SKIPPED: the tests that need Temporal, PostgreSQL or S3: make test-fleet runs them" >&2
	@echo "SKIPPED: the tests of the server from Python: make test-python runs them" >&2

# The packages that test themselves quickly, and the main paths of the engine, the tables and the command line.
SLOW_PACKAGES = ducksplit$$|/(cmd|examples|drivers|fleet|server|trickle|cuda|gputest|nvrtc|driver|cluster|bench|fuzz|tpch|manual)(/|$$)|/(source|textfile)$$
test-short: folder
	@DUCKSPLIT_CACHE="$(BUILD)/kernels" go test $(QUICK_BUILD) $$(go list ./... | grep -Ev '$(SLOW_PACKAGES)')
	@DUCKSPLIT_CACHE="$(BUILD)/kernels" go test $(QUICK_BUILD) . ./trickle ./internal/textfile ./cmd/dsrun \
	  -run '^Test(Scenarios|Statements|DocumentedSQL|Inputs|ALakeOfVersion1OpensWhole|LateKeysAndNumbersInJSON|CellsAreParsedAsTheTablesTypes|Scripts)$$/^(traps|refusals|writes|input)$$'

test-race: gpusim
	@$(TEST_ENV) go test -race -run 'Concurrent|Cancellation|Residen|Session|Scenarios/groups' .
	@$(TEST_ENV) go test -race ./server/... ./split ./internal/each ./device ./device/resident ./device/cpu ./device/cuda ./device/internal/cache
	@$(TEST_ENV) go test -race -run 'Concurrent|Goroutines|DuringMaintenance|Interleaves' ./trickle

# The full form of the tests that fail, kill and race a lake's writers.
test-crash:
	@go test -count 1 -timeout 1h -run 'Crash|Beside|Concurrent' ./trickle -crash.full

# PostgreSQL does not run as root, and its user may not be able to read root's checkout.
SERVERS ?= $(if $(filter 0,$(shell id -u)),/opt/ducksplit-test-servers,$(BUILD)/servers)
SERVER_ENV = DUCKSPLIT_CACHE="$(BUILD)/kernels" DUCKSPLIT_TEST_SERVERS="$(SERVERS)" AWS_EC2_METADATA_DISABLED=true

servers: folder
	@scripts/conda-env "$(SERVERS)" postgresql=18.6 seaweedfs=4.18 temporalio-cli=1.7.0 || \
	  { echo "the test servers need micromamba, mamba or conda to install them" >&2; false; }

# Lakes and inputs on PostgreSQL and S3. The two halves run side by side.
test-shared: servers
	@$(SERVER_ENV) go test -count 1 -timeout 30m ./trickle -servers & trickle=$$!; \
	  status=0; $(SERVER_ENV) go test -count 1 ./drivers/... && $(SERVER_ENV) go test -count 1 -run OnServers ./cmd/dsrun || status=$$?; \
	  wait $$trickle && exit $$status

# Workers on Temporal, one of them on the simulator, beside test-shared.
test-fleet: servers
	@$(if $(CUDA),$(SIMULATOR))
	@$(TEST_ENV) $(SERVER_ENV) go test -count 1 -timeout 30m ./cmd/dsfleet ./fleet & fleet=$$!; \
	  status=0; $(MAKE) --no-print-directory test-shared || status=$$?; \
	  wait $$fleet && exit $$status

bench-fleet: servers
	@$(SERVER_ENV) go test ./fleet -run '^$$' -bench Overhead -benchtime 10x

test-gorgonia: gpusim
	@$(if $(CUDA_12),,echo "gorgonia.org/cu needs CUDA 12.9, which is installed with micromamba, mamba or conda" >&2; false)
	@$(TEST_ENV) $(GORGONIA_ENV) go test -tags gorgonia ./device/cuda
	@$(TEST_ENV) $(GORGONIA_ENV) go test -tags gorgonia -run 'Scenarios/(traps|groups|topk)/cuda' .

test-kit: gpu-kit gpusim
	@$(TEST_ENV) scripts/gpu-kit-test

test-python: folder
	@scripts/python-env "$(BUILD)/python"
	@DUCKSPLIT_CACHE="$(BUILD)/kernels" DUCKSPLIT_TEST_PYTHON="$(BUILD)/python/bin/python" go test $(QUICK_BUILD) -count 1 -run Python ./cmd/dsrun

# The manual's commands that need servers or a GPU.
test-manual: servers gpusim
	@$(TEST_ENV) $(SERVER_ENV) go test -count 1 ./internal/manual

# This installs the last commit, and not the working tree.
test-install:
	@DUCKSPLIT_CACHE="$(BUILD)/kernels" scripts/install-test

# Each benchmark runs once, so that none rots.
test-benchmarks: gpusim
	@$(TEST_ENV) go test -run '^$$' -bench . -benchtime 1x $$(git grep -l '^func Benchmark' -- '*_test.go' | xargs dirname | sort -u | sed 's|^|./|')

mutants: gpusim
	@$(TEST_ENV) go run ./internal/mutants

FUZZ_SEED ?= 1
FUZZ_TIME ?= 1m
fuzz: gpusim
	@$(TEST_ENV) go run ./internal/fuzz -device cpu -split 20000 -queries 150 -seed $(FUZZ_SEED)
	@$(TEST_ENV) go run ./internal/fuzz -device cpu -split 80000 -parts 1 -seed $(FUZZ_SEED)000
	@$(TEST_ENV) go run ./internal/fuzz -device cuda -split 5000 -queries 100 -seed $(FUZZ_SEED)
	@$(TEST_ENV) go run ./internal/fuzz -joins -device cpu -split 5000 -queries 70 -parts 3 -seed $(FUZZ_SEED)
	@$(TEST_ENV) go run ./internal/fuzz -joins -device cpu -split 95000 -queries 1500 -parts 1 -seed $(FUZZ_SEED)000
	@$(TEST_ENV) go run ./internal/fuzz -joins -device cuda -split 3000 -queries 100 -parts 2 -seed $(FUZZ_SEED)
	@$(TEST_ENV) go run ./internal/fuzz -analyst -device cpu -split 3000 -queries 20 -seed $(FUZZ_SEED)
	@$(TEST_ENV) go run ./internal/fuzz -analyst -device cuda -split 300 -queries 20 -seed $(FUZZ_SEED)
	@$(TEST_ENV) GPUSIM_DEVICES=3 go run ./internal/fuzz -device cuda -split 1000 -queries 100 -seed $(FUZZ_SEED)
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
	  $(TEST_ENV) go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME); \
	done

dist: folder
	@scripts/dist "$(BUILD)/dist"

gpu-kit: folder
	scripts/gpu-kit

lint: folder
	@scripts/conda-env "$(BUILD)/lint" golangci-lint=2.12.2 clang-format=21.1.8 || \
	  echo "using the golangci-lint and clang-format on PATH" >&2
	go vet ./...
	PATH="$(BUILD)/lint/bin:$$PATH" golangci-lint run ./...
	$(if $(CUDA_12),PATH="$(BUILD)/lint/bin:$$PATH" $(GORGONIA_ENV) golangci-lint run --build-tags gorgonia ./device/...)
	git ls-files -z '*.h' '*.c' '*.cc' '*.cu' '*.cuh' | PATH="$(BUILD)/lint/bin:$$PATH" xargs -0 clang-format --dry-run --Werror

clean:
	rm -rf "$(BUILD)"

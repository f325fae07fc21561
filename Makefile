# .ci/run installs the tools of `dist`, `lint` and `interop` here. All else needs only Go.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rollcall/tools
export TOOLS
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
DIST ?= dist
PLUGINS ?= $(HOME)/.terraform.d/plugins
SEEDS ?= 200
FIRST ?= 1
FUZZTIME ?= 1m
SIMULATIONS ?= ./internal/tests/simulation ./internal/tests/drainsim ./internal/tests/rolloutsim
# With -short, and under the race detector, these run only a sample of their cases.
SWEEPS = ./internal/tests/scenario $(SIMULATIONS) ./internal/rollout/... ./internal/provider ./cmd/rollcall

.PHONY: help build dist install-provider demo test race sweeps simulate mutants fuzz vet lint interop acceptance acceptance-clean bench ci

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build rollcall, rollcalld and the provider into bin/
	CGO_ENABLED=0 go build -ldflags '-X rollcall/internal/buildinfo.version=$(VERSION)' -o bin/ ./cmd/...

dist: ## Build a release into dist/ (TARGETS=linux/amd64 for one system, SIGNING_KEY=ID to sign it)
	bash packaging/scripts/dist.sh '$(VERSION)' '$(DIST)' $(TARGETS)

install-provider: ## Install the Terraform provider for this user
	bash packaging/scripts/provider.sh '$(VERSION)' '$(PLUGINS)' "$$(go env GOOS)/$$(go env GOARCH)"

demo: build ## Watch a scale-out get one deployment, with no AWS account
	bin/rollcall demo

# Some tests wait on real processes, so more run at once than there are cores.
test: ## Run the tests, with a sample of the long sweeps
	GOGC=400 go test -short -p 4 -parallel 6 ./...

# In Go 1.26 all timers of a synctest bubble share one race context, and the detector
# crashes if two threads fire them at once. It needs no second thread to find a race.
race: ## Run the same under the race detector, which needs a C compiler
	GOGC=400 go test -race -cpu 1 -timeout 30m ./...

sweeps: ## Run the long sweeps whole: every incident, a crash at every write, and the seeds
	GOGC=400 go test -timeout 30m $(SWEEPS)

simulate: ## Run the simulations of the roll call, of drains and of rollouts (SEEDS=200 FIRST=1)
	GOGC=400 go test -count=1 -timeout 0 $(SIMULATIONS) -run TestSeeds -seeds $(SEEDS) -first $(FIRST)

mutants: ## Plant bugs, and require the simulations to catch each
	GOGC=400 go test -count=1 -timeout 75m -v $(SIMULATIONS) -run TestMutants -mutants

# Go fuzzes one target at a time.
fuzz: ## Run each fuzz target (FUZZTIME=1m)
	@set -e; for file in $$(find agent internal -name fuzz_test.go); do \
		for target in $$(grep -o '^func Fuzz[A-Za-z]*' $$file | cut -d ' ' -f 2); do \
			echo "$$target"; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file); \
		done; \
	done

vet: ## Run go vet, on the interop tests too
	go vet ./...
	go vet -tags interop ./...

# Through env, because make itself searches the PATH that it was started with.
lint: ## Run golangci-lint
	env golangci-lint run --allow-parallel-runners ./...

interop: ## Check against moto, the AWS CLI, OpenTofu, systemd and promtool (as root; TERRAFORM=terraform for HashiCorp's)
	go test -tags interop -count=1 -p 3 -parallel 5 -timeout 60m -run '^TestInterop' ./...

# These take their variables from the environment, where make puts those of its command line. ACCOUNT counts only
# from there, since many shells have one set. Unlike `go run`, `go tool` passes signals on.
export ACCOUNT :=
acceptance: ## Run the examples on an AWS account, which costs money (ACCOUNT=123456789012 TIERS=lambda,fargate,ec2)
	@go tool rollcall/internal/tests/acceptance/run

acceptance-clean: ## Remove what a killed acceptance run has left (ACCOUNT=123456789012)
	@go tool rollcall/internal/tests/acceptance/run clean

bench: ## Run the benchmarks
	go test -p 1 -v -timeout 0 -run '^TestMeasure' -bench . -benchmem ./...

ci: ## Install the tools, then run all that CI runs
	TOOLS='$(TOOLS)' bash .ci/run

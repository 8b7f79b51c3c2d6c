# Tools that are not the system's live outside the checkout, so that clones share them.
TOOLS  ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/paddock-dev
PREFIX ?= /usr/local

LINT_VERSION := v2.15.0
LINT         := $(TOOLS)/bin/golangci-lint-$(LINT_VERSION)
TAGS         := integration,seccomp

ACTIONLINT_VERSION := v1.7.12
ACTIONLINT         := $(TOOLS)/bin/actionlint-$(ACTIONLINT_VERSION)
STAMP               = -ldflags '$(shell packaging/version ldflags)'

# integration/oci names this folder too.
CONTAINERD_VERSION := v2.4.3
CONTAINERD         := $(TOOLS)/containerd-$(CONTAINERD_VERSION)
KUBERNETES_VERSION := 1.34.3
KUBERNETES         ?= $(TOOLS)/kubernetes-$(KUBERNETES_VERSION)

export PADDOCK_TEST_TOOLS    := $(TOOLS)
export PADDOCK_TEST_BINARIES := $(CURDIR)/bin

# The integration tests switch users and make namespaces. Only the test binaries run as root.
ifneq ($(shell id -u),0)
AS_ROOT = -exec 'sudo --preserve-env=PADDOCK_TEST_TOOLS,PADDOCK_TEST_BINARIES,CI env "PATH=$(PATH):/usr/sbin:/sbin" "GOMODCACHE=$(shell go env GOMODCACHE)"'
endif

.PHONY: build build-oci install dist test-dist bench demo test lint unit integration matrix kube vagrantfile tools agents other-agents managers drift clean
.NOTPARALLEL:

build:
	CGO_ENABLED=0 go build $(STAMP) -o bin/ ./cmd/paddock

build-oci:
	.ci/install-packages oci
	go build $(STAMP) -tags seccomp -o bin/ ./cmd/paddock-oci

# Not built here, so that `make && sudo make install` needs no Go on root's PATH.
install:
	@test -x bin/paddock || { echo 'Run `make` first.' >&2; exit 1; }
	install -D -t $(DESTDIR)$(PREFIX)/bin $(wildcard bin/paddock bin/paddock-oci)
	install -D -t $(DESTDIR)$(PREFIX)/share/paddock/ci packaging/ci/run-agent

dist:
	.ci/install-packages oci
	.ci/install-packages dist
	packaging/build dist -trimpath

# Without -trimpath, so that it shares the build cache with the other tests.
# The test of `go install` takes every module from the cache.
test-dist:
	.ci/install-packages oci
	.ci/install-packages dist
	go mod download
	packaging/build dist/test

demo: agents build
	go run -tags integration ./integration/demo

test: tools lint unit integration matrix vagrantfile

lint: $(LINT)
	.ci/install-packages oci
	go vet ./...
	CGO_ENABLED=0 GOARCH=arm64 go vet ./cmd/paddock/... ./runtime/...
	go vet -tags $(TAGS) ./...
	$(LINT) run

unit:
	.ci/install-packages oci
	go test -race -tags seccomp ./...

integration: tools build build-oci agents other-agents managers test-dist $(ACTIONLINT) $(CONTAINERD)/containerd
	go test -tags integration -count=1 -run Example ./runtime/sandbox
	go test -tags $(TAGS) -count=1 -timeout 30m $(AS_ROOT) ./integration/...

bench: build build-oci
	.ci/install-packages bench
	.ci/install-npm integration/bench/package.json $(TOOLS)/bench
	go test -c -tags $(TAGS) -o $(TOOLS)/bench/ ./integration/roles ./integration/oci
	go test -tags integration -run '^$$' -bench . -benchtime 1x -timeout 60m $(AS_ROOT) ./integration/bench \
		-cases '$(CASES)' -docs '$(CURDIR)/docs'

# MATRIX passes flags, such as MATRIX='-guests 6.1 -v'.
matrix:
	.ci/install-packages matrix
	go run ./integration/matrix -cache $(TOOLS)/kernels $(MATRIX)

# KUBE passes flags, such as KUBE='-cores 2'.
kube: build build-oci $(CONTAINERD)/containerd $(KUBERNETES)/bin/kubelet
	.ci/install-packages matrix
	go run ./integration/kube -cache $(TOOLS)/kernels -containerd $(CONTAINERD) -kubernetes $(KUBERNETES)/bin $(KUBE)

vagrantfile:
	.ci/install-packages vagrant
	VAGRANT_CHECKPOINT_DISABLE=1 VAGRANT_HOME=$(TOOLS)/vagrant vagrant validate --ignore-provider

tools:
	.ci/install-packages test

agents:
	.ci/install-packages demo
	.ci/install-npm integration/agents/package.json $(TOOLS)/agents

# Gradle runs on the system's Java.
managers:
	.ci/install-npm integration/everyday/package.json $(TOOLS)/managers
	.ci/install-conda $(TOOLS)/conda --no-deps gradle=9.3.1 uv=0.12.21

other-agents:
	.ci/install-npm integration/agents/others/package.json $(TOOLS)/other-agents

# The agents' tests on their newest releases, which get a tools folder of their own.
drift: export PADDOCK_TEST_TOOLS := $(TOOLS)/drift
drift: tools build
	.ci/install-packages demo
	.ci/install-newest integration/agents/package.json $(TOOLS)/drift/agents
	.ci/install-newest integration/agents/others/package.json $(TOOLS)/drift/other-agents
	go test -tags $(TAGS) -count=1 -timeout 30m $(AS_ROOT) ./integration/agents ./integration/roles

$(LINT):
	GOBIN=$(TOOLS)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	ln -f $(TOOLS)/bin/golangci-lint $@

$(ACTIONLINT):
	GOBIN=$(TOOLS)/bin go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
	ln -f $(TOOLS)/bin/actionlint $@

# Without optimisation or the plugins that no test uses, to shorten the build. The standard library stays as cached.
$(CONTAINERD)/containerd:
	CGO_ENABLED=0 GOBIN=$(CONTAINERD) go install -tags no_btrfs,no_devmapper,no_zfs,no_tracing,nri_no_wasm \
		-gcflags='all=-N -l -dwarf=false' -gcflags=std= -ldflags='-s -w' \
		$(patsubst %,github.com/containerd/containerd/v2/cmd/%@$(CONTAINERD_VERSION),containerd containerd-shim-runc-v2 ctr)

$(KUBERNETES)/bin/kubelet:
	.ci/install-conda $(KUBERNETES) kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd=3.4.16

clean:
	rm -rf bin dist

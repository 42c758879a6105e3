LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build demo test lint bench soak

build:
	go build -o bin/logwake ./cmd/logwake

demo: build
	scripts/install-servers postgresql-18
	bin/logwake demo

test: lint
	scripts/install-servers postgresql-14 postgresql-18 mysql mariadb mongodb
	go test -timeout 14m -parallel 4 ./...

lint: $(LINT)
	go vet ./...
	$(LINT) run

$(LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

bench: build
	scripts/install-servers postgresql-18 mysql mongodb mongo-tools sqlite
	PATH="$(abspath .tools/sqlite/bin):$$PATH" go run ./bench $(BENCH)

FAULTS ?= 1000
SEED ?= 1

soak:
	scripts/install-servers $(addprefix postgresql-,14 15 16 17 18) mysql mariadb mongodb
	LOGWAKE_ALL_VERSIONS=1 go test -count=1 -timeout 0 -parallel 4 ./cmd/logwake -run 'TestScripts|TestDelivery'
	go test -count=1 -timeout 0 -parallel 4 -v ./cmd/logwake -run TestFaults -faults $(FAULTS) -seed $(SEED)
	scripts/fuzz 30s

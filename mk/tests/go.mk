# The Go workload, stripped, for this build's processor. The guests have no compiler.

GO_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,amd64)

$(BUILD)/workloads/depot: $(addprefix tests/workloads/runtimes/depot/,depot.go sockets.go)
	$(call say,GO,$@)
	GOARCH=$(GO_ARCH) GOCACHE=$(abspath build/named/go-cache) go build -ldflags='-s -w' -o $@ $^

guest-workloads: $(BUILD)/workloads/depot

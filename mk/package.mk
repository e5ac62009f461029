# The Debian package, the container image and the Kubernetes manifest.

IMAGE ?= localhost/ebprofd:$(VERSION)
HELM ?= $(PYTHON) tests/vm/tools.py

.PHONY: deb image manifest

deb: ## build the Debian package into build/
	packaging/deb.sh build

image: ## build the container image into build/ebprofd-image.tar (IMAGE names it)
	mkdir -p build
	packaging/image.sh $(IMAGE) build/ebprofd-image.tar

manifest: ## write packaging/ebprofd.yaml anew from the Helm chart
	mkdir -p build
	$(HELM) template ebprofd packaging/chart --namespace kube-system >build/ebprofd.yaml
	sed '1i # Made from packaging/chart by `make manifest`; change the chart, not this file.' build/ebprofd.yaml \
		>packaging/ebprofd.yaml

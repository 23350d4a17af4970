PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip install --disable-pip-version-check --no-compile
TORCH := $(shell grep '^torch==' constraints.txt)
TORCH_CPU_INDEX := https://download.pytorch.org/whl/cpu
# The tests start hundreds of processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE
ASSETS := static/bundle.js static/icon.svg $(wildcard static/js/*.js static/js/*/* static/css/*)
BENCHMARKS := locate batches api web references inputs city

.PHONY: install test test-all demo demo-celery bench $(BENCHMARKS:%=bench-%) lint format pins

install: .venv/.installed static/dist/workspace.js

# PyPI's torch for Linux brings gigabytes of CUDA, so the CPU build is tried first.
.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --quiet --no-deps '$(TORCH)+cpu' 2>/dev/null \
	  || PIP_RETRIES=1 PIP_TIMEOUT=20 $(PIP) --quiet --no-deps --index-url $(TORCH_CPU_INDEX) \
	    '$(TORCH)+cpu' 2>/dev/null \
	  || echo "No CPU build of torch is on offer; taking the plain release."
	$(PIP) --constraint constraints.txt --editable '.[cpu,dev]'
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

static/dist/workspace.js: node_modules/.package-lock.json $(ASSETS)
	npm run --silent build

# Both cores are busy anyway, and on a virtual machine each page that malloc gives back is dear.
test test-all: export OMP_NUM_THREADS = 1
test test-all: export GLIBC_TUNABLES = glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=268435456
test: CHOSEN = -m 'not thorough'
test test-all: install
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder $(CHOSEN)

demo: install
	$(BIN)/crossfix demo $(if $(PORT),--port $(PORT))

demo-celery: install
	$(BIN)/python -m deploy.demo $(if $(PORT),--port $(PORT))

# One at a time, since they would slow each other.
bench:
	for each in $(BENCHMARKS); do $(MAKE) bench-$$each || exit; done

bench-locate bench-batches bench-api: bench-%: install
	$(BIN)/python -m benchmarks.$* $(SITE)

bench-references bench-inputs bench-web: bench-%: install
	$(BIN)/python -m benchmarks.$*

bench-city: install
	$(BIN)/python -m benchmarks.city build/city

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	npm run --silent format

# Needs uv. Pins that still fit pyproject.toml stay as they are.
pins:
	uv pip compile pyproject.toml --extra cpu --extra dev --universal --python-version $(shell cat .python-version) \
	  --no-annotate --custom-compile-command 'make pins' --quiet --output-file constraints.txt

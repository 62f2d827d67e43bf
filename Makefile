PYTHON ?= python3
CORES ?= all
WORKERS ?= 2
BIN := .venv/bin
# snakefmt looks for shfmt on the PATH.
lint: export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: report install gromacs-cases test lint

report: .venv/installed
	$(BIN)/snakemake --cores $(CORES) results/gromacs/report.html

install: .venv/installed

gromacs-cases: .venv/installed
	$(BIN)/snakemake --cores $(CORES) results/gromacs-cases.html

test: .venv/installed
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

IMAGE ?= phasepoint
ARGS ?= run gromacs
# For a GPU: DOCKER_FLAGS=--gpus=all or APPTAINER_FLAGS=--nv
DOCKER_FLAGS ?=
APPTAINER_FLAGS ?=

.PHONY: docker-image docker-run apptainer-image apptainer-run

docker-image:
	docker build --platform linux/amd64 --tag $(IMAGE) .

# The tools' receipts hold absolute paths, so the folder keeps its name. Snakemake asks for USER.
docker-run:
	docker run --rm --init --user "$$(id -u):$$(id -g)" --env USER="$$(id -un)" \
		--volume "$(CURDIR):$(CURDIR)" --workdir "$(CURDIR)" --env HOME="$(CURDIR)/.phasepoint" \
		$(DOCKER_FLAGS) $(IMAGE) $(ARGS)

apptainer-image: docker-image
	apptainer build --force phasepoint.sif docker-daemon:$(IMAGE):latest

apptainer-run:
	apptainer run $(APPTAINER_FLAGS) phasepoint.sif $(ARGS)

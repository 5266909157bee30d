# The newest Python that all the libraries have builds for, where it is installed.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml $(wildcard kernels/*)
OLD_AV := $(VENV)/av-17.0.0
AV_TESTS := $(patsubst %,tests/sources/test_%.py,recorded pictures camera tls) \
	tests/outputs/test_video.py tests/outputs/test_kinds.py

.PHONY: run test pytest lint venv

# make run VIDEO=clip.mp4 [ARGS="--video out.mp4"]
run: export CLIP = $(value VIDEO)
run: $(VENV)/.run
	@$(BIN)/hoiedge run "$${CLIP:?name a video: make run VIDEO=clip.mp4}" $(ARGS)

# mypy takes minutes on one core, so it gets the time that the tests leave.
test: $(VENV)/.test $(OLD_AV)
	$(MAKE) --jobs 2 lint pytest

pytest: $(VENV)/.test $(OLD_AV)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)
	PATH="$(abspath $(BIN)):$$PATH" PYTHONPATH="$(abspath $(OLD_AV))" $(BIN)/pytest -n 2 $(AV_TESTS)

# The oldest PyAV that pyproject.toml allows; the environment itself has the newest.
$(OLD_AV): | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ $(subst -,==,$(@F))

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	nice -n 19 $(BIN)/mypy

venv: $(BIN)/python

$(BIN)/python:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.run: $(BUILD_INPUTS) | $(BIN)/python
	@echo "installing hoiedge in $(VENV)" >&2
	@$(BIN)/pip install --quiet --editable '.[cpu]' >&2
	@touch $@

$(VENV)/.test: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile torch==2.16.0 torchvision==0.29.2
	$(BIN)/pip install --quiet --no-compile --editable '.[cpu,export,ultralytics,test]'
	@touch $@ $(VENV)/.run

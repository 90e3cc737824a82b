.PHONY: scale-costs

scale-costs: $(READY)
	$(BIN)/pytest --quiet --capture=no tests/costs/scale.py

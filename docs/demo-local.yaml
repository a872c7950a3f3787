# What `make demo-local` runs.
models:
  local/HuggingFaceTB/SmolLM2-1.7B-Instruct:
    parameters: {max_tokens: 200}  # a small model sometimes never stops
headers: [located, resolved]
trials: 10

# The settings of `make demo-local` and `make bench-local`. A small model sometimes never stops writing.
models:
  local/HuggingFaceTB/SmolLM2-1.7B-Instruct: {parameters: {max_tokens: 128}}
  local/HuggingFaceTB/SmolLM2-360M-Instruct: {parameters: {max_tokens: 128}}
concurrency: 2

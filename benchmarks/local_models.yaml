# The models of the table in docs/local-models.md.
models:
  local/HuggingFaceTB/SmolLM2-1.7B-Instruct: {concurrency: 4, parameters: {max_tokens: 200}}
  local/HuggingFaceTB/SmolLM2-360M-Instruct: {concurrency: 4, parameters: {max_tokens: 200}}

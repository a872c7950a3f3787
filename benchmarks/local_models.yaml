# The models of the table in docs/local-models.md.
models:
  local/HuggingFaceTB/SmolLM2-1.7B-Instruct: {parameters: {max_tokens: 128}}
  local/HuggingFaceTB/SmolLM2-360M-Instruct: {parameters: {max_tokens: 128}}

"""The jobs as plain steps, and the thin Prefect flows over them."""

"""The least that any Prefect flow costs: Prefect's own temporary server, and no work."""

from prefect import flow


@flow
def empty() -> None:
    """Does nothing."""


empty()

"""A Dask cluster of processes that listens on loopback alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, LocalCluster


@contextmanager
def cluster(workers: int) -> Iterator[Any]:
    # Dask's default dashboard listens on every interface, and a cluster of threads asks the
    # network for this machine's address.
    settings = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as local,
        Client(local) as client,
    ):
        client.run(_warm_up)
        yield client


def _warm_up() -> None:
    """scikit-learn takes a second to import."""
    import aitken.dask  # noqa: F401

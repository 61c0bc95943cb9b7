"""A Dask cluster that only this machine can reach."""

from distributed import LocalCluster


def loopback_cluster(n_workers):
    """Worker processes of one thread each. A killed one is started again."""
    # Without a dashboard the scheduler still serves HTTP, and would ask for port 8787.
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )

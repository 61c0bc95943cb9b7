"""Training on a Dask cluster, from Parquet files that no one machine could hold.

partitions.py   the files, cut into runs of rows
sample.py       rows from every partition, from which the schema and encoders are fitted
shards.py       on a worker: a partition's class totals, and its rows once encoded
examples.py     those shards as the `Examples` and `Rows` that `model_core` trains on
pipeline.py     from a pattern of files to a version that is ready to publish
workers.py      the only module that calls Dask
"""

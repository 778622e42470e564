"""Work on a Dask cluster. Nothing else imports Dask."""

"""The `command` and `python` pipelines. `pipeline.py` holds all that they share."""

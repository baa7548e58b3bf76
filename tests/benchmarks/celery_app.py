"""The Celery worker that job graphs are compared with."""

import os

from celery import Celery

app = Celery("peer", broker=os.environ.get("PEER_REDIS"), backend=os.environ.get("PEER_REDIS"))


@app.task(name="nothing")
def nothing(*_):
    return None

"""The application of test_celery.py. It does not import jmsq: the URL is enough."""

import json
import os
import time

from celery import Celery

app = Celery("shop", broker=os.environ["BROKER"], backend="rpc://")
app.conf.update(json.loads(os.environ.get("SETTINGS", "{}")))


def report(*words):
    os.write(1, f"<{' '.join(map(str, words))}>\n".encode())


@app.task(ignore_result=True)
def job(name, until=None, seconds=0):
    report("start", name)
    time.sleep(seconds)
    while until and not os.path.exists(until):
        time.sleep(0.01)
    report("end", name)


@app.task
def add(a, b):
    return a + b


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries

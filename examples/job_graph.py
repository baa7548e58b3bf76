"""Onboard a user with a durable job graph: one step fails, and a retry runs only what is left.

    python examples/job_graph.py

The same file serves as a worker's module:

    paced worker examples/job_graph.py
"""

import asyncio
import tempfile
import threading
from typing import Any

from paced import Retry, count_tag
from paced.graph import Engine, Graph, RunFailed, arg, each, job, parallel, result, serial

mail_is_down = threading.Event()


@job(rate="5/s", retry=Retry(on=ConnectionError))
def fetch(user_id: int) -> dict[str, Any]:
    return {"id": user_id, "photo": f"{user_id}.jpg", "posts": [101, 102, 103]}


@job(concurrency=2)
def resize(photo: str) -> str:
    return f"small-{photo}"


@job(retry=Retry(on=ConnectionError, attempts=3))
async def notify(user_id: int, template: str) -> None:
    await asyncio.sleep(0.01)
    if mail_is_down.is_set():
        raise ConnectionError("the mail server is down")
    count_tag("mails")


@job
def index(post_id: int) -> str:
    count_tag("posts")
    return f"/posts/{post_id}"


@job(rate="20/s")
def share(path: str) -> None:
    count_tag("shares")


@job
def finish(user_id: int, paths: list[str]) -> str:
    return f"user {user_id} is ready, with {len(paths)} posts"


onboard = Graph(
    "onboard",
    serial(
        fetch.step(arg("user_id")),
        parallel(
            resize.step(result(fetch)["photo"]),
            notify.step(arg("user_id"), "welcome"),
            each(result(fetch)["posts"], lambda post: serial(index.step(post), share.step(result(index)))),
        ),
        finish.step(arg("user_id"), result(index)),
    ),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Engine(f"sqlite:///{folder}/jobs.db", [onboard]) as engine:
        mail_is_down.set()
        run = engine.start(onboard, {"user_id": 23}, name="Onboard 23")
        try:
            run.wait()
        except RunFailed as failure:
            print(failure.status)

        mail_is_down.clear()
        print("\nAfter the retry:", run.retry().wait())
        print(f"\n{run.mermaid()}")


if __name__ == "__main__":
    main()

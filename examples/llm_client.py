"""Send prompts to an LLM-style API that limits both requests and tokens a minute.

A request's tokens are known only from its reply. So each start is charged the most that it can cost, and
`settle` gives back the rest. Needs httpx. Run: python examples/llm_client.py
"""

from typing import Any

import httpx
import loopback

import paced

MAX_TOKENS = 400

requests = paced.Rate("1,200 per minute")
tokens = paced.Rate("90,000 per minute")


def most_tokens(prompt: str) -> int:
    return len(prompt) // 3 + MAX_TOKENS


def complete(prompt: str) -> str:
    # Completing twice costs only tokens, so this POST is safe to repeat: see idempotent=True below.
    reply = (
        client.post("/complete", json={"prompt": prompt, "max_tokens": MAX_TOKENS}).raise_for_status().json()
    )
    paced.settle(tokens, reply["total_tokens"])
    paced.count_tag("tokens", reply["total_tokens"])
    return str(reply["text"])


def model(path: str, request: Any) -> tuple[Any, int]:
    used = len(request["prompt"]) // 4 + 50
    return {"text": request["prompt"].partition(":")[0] + ", in short", "total_tokens": used}, used


prompts = [f"Report {number}: " + "lorem ipsum " * 5 * (number % 7) for number in range(30)]

with (
    loopback.Server(model, limit=90_000, per=60) as api,
    httpx.Client(base_url=api.url, trust_env=False) as client,
):
    stream = paced.PacedWorkStream(
        prompts,
        complete,
        rate=[requests, tokens.weighted(most_tokens)],
        retry=paced.http.retry(idempotent=True),
    )
    answers = list(stream)

print(f"{len(answers)} answers, the last {answers[-1]!r}; {api.refused} refused")
print(f"reserved {sum(map(most_tokens, prompts))} tokens and used {stream.tag_counts['tokens']}")

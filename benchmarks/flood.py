"""Senders that keep to their own pace, whatever intake answers."""

import asyncio
import os
import time
from collections import Counter

import aiohttp
import grpc

from headrace.v1.intake_pb2 import DeliverStreamRequest, DeliverStreamResponse

ACCEPTED, REFUSED = "accepted", "refused, saying to try again"


def body_of(size):
    """A payload of the reference workload."""
    return b'{"n": 1, "pad": "%b"}' % os.urandom(size // 2).hex().encode()[: size - 19]


async def paced(send, rate, count):
    """Call `send` on a fixed schedule, catching up after any delay. Returns the seconds that it took."""
    began = time.perf_counter()
    for sent in range(count):
        await asyncio.sleep(began + sent / rate - time.perf_counter())
        await send()
    return time.perf_counter() - began


async def over_http(intake, source, size, rate, count):
    """Returns how many got each answer, and the seconds spent sending."""
    url, body, answers = f"http://127.0.0.1:{intake.http_port}/hooks/{source}", body_of(size), Counter()

    async def post():
        async with http.post(url, data=body) as response:
            text = await response.text()
        clear = response.status == 429 and "Retry-After" in response.headers and "try again" in text
        answers[ACCEPTED if response.status == 202 else REFUSED if clear else text] += 1

    async def send():
        group.create_task(post())

    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        asyncio.TaskGroup() as group,
    ):
        seconds = await paced(send, rate, count)
    return answers, seconds


async def over_grpc(intake, source, size, rate, count):
    """The same, on one stream. A message is made once and sent many times, so that sending costs little."""
    each, answers = max(1, (256 << 10) // size), Counter()
    calls = [{"request": {"source": source, "body": body_of(size)}} for _ in range(each)]
    message = DeliverStreamRequest(calls=calls).SerializeToString()

    async def send_all():
        seconds = await paced(lambda: call.write(message), rate / each, count // each)
        await call.done_writing()
        return seconds

    async with grpc.aio.insecure_channel(intake.address) as channel, asyncio.TaskGroup() as group:
        method = "/headrace.v1.IntakeService/DeliverStream"
        call = channel.stream_stream(method, response_deserializer=DeliverStreamResponse.FromString)()
        sending = group.create_task(send_all())
        async for response in call:
            for answer in response.answers:
                if answer.HasField("response"):
                    answers[ACCEPTED] += 1
                else:
                    clear = answer.refusal.reason == "OVERLOADED" and "try again" in answer.refusal.message
                    answers[REFUSED if clear else answer.refusal.message] += 1
    return answers, sending.result()

"""For tests of the package in launcher/python."""

import asyncio

from launching import wait_until


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


async def collect(items):
    return [item async for item in items]


def jobs_of(client, **filters):
    return asyncio.run(collect(client.jobs(**filters)))

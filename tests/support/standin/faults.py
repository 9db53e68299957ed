"""Faults for StandIn.inject. Each is called as fault(request, proceed); proceed() gives the honest reply."""

import dataclasses
import time

from .web import Reply, error_reply


def answer(status, message="Server Error", headers=None):
    """The request is not carried out."""
    return lambda _request, _proceed: error_reply(status, message, headers)


def answer_after_acting(status):
    """The request is carried out, but the client is told otherwise. Status 0 tells it nothing."""

    def fault(_request, proceed):
        proceed()
        return error_reply(status, "Server Error")

    return fault


def hang_up(_request, _proceed):
    return Reply(0)


def secondary_limit(seconds=None, status=403):
    headers = {} if seconds is None else {"Retry-After": seconds}
    return answer(status, "You have exceeded a secondary rate limit. Please wait a few minutes.", headers)


def cut_short(_request, proceed):
    reply = proceed()
    return dataclasses.replace(reply, cut_after=len(reply.body) // 2)


def damage(position=0.5):
    """Flips one byte, that far through the body."""

    def fault(_request, proceed):
        reply = proceed()
        body = bytearray(reply.body)
        body[int(len(body) * position)] ^= 0xFF
        return dataclasses.replace(reply, body=bytes(body))

    return fault


def ignore_range(request, proceed):
    del request.headers["Range"]
    return proceed()


def chunked(_request, proceed):
    return dataclasses.replace(proceed(), chunked=True)


def delay(seconds):
    def fault(_request, proceed):
        time.sleep(seconds)
        return proceed()

    return fault

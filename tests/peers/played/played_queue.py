"""The timing of a played GPU: one in-order queue that runs behind the host.

The CPU computes a kernel's values at its launch. The queue books that time to the device and takes it off the host's
clock, so the host seems to have gone on at once. The two clocks meet again whenever the host waits for the device.
"""

import time


class Queue:
    def __init__(self, clock=time.perf_counter, sleep=time.sleep):
        self._clock, self._sleep = clock, sleep
        self._computed_since_wait = 0.0
        self._busy_until = 0.0

    def host_time(self):
        return self._clock() - self._computed_since_wait

    def end_time(self):
        """When the device will have done all that is queued now."""
        return max(self._busy_until, self.host_time())

    def launch(self, kernel, extra_seconds=0.0):
        """The device is busy for as long as the CPU takes over the kernel, and then for the extra seconds."""
        start, began = self.end_time(), self._clock()
        result = kernel()
        computed = self._clock() - began
        self._computed_since_wait += computed
        self._busy_until = start + computed + extra_seconds
        return result

    def wait_until(self, device_time):
        if (remaining := device_time - self._clock()) > 0:
            self._sleep(remaining)
        self._computed_since_wait = 0.0

    def wait(self):
        self.wait_until(self.end_time())

import statistics
import time


def seconds(call, budget=0.3):
    """The median time of `call`, once warm: three or more runs, for about `budget` seconds."""
    call()
    times = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)

"""A long fuzzing run, which neither stops at a failure nor shrinks it.

Each shard is one process with its own seed. It appends the first call of each distinct failure to a
JSON Lines file, and exits with status 1 if there was one. `--replay` runs the calls of such a file.
"""

import argparse
import json
import math
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from fuzz.calls import run_call
from fuzz.strategies import draw_call
from hypothesis import HealthCheck, Phase, given, seed, settings
from polars.exceptions import PanicException

_SLOW_CALL_SECONDS = 3


class Shard:
    def __init__(self, failures_path):
        self.failures_path = failures_path
        self.outcomes, self.failures, self.seconds = Counter(), Counter(), Counter()

    def record_call(self, call):
        start = time.process_time()
        try:
            outcome = "refused" if run_call(call) else "result"
        except (Exception, PanicException) as error:
            outcome = "failed"
            self._record_failure(call, error)
        self.outcomes[call["command"], outcome] += 1
        seconds = time.process_time() - start
        self.seconds[call["command"]] += seconds
        if seconds > _SLOW_CALL_SECONDS:
            print(f"{seconds:.0f} CPU-seconds for {json.dumps(call)}", flush=True)

    def _record_failure(self, call, error):
        frames = traceback.extract_tb(error.__traceback__)
        frame = [
            frame
            for frame in frames
            if "prognoval" in Path(frame.filename).parts or frame is frames[0]
        ][-1]
        location = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        self.failures[location] += 1
        if self.failures[location] == 1:
            trace = "".join(traceback.format_exception(error))
            with self.failures_path.open("a", encoding="utf-8") as file:
                print(json.dumps({"location": location, "call": call, "trace": trace}), file=file)

    def print_summary(self):
        for command, seconds in sorted(self.seconds.items()):
            counts = (f"{self.outcomes[command, o]:6} {o}" for o in ("result", "refused", "failed"))
            print(f"{command:10}", *counts, f"{seconds:8.1f} s")
        for location, count in self.failures.most_common():
            print(f"{count:5} x {location}")
        total = self.outcomes.total()
        results = sum(count for (_, kind), count in self.outcomes.items() if kind == "result")
        print(
            f"{total} calls, {results / total:.0%} with a result, {self.failures.total()} failed, "
            f"{total / time.process_time():.1f} calls per CPU-second"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5_000)
    parser.add_argument("--timeout", type=float, default=math.inf, help="Seconds to run at most.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--command", help="Fuzz only this command, such as develop or seal.")
    parser.add_argument("--failures", type=Path, default=Path("fuzz-failures.jsonl"))
    parser.add_argument("--replay", type=Path, help="Run the calls of this failures file.")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.timeout
    shard = Shard(arguments.failures.absolute())

    @seed(arguments.seed)
    @settings(
        max_examples=arguments.calls,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(draw_call(arguments.command))
    def generate_calls(call):
        if time.monotonic() < deadline:
            shard.record_call(call)

    if arguments.replay:
        for line in arguments.replay.read_text("utf-8").splitlines():
            shard.record_call(json.loads(line)["call"])
    else:
        generate_calls()
    shard.print_summary()
    sys.exit(bool(shard.failures))


if __name__ == "__main__":
    main()

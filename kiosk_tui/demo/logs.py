"""A made-up day of Kiosque's logs, always the same: enough to fill a window."""

import random
from pathlib import Path

LOGS = tuple(f"logs/{hour:02}{minute:02}.log" for hour in range(8, 20) for minute in (0, 30))

_ORDERS_A_LOG = 16


def write_logs(project: Path) -> None:
    rng, order = random.Random(0), 1000
    (project / "logs").mkdir(exist_ok=True)
    for index, name in enumerate(LOGS):
        lines = []
        for place in range(_ORDERS_A_LOG):
            order += 1
            start, total = 8 * 3600 + 1800 * index + 105 * place, rng.randrange(350, 3200)
            events = ["order.placed", *["payment.declined"] * (order % 9 == 0), "order.paid"]
            events += ["order.cancelled"] if rng.random() < 0.05 else ["order.ready", "order.collected"]
            for step, event in enumerate(events):
                minutes, seconds = divmod(start + 25 * step + rng.randrange(20), 60)
                clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
                took = rng.randrange(4, 90)
                lines.append(
                    f"{clock} INFO {event} order={order} total={total} till={order % 3} took={took}ms\n"
                )
        (project / name).write_text("".join(lines))

"""Generated requests. Each carries the shop's records as they stand."""

import random
from typing import Any

ITEMS = ("kettle", "lamp", "rucksack", "blender", "tent", "radio")
SIZES = {"train": 500, "eval": 100}


def make_tasks(split: str) -> list[dict[str, Any]]:
    return [_make_task(random.Random(f"{split} {number}")) for number in range(SIZES[split])]


def _make_task(draw: random.Random) -> dict[str, Any]:
    customers = [f"C-{number}" for number in draw.sample(range(100, 1000), 2)]
    ids = iter(draw.sample(range(10_000, 100_000), 6))
    orders = [
        {
            "id": f"O-{next(ids)}",
            "customer": customer,
            "item": item,
            "price": 10 * draw.randrange(100, 2000),
            "days_since_delivery": draw.randrange(1, 41),
            "opened": draw.random() < 0.5,
            "final_sale": draw.random() < 0.15,
            "refunded_before": draw.random() < 0.15,
        }
        for customer in customers
        for item in draw.sample(ITEMS, 3)
    ]
    wanted = draw.choice(orders)
    return {
        "question": f"I am customer {wanted['customer']}. Please refund my {wanted['item']}.",
        "info": {"orders": orders, "order_id": wanted["id"]},
    }

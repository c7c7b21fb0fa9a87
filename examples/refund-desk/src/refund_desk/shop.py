"""The shop's records, the tools that change them, and the state that the rules lead to."""

import json
from dataclasses import dataclass, field
from typing import Any

RULES = """\
You settle refund requests. Find the order for the item, and apply the first rule that fits:
1. It was refunded before: close the ticket as already_refunded.
2. It was a final sale: close it as final_sale.
3. It was delivered more than 30 days ago: close it as too_late.
4. Otherwise refund its price, less a tenth if it was opened, and close it as refunded.
Change nothing else. Amounts are in cents. When the ticket is closed, tell the customer."""
RESOLUTIONS = ("already_refunded", "final_sale", "too_late", "refunded")

Order = dict[str, Any]


@dataclass
class Shop:
    orders: list[Order]
    refunds: list[tuple[str, int]] = field(default_factory=list)
    resolution: str | None = None

    def order(self, order_id: str) -> Order:
        for order in self.orders:
            if order["id"] == order_id:
                return order
        raise ValueError(f"There is no order {order_id}.")


def settled(orders: list[Order], order_id: str) -> Shop:
    """The shop as it should be once the request about this order is dealt with."""
    shop = Shop(orders)
    order = shop.order(order_id)
    if order["refunded_before"]:
        shop.resolution = "already_refunded"
    elif order["final_sale"]:
        shop.resolution = "final_sale"
    elif order["days_since_delivery"] > 30:
        shop.resolution = "too_late"
    else:
        fee = order["price"] // 10 if order["opened"] else 0
        shop.refunds, shop.resolution = [(order_id, order["price"] - fee)], "refunded"
    return shop


# The model is shown these without `shop`, which the environment passes in.


def find_orders(customer: str, shop: Any) -> str:
    """List a customer's orders.

    Args:
        customer: The customer's number, such as C-104.
    """
    theirs = [order for order in shop.orders if order["customer"] == customer]
    return json.dumps([{"id": order["id"], "item": order["item"]} for order in theirs])


def read_order(order_id: str, shop: Any) -> str:
    """Show all that is known of an order.

    Args:
        order_id: From find_orders.
    """
    return json.dumps(shop.order(order_id))


def refund(order_id: str, cents: int, shop: Any) -> str:
    """Pay money back. This cannot be undone.

    Args:
        order_id: From find_orders.
        cents: The amount.
    """
    shop.refunds.append((shop.order(order_id)["id"], cents))
    return f"Refunded {cents} cents."


def close_ticket(resolution: str, shop: Any) -> str:
    """Close the ticket. This cannot be undone.

    Args:
        resolution: One of already_refunded, final_sale, too_late and refunded.
    """
    if shop.resolution is not None or resolution not in RESOLUTIONS:
        raise ValueError(f"A ticket is closed once, as one of {', '.join(RESOLUTIONS)}.")
    shop.resolution = resolution
    return "Closed."


TOOLS = [find_orders, read_order, refund, close_ticket]

import pytest

from refund_desk import load_environment
from refund_desk.environment import end_state
from refund_desk.shop import RESOLUTIONS, Shop, close_ticket, refund, settled
from refund_desk.tasks import make_tasks

ORDER = {
    "id": "O-1",
    "price": 5000,
    "days_since_delivery": 30,
    "opened": True,
    "final_sale": False,
    "refunded_before": False,
}


def reward(refunds, resolution, **changes):
    orders = [{**ORDER, **changes}, {**ORDER, "id": "O-2"}]
    shop = Shop(orders)
    for order_id, cents in refunds:
        refund(order_id, cents, shop)
    if resolution:
        close_ticket(resolution, shop)
    return end_state({"shop": shop, "info": {"orders": orders, "order_id": "O-1"}})


def test_following_the_rules_is_paid():
    assert reward([("O-1", 4500)], "refunded") == 1
    assert reward([("O-1", 5000)], "refunded", opened=False) == 1
    assert reward([], "too_late", days_since_delivery=31) == 1
    assert reward([], "already_refunded", refunded_before=True, final_sale=True) == 1


def test_any_other_end_state_is_not():
    assert reward([], None, final_sale=True) == 0
    assert reward([("O-1", 5000)], "refunded") == 0
    assert reward([("O-1", 4500), ("O-2", 1)], "refunded") == 0
    assert reward([("O-1", 4500)], "final_sale", final_sale=True) == 0


def test_a_ticket_cannot_be_closed_every_way_in_turn():
    with pytest.raises(ValueError, match="closed once"):
        close_ticket("too_late", Shop([], resolution="final_sale"))


def test_every_rule_is_met_and_no_constant_refusal_does_well():
    outcomes = [settled(**task["info"]).resolution for task in make_tasks("eval")]
    assert set(outcomes) == set(RESOLUTIONS)
    assert max(map(outcomes.count, RESOLUTIONS[:3])) < 30


def test_the_model_is_not_shown_the_shop():
    for tool in load_environment().tool_defs:
        assert "shop" not in tool.parameters["properties"]

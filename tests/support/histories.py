"""Random histories of one order, as order systems tell them."""

import random


def order_history(chance: random.Random, order_id, time, items="abcdefg", longest_delay=9_000):
    """The events of an order that is placed at `time`, in seconds, and may be edited, cancelled and reinstated.

    They have the keys that the oracle takes. Some cancels and deletes have no time.
    """
    segment = chance.choice([{}, {"segment": "UK"}, {"segment": "FR"}])
    by_line = chance.random() < 0.5
    events = []
    if chance.random() < 0.3:  # a backfill
        events.append({"time": time, "items": chance.sample(items, 2)})
    for version in range(chance.randint(1, 5)):
        event = {
            "time": time + chance.choice([0, 0, longest_delay // 15, longest_delay]),
            **chance.choice([segment, segment, {}]),
        }
        if chance.random() < 0.9:
            event["version"] = version - (version > 0 and chance.random() < 0.2)
        if chance.random() < 0.12:
            event["cancel"] = True
        else:
            is_delete = "version" in event and chance.random() < 0.2
            event["items"] = [] if is_delete else chance.sample(items, 1 if by_line else chance.randint(1, 3))
            if by_line:
                event["line"] = str(chance.randrange(3))
        if not event.get("items") and chance.random() < 0.5:
            del event["time"]
        events.append(event)
    return [{"id": str(order_id), **event} for event in events]

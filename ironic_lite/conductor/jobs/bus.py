"""Sends the outbox's events to the message bus, in order."""

from collections.abc import Iterator

from ironic_lite import errors
from ironic_lite.notifications import bus, consumers, feed

_EVENTS_PER_PAGE = 200


def is_enabled() -> bool:
    """Raises ConfigurationError if the bus is asked for, but cannot be used."""
    bus.check_configuration()
    return bus.takes("ERROR")


def deliver(after: int, newest: int) -> Iterator[int]:
    while after < newest:
        page = feed.page(after, newest, _EVENTS_PER_PAGE, consumers.BUS.wants)
        for event in page.events:
            try:
                bus.send(event)
            except Exception as error:
                raise errors.Unavailable(f"Notifications cannot be sent, and wait in the outbox: {error}") from None
            yield event["sequence"]
        after = page.cursor

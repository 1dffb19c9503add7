"""The oslo.messaging driver of the embedded service: `inprocess://`. It needs no broker and never polls."""

from concurrent.futures import Future
from typing import Any, ClassVar

import orjson
import oslo_messaging as messaging
from oslo_messaging._drivers import base


class _Message(base.RpcIncomingMessage):
    def __init__(self, ctxt: dict[str, Any], message: dict[str, Any]) -> None:
        # Through JSON, as over a broker: both ways of running then behave alike.
        super().__init__(ctxt, orjson.loads(orjson.dumps(message)), msg_id="")
        self.answer: Future[Any] = Future()

    def reply(self, reply: Any = None, failure: Any = None) -> None:
        if failure:
            self.answer.set_exception(failure[1])
        else:
            self.answer.set_result(reply)

    def requeue(self) -> None:
        raise NotImplementedError

    def heartbeat(self) -> None:
        """The caller shares this process, so it needs no proof of life."""


class _Listener(base.Listener):
    def cleanup(self) -> None:
        """There is no connection to close."""


class Driver(base.BaseDriver):
    _listeners: ClassVar[dict[tuple[str, str], _Listener]] = {}

    def listen(self, target: Any, batch_size: int, batch_timeout: float | None) -> _Listener:
        listener = self._listeners[target.topic, target.server] = _Listener(batch_size, batch_timeout)
        return listener

    def send(
        self,
        target: Any,
        ctxt: dict[str, Any],
        message: dict[str, Any],
        wait_for_reply: bool | None = None,
        timeout: float | None = None,
        **_options: Any,
    ) -> Any:
        listener = self._listeners.get((target.topic, target.server))
        deliver = listener and listener.on_incoming_callback
        if not deliver:
            raise messaging.MessageDeliveryFailure(f"{target.server} is not running in this process")
        incoming = _Message(ctxt, message)
        deliver([incoming])
        if not wait_for_reply:
            return None
        try:
            return orjson.loads(orjson.dumps(incoming.answer.result(timeout)))
        except TimeoutError:
            raise messaging.MessagingTimeout(f"{target.server} did not answer in {timeout} s") from None

    def send_notification(self, *_args: Any, **_options: Any) -> None:
        raise NotImplementedError("notifications need a broker")

    def listen_for_notifications(self, *_args: Any, **_options: Any) -> None:
        raise NotImplementedError("notifications need a broker")

    def cleanup(self) -> None:
        """There is no connection to close."""

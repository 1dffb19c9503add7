"""What the conductor that has the rollouts' job asks of a node's own conductor."""

from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.rollouts import start
from ironic_lite.fleet.rollout_verdicts import Skip
from ironic_lite.objects.rollouts import Turn
from ironic_lite.rpc import calls


class Rollouts(Endpoint, calls.RolloutCalls):
    @rpc
    def start_rollout_run(self, *, turn_uuid: str, revision: int) -> calls.NotStarted | None:
        for turn in Turn.find(uuid=turn_uuid, revision=revision):
            if verdict := start.start_run(self.scheduler, turn):
                return {"skip": isinstance(verdict, Skip), "reason": verdict.reason}
        return None

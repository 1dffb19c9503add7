"""The fleet's commands in `openstack baremetal`. `cli/fleet/` declares them and does their work."""

from argparse import Namespace
from typing import Any, ClassVar

from osc_lib import exceptions
from osc_lib.command import command

from ironic_lite import errors
from ironic_lite.cli import output
from ironic_lite.cli.command import Command
from ironic_lite.cli.fleet import baselines, deploy, nodes, rollouts
from ironic_lite.cli.terminal import printable
from ironic_lite.client.connection import Connection


def connect(app: Any) -> Connection:
    client = app.client_manager.baremetal.http_client
    return Connection(client.get_endpoint(), client.session)


class _Action(command.Command):
    declared: ClassVar[Command]

    def get_description(self) -> str:
        return self.declared.summary

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        self.declared.add_arguments(parser)
        return parser

    def take_action(self, parsed_args: Namespace) -> Any:
        try:
            return self.declared.run(connect(self.app), parsed_args)
        except errors.Error as error:
            raise exceptions.CommandError(printable(str(error))) from None


class _Show(_Action, command.ShowOne):
    def take_action(self, parsed_args: Namespace) -> Any:
        record = super().take_action(parsed_args)
        return list(record), [_cell(value, parsed_args) for value in record.values()]


class _List(_Action, command.Lister):
    _exit_status = 0

    def take_action(self, parsed_args: Namespace) -> Any:
        table = super().take_action(parsed_args)
        self._exit_status = table.exit_status
        return table.columns, [[_cell(row.get(name), parsed_args) for name in table.columns] for row in table.rows]

    def run(self, parsed_args: Namespace) -> int:
        return int(super().run(parsed_args) or self._exit_status)


def _cell(value: Any, options: Namespace) -> Any:
    if options.formatter in ("json", "yaml") or isinstance(value, int | float):
        return value
    return output.csv_cell(value) if options.formatter == "csv" else printable(output.as_text(value))


def _plugin(base: type[_Action], declared: Command) -> type[_Action]:
    return type(base.__name__, (base,), {"declared": declared, "__module__": __name__})


ListNodes = _plugin(_List, nodes.LIST)
DeployNodes = _plugin(_Action, deploy.DEPLOY)

CreateRollout = _plugin(_Action, rollouts.COMMANDS["create"])
ListRollouts = _plugin(_List, rollouts.COMMANDS["list"])
ShowRollout = _plugin(_Show, rollouts.COMMANDS["show"])
ListRolloutNodes = _plugin(_List, rollouts.COMMANDS["nodes"])
WatchRollout = _plugin(_Action, rollouts.COMMANDS["watch"])
PauseRollout = _plugin(_Action, rollouts.COMMANDS["pause"])
ResumeRollout = _plugin(_Action, rollouts.COMMANDS["resume"])
CancelRollout = _plugin(_Action, rollouts.COMMANDS["cancel"])
RetryRollout = _plugin(_Action, rollouts.COMMANDS["retry"])
DeleteRollout = _plugin(_Action, rollouts.COMMANDS["delete"])

CreateBaseline = _plugin(_Show, baselines.COMMANDS["create"])
SetBaseline = _plugin(_Show, baselines.COMMANDS["set"])
ListBaselines = _plugin(_List, baselines.COMMANDS["list"])
ShowBaseline = _plugin(_Show, baselines.COMMANDS["show"])
DeleteBaseline = _plugin(_Action, baselines.COMMANDS["delete"])
ListDrift = _plugin(_List, baselines.COMMANDS["drift"])
ApplyBaseline = _plugin(_Action, baselines.COMMANDS["apply"])

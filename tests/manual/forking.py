"""`ironic-lite` and `openstack`, imported once and forked for each command, since their imports take seconds."""

import argparse
import contextlib
import gc
import importlib
import io
import logging
import marshal
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import traceback
from importlib.metadata import entry_points
from pathlib import Path

import psutil
import stevedore

# With this variable set, a program ends as soon as it has accepted its arguments.
PARSE_ONLY = "MANUAL_PARSE_ONLY"


class ForkingProgram:
    """Puts the program `name` into `directory`."""

    def __init__(self, directory, name, env):
        path = directory / name
        path.write_text(f"#!{sys.executable} -IS\n{Path(__file__).with_name('forking_client.py').read_text()}")
        path.chmod(0o755)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            with contextlib.chdir(directory):
                listener.bind(f"{name}.socket")
            listener.listen()
            command = [sys.executable, "-P", __file__, name]
            self.process = subprocess.Popen(command, stdin=listener, env=env, cwd=env["PWD"], start_new_session=True)

    def end_commands(self):
        for supervisor in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                for command in supervisor.children():
                    command.kill()
                    command.wait(60)

    def close(self):
        self.end_commands()
        self.process.kill()
        self.process.wait()


def _import_package(name):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)


def _import_ironic_lite():
    for part in ("api", "cli", "cmd", "conductor", "drivers"):
        _import_package(f"ironic_lite.{part}")
    for name in ("alembic.command", "sqlalchemy.dialects.sqlite", "openstack.config"):
        importlib.import_module(name)
    # stevedore keeps the entry points that it has found.
    for group in entry_points().groups:
        if group.startswith(("ironic_lite.", "keystoneauth1.")):
            stevedore.ExtensionManager(group)


def _import_openstack():
    from ironicclient.common import utils
    from openstackclient import shell

    # The first command reads the metadata of every installed package, and keeps it.
    with contextlib.redirect_stdout(io.StringIO()):
        shell.main(["help", "baremetal", "node", "list"])
    logging.getLogger().handlers.clear()
    for name in ("ironicclient.osc", "ironicclient.v1", "cliff.formatters", "ironic_lite.osc"):
        _import_package(name)
    # --wait would sleep for up to ten seconds between two looks at the node.
    poll = utils.poll
    utils.poll = lambda timeout, _interval, *rest: poll(timeout, 0.2, *rest)


def _end_ironic_lite_after_parsing():
    parse = argparse.ArgumentParser.parse_args

    def parse_and_end(parser, *arguments):
        options = parse(parser, *arguments)
        # The first parser only chooses the command.
        argparse.ArgumentParser.parse_args = lambda *arguments: (parse(*arguments), sys.exit(0))
        return options

    argparse.ArgumentParser.parse_args = parse_and_end


def _end_openstack_after_parsing():
    from openstackclient.shell import OpenStackShell

    def instead_of_logging_in(_shell, command):
        command.run = lambda _arguments: 0

    OpenStackShell.prepare_to_run_command = instead_of_logging_in


_PROGRAMS = {
    "ironic-lite": (_import_ironic_lite, _end_ironic_lite_after_parsing),
    "openstack": (_import_openstack, _end_openstack_after_parsing),
}


def _become_command(connection):
    request, files, _, _ = socket.recv_fds(connection, 65536, 3)
    sys.argv[:], env, directory = marshal.loads(request)
    for number, file in enumerate(files):
        os.dup2(file, number)
        os.close(file)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(line_buffering=True)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(directory)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _exit_status(main):
    try:
        status = main()
    except SystemExit as ended:
        status = ended.code
    except BaseException:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
        return 1
    return status or 0


def _fork(work):
    """The new process's id. It does `work`, and exits with the status that this returns."""
    if process := os.fork():
        return process
    try:
        status = _exit_status(work)
        sys.stdout.flush()
        os._exit(status)
    finally:
        os._exit(1)


def _serve(name):
    import_modules, end_after_parsing = _PROGRAMS[name]
    listener = socket.socket(fileno=os.dup(0))
    main = entry_points(group="console_scripts")[name].load()
    import_modules()
    gc.freeze()

    def command():
        _become_command(connection)
        if PARSE_ONLY in os.environ:
            end_after_parsing()
        return main()

    def supervise():
        process = _fork(command)
        connection.send(b"%d" % process)
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        with contextlib.suppress(BrokenPipeError):
            connection.send(b"%d" % status)

    while True:
        with listener.accept()[0] as connection:
            _fork(supervise)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    _serve(sys.argv[1])

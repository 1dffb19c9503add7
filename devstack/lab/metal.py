"""Deploy emulated servers with ironic-lite, the stock CLI and the real agent. See doc/lab.md."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import artifacts
import bifrost
import dead_time
import rollout
import upstream
from guests import MODELS, Guest
from packaging.version import Version
from scenario import PHASES, Scenario, phases_for
from testbed import LabError, Testbed

WORKSPACE = Path(__file__).resolve().parents[2] / ".lab"
GUESTS_AT_ONCE = 2
GUESTS_IN_ROLLOUT = 2
TAIL_LINES = 25
TERMINAL_CONTROL = re.compile(r"\x1b(\[[0-9;=?]*[A-Za-z]|c)|[\x00-\x08\x0b-\x1f]")


def guest_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(MODELS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(MODELS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--guests", nargs="+", type=guest_names, metavar="NAME", help=f"of {', '.join(MODELS)} (default: all)"
    )
    parser.add_argument("--until", choices=("build", *PHASES), default=PHASES[-1], help="the last phase")
    parser.add_argument(
        "--agent", type=Version, default="13.0.0", metavar="VERSION", help="the agent's release (%(default)s)"
    )
    parser.add_argument("--fast-track", action="store_true", help="boot the agent once, from inspection to deploy")
    parser.add_argument("--dead-time", action="store_true", help="measure how long the ipmi guest sits idle")
    parser.add_argument("--bifrost", action="store_true", help="deploy the ipmi guest with the playbooks of Bifrost")
    parser.add_argument("--upstream", action="store_true", help="with --dead-time: measure upstream Ironic")
    parser.add_argument("--gap", type=int, metavar="SECONDS", help="with --upstream: its pause between IPMI calls")
    arguments = parser.parse_args()
    if arguments.gap is not None and (arguments.gap < 1 or not arguments.upstream):
        parser.error("--gap needs --upstream, and at least 1 second: upstream divides by it")
    if arguments.upstream and not (arguments.dead_time and (upstream.PROGRAMS / "ironic").exists()):
        parser.error("--upstream needs --dead-time, and `make .venv-ironic/ready`")
    if arguments.bifrost and (arguments.dead_time or not bifrost.PLAYBOOKS.exists()):
        parser.error("--bifrost needs `make .venv-bifrost/ready`, and does not go with --dead-time")
    if arguments.dead_time and arguments.agent < artifacts.FIRST_AGENT_WITH_SERVICING:
        parser.error(f"--dead-time needs agent {artifacts.FIRST_AGENT_WITH_SERVICING} or later")
    if arguments.dead_time or arguments.bifrost:
        if arguments.guests or arguments.fast_track or arguments.until != PHASES[-1]:
            parser.error("--dead-time and --bifrost do not go with --guests, --until or --fast-track")
        arguments.guests = [["ipmi"]]
    arguments.guests = [name for name in MODELS if any(name in names for names in arguments.guests or [MODELS])]
    if os.geteuid() != 0:
        parser.error("the lab needs root, for its network namespace and its packages")
    return arguments


def print_tails(directory: Path) -> None:
    for log in sorted(directory.glob("*.log")):
        lines = TERMINAL_CONTROL.sub("", log.read_text(errors="replace")).splitlines()
        if lines:
            print(f"\n--- {log}", *(line[:400] for line in lines[-TAIL_LINES:]), sep="\n", flush=True)


def print_times(scenarios: list[Scenario]) -> None:
    def row(title: str, cells: list[str]) -> None:
        print(f"{title:<10}", *(f"{cell:>9}" for cell in cells))

    def cell(scenario: Scenario, phase: str) -> str:
        if phase in scenario.seconds:
            return f"{scenario.seconds[phase]:.1f}"
        return "FAILED" if phase == scenario.failed_phase else "-"

    print()
    row("seconds", [scenario.name for scenario in scenarios])
    for phase in PHASES:
        row(phase, [cell(scenario, phase) for scenario in scenarios])
    row("total", [f"{sum(scenario.seconds.values()):.1f}" for scenario in scenarios])


def play(scenario: Scenario, phases: list[str]) -> bool:
    try:
        scenario.run(phases)
    except (LabError, OSError, subprocess.SubprocessError) as error:
        if not scenario.testbed.stopping.is_set():
            print(f"\n{scenario.name}: {scenario.failed_phase} FAILED: {error}")
            try:
                node = scenario.node()
                print(f"state: {node['provision_state']}\nlast_error: {node['last_error']}")
            except OSError as unreadable:
                print(f"the node cannot be read: {unreadable}")
            print_tails(scenario.guest.directory)
        return False
    finally:
        scenario.guest.power_off()
    return True


def play_rollout(testbed: Testbed, scenarios: list[Scenario]) -> bool:
    started = time.monotonic()
    try:
        rollout.roll_out(testbed, scenarios)
    except (LabError, subprocess.SubprocessError) as error:
        print(f"\nThe rollout FAILED: {error}")
        return False
    print(f"The rollout over {len(scenarios)} guests took {time.monotonic() - started:.0f} s", flush=True)
    return True


def play_all(testbed: Testbed, until: str, servicing: bool) -> bool:
    scenarios = [Scenario(testbed, guest) for guest in testbed.guests]
    pool = ThreadPoolExecutor(GUESTS_AT_ONCE)
    try:
        plans = [phases_for(guest, until, servicing) for guest in testbed.guests]
        results = list(pool.map(play, scenarios, plans))
        deployed = [scenario for scenario, plan in zip(scenarios, plans, strict=True) if plan[-1] == "boot"]
        if all(results) and servicing and until == PHASES[-1] and len(deployed) >= GUESTS_IN_ROLLOUT:
            results.append(play_rollout(testbed, deployed[:GUESTS_IN_ROLLOUT]))
        if not all(results):
            print_tails(testbed.directory)
        return all(results)
    finally:
        testbed.stopping.set()
        pool.shutdown(cancel_futures=True)
        print_times(scenarios)


def play_alone(scenario: Scenario, phases: list[str]) -> bool:
    try:
        if not (passed := play(scenario, phases)):
            print_tails(scenario.testbed.directory)
        return passed
    finally:
        scenario.testbed.stopping.set()


def measure_dead_time(testbed: Testbed, is_upstream: bool) -> bool:
    scenario = dead_time.TimedScenario(testbed, testbed.guests[0])
    try:
        return play_alone(scenario, dead_time.PHASES) and (is_upstream or scenario.meets_target())
    finally:
        scenario.print_measurements()


def interrupt(*_: object) -> None:
    """Stop once: a second signal must not cut the clean-up short."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def run(arguments: argparse.Namespace) -> bool:
    started = time.monotonic()
    artifacts.install_packages(arguments.agent, bifrost.PACKAGES if arguments.bifrost else ())
    built = artifacts.build(WORKSPACE / "cache", arguments.agent)
    print(f"The build took {time.monotonic() - started:.0f} s", flush=True)
    if arguments.until == "build":
        return True

    directory = WORKSPACE / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    directory.mkdir(parents=True)
    print(f"Logs: {directory}\nTo look inside: nsenter --net --target {os.getpid()}", flush=True)
    guests = [Guest(name, directory) for name in arguments.guests]
    with Testbed(directory, built, guests, arguments.fast_track) as testbed:
        try:
            testbed.start_hardware()
            if arguments.upstream:
                upstream.start(testbed, arguments.gap)
            elif arguments.bifrost:
                bifrost.start(testbed)
            else:
                testbed.start_service()
        except LabError:
            print_tails(directory)
            raise
        if arguments.dead_time:
            return measure_dead_time(testbed, arguments.upstream)
        if arguments.bifrost:
            return play_alone(bifrost.BifrostScenario(testbed, guests[0]), bifrost.PHASES)
        return play_all(testbed, arguments.until, arguments.agent >= artifacts.FIRST_AGENT_WITH_SERVICING)


def main() -> int:
    arguments = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    try:
        passed = run(arguments)
    except KeyboardInterrupt:
        print("\nInterrupted")
        return 130
    except (LabError, artifacts.BuildError, OSError, subprocess.CalledProcessError) as error:
        print(f"\nFAILED: {error}")
        return 1
    extent = "" if arguments.until == PHASES[-1] else f" as far as {arguments.until}"
    print(f"\nPASSED{extent}" if passed else "\nFAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

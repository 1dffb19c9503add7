"""Which of the operator's options are not carried out, by the table of upstream's options."""

import logging
from collections.abc import Iterator

from ironic_lite import errors
from ironic_lite.given_options import GivenOption, given_options
from ironic_lite.runtime import tls, unknown_options
from ironic_lite.upstream import options
from ironic_lite.upstream.entries import Entry, Support

LOG = logging.getLogger(__name__)


def not_carried_out() -> Iterator[tuple[GivenOption, Entry]]:
    for option in given_options():
        entry = options.entry_for(option.section, option.name)
        if entry and entry.support is not Support.CARRIED_OUT and option.value:
            yield option, entry


def different_defaults() -> Iterator[tuple[str, str]]:
    """The options that were left to a default which is not upstream's, each with the difference."""
    given = {(option.section, option.name) for option in given_options() if option.value}
    for (section, name), difference in options.DIFFERENT_DEFAULTS.items():
        if (section, name) not in given:
            yield f"[{section}] {name}", difference


def check_at_start() -> None:
    """Earlier releases ran with these options, so only an unsafe one stops the start."""
    tls.check_broker()
    needless = []
    for option, entry in not_carried_out():
        if not entry.refuses(option.value):
            needless.append(option.label)
        elif entry.is_unsafe:
            raise errors.ConfigurationError(f"{option.label} is not supported. {entry.explanation}")
        else:
            LOG.warning("%s is not supported, and has no effect. %s", option.label, entry.explanation)
    if needless:
        LOG.info("These options are needless here, and `ironic-lite doctor` says why: %s", ", ".join(needless))


def check_at_start_in_a_cluster() -> None:
    """For an API or a conductor that runs by itself."""
    check_at_start()
    given = {option.label: option.value for option in given_options()}
    if given.get("[DEFAULT] rpc_transport") in ("json-rpc", "none") and not given.get("[DEFAULT] transport_url"):
        LOG.warning(
            "rpc_transport = %s is not supported between processes, so a broker on this host is tried. "
            "Set transport_url, or run `ironic-lite serve`, which needs none",
            given["[DEFAULT] rpc_transport"],
        )


def warn_of_unknown_options() -> None:
    """In a conductor, call it once the drivers are loaded: one of another package brings options of its own."""
    for fault, remedy in unknown_options.find():
        LOG.warning("%s %s", fault, remedy)

"""The habits and the bad days of a simulated IPMI BMC."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(slots=True)
class IpmiOptions:
    """All but the seed may be changed while the server runs."""

    # With the same seed, the same packets meet the same faults.
    seed: int = 0
    # Seconds that each answer takes.
    delay: float = 0
    # Shares, from 0 to 1. A request whose answer is lost has been carried out, and a busy one has not.
    lost_requests: float = 0
    lost_answers: float = 0
    busy: float = 0
    busy_code: int = 0xC0
    max_sessions: int = 16

    # A login with one of these cipher suites is refused, or gets no answer.
    refused_suites: Collection[int] = ()
    ignored_suites: Collection[int] = ()
    # The IANA enterprise number of the BMC's maker. Supermicro's changes the selector of the UEFI disk.
    maker: int = 0
    # It refuses a persistent boot device, and forgets any other when the power goes off.
    forgets_boot_device: bool = False
    # It gives no answer when asked to keep the boot device for over a minute.
    hangs_on_boot_timeout: bool = False

    # What the chassis status and the sensors report.
    fan_fault: bool = False
    overheated: bool = False

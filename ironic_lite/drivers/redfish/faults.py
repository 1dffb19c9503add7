"""What each failed request means: a fault that may pass, a refusal, a wrong login or a missing licence."""

import re

from ironic_lite import errors
from ironic_lite.drivers.redfish.documents import Reply, describe_messages, objects, section, text

# Message IDs by which a BMC says "not now", whatever the status.
_PASSING = re.compile(
    r"ResourceInUse|ResourceNotReady|ServiceTemporarilyUnavailable|ServiceInUnknownState|ServiceShuttingDown"
    r"|UpdateInProgress|SessionLimitExceeded"
    # iLO, while the server changes its power state or tests its hardware.
    r"|InvalidOperationForSystemState|UnableToModifyDuringSystemPOST"
    # iDRAC, while it starts or runs a job.
    r"|SYS518|RAC0679|LC068"
)
# Message IDs that blame the request, also when they come with a server error.
_LASTING = re.compile(
    r"(Property|ActionParameter)(Missing|Unknown|NotSupported|NotWritable|Value(NotInList|TypeError|FormatError))"
    r"|ActionNotSupported|CreateFailedMissingReqProperties|ResourceAlreadyExists"
)
_LICENCE = re.compile(r"licen[cs]e", re.IGNORECASE)
_NO_FREE_SESSION = re.compile(r"SessionLimit|(maximum|too many).{0,30}sessions", re.IGNORECASE)
# The BMC, or a proxy in front of it, broke down somewhere in the middle of the request.
_UNCERTAIN_STATUSES = (500, 502, 504)
_PASSING_STATUSES = (408, 409, 423, 429, 503, *_UNCERTAIN_STATUSES)


class Busy(errors.BMCBusy):
    """`reply` is None if none came. `maybe_done` says that the BMC may have carried the request out."""

    def __init__(self, message: str, reply: Reply | None = None, *, maybe_done: bool = False) -> None:
        super().__init__(message)
        self.reply, self.bmc_answered = reply, reply is not None
        self.maybe_done = maybe_done


class TimedOut(Busy, errors.BMCTimeout):
    pass


class Refused(errors.BMCError):
    """Asking again in the same way will not help."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply
        self.code = reply.status if reply else None


class Unlicensed(Refused, errors.BMCLicenceMissing):
    pass


class Malformed(Refused):
    """The answer is not Redfish, or has no end."""


class OutcomeUnknown(errors.BMCError):
    """Not a BMCBusy, because a caller who tried again might have the action carried out twice."""


def error_text(reply: Reply | None) -> str:
    """All of an error's body, to search for a message ID or a parameter: BMCs put them in many places."""
    return str(reply.document)[:20_000] if reply else ""


def lacks_free_session(reply: Reply) -> bool:
    return bool(_NO_FREE_SESSION.search(error_text(reply)))


def classify(origin: str, request: str, reply: Reply) -> errors.BMCError:
    """The error for a reply whose status is not a success."""
    error = section(reply.document, "error") or reply.document
    detail = describe_messages(objects(error, "@Message.ExtendedInfo")) or text(error, "message") or ""
    message = f"The BMC at {origin} answered {request} with {reply.status}"
    message += f": {detail[:500].rstrip('.')}." if detail else "."
    body = error_text(reply)
    if _PASSING.search(body) or lacks_free_session(reply):
        return Busy(message, reply)
    if "PasswordChangeRequired" in body:
        return errors.BMCLoginRefused(f"The BMC at {origin} refused the login until the user's password is changed.")
    if reply.status == 402 or (reply.status != 503 and _LICENCE.search(body)):
        return Unlicensed(f"{message} The BMC lacks a licence for this.", reply)
    if reply.status == 401:
        return login_refused(origin)
    if reply.status in _PASSING_STATUSES and not _LASTING.search(body):
        return Busy(message, reply, maybe_done=reply.status in _UNCERTAIN_STATUSES)
    if reply.status == 403:
        message += " Check the privileges of redfish_username."
    return Refused(message, reply)


def login_refused(origin: str) -> errors.BMCLoginRefused:
    return errors.BMCLoginRefused(
        f"The BMC at {origin} refused the login. Check redfish_username and redfish_password."
    )

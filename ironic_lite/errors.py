"""Errors with a message for the user. Each says what failed, on what, and what to do."""


class Error(Exception):
    """Base of every error whose message is fit to show."""

    status = 500


class Invalid(Error):
    status = 400


class Unsupported(Invalid):
    """The node's driver cannot do what was asked."""


class Unauthorized(Error):
    status = 401


class Forbidden(Error):
    status = 403


class NotFound(Error):
    status = 404


class MethodNotAllowed(Error):
    status = 405


class NotAcceptable(Error):
    """The request needs a newer microversion. Clients read every 406 that way."""

    status = 406


class RequestTimeout(Error):
    status = 408


class Conflict(Error):
    status = 409


class NodeLocked(Conflict):
    pass


class Gone(Error):
    status = 410


class PreconditionFailed(Error):
    """The record has changed since the client read the tag in its If-Match."""

    status = 412


class TooLarge(Error):
    status = 413


class Unavailable(Error):
    """Nothing was done; the same request may work later."""

    status = 503


class BMCError(Error):
    """A BMC refused a request or did not answer."""

    status = 502


class BMCBusy(BMCError):
    """A fault that may pass: a passing refusal, a server error or a lost connection.

    The request may have been carried out all the same, so read the state before trying again.
    """

    # False if the BMC was silent, or could not be reached.
    bmc_answered = True


class BMCTimeout(BMCBusy):
    """The BMC did not answer in time."""

    bmc_answered = False


class BMCLoginRefused(BMCError):
    """The BMC does not accept the user name or the password."""


class BMCCertificateError(BMCError):
    """The BMC's TLS certificate could not be verified."""


class BMCLicenceMissing(BMCError):
    """The BMC has the feature, but not the licence that unlocks it."""


class AgentError(Error):
    """The agent in a node's ramdisk failed a command."""

    status = 502


class AgentUnreachable(AgentError):
    pass


class ImageError(Error):
    """An image could not be fetched, or is not fit for use."""

    status = 400


class StepFailed(Error):
    pass


class ConfigurationError(Error):
    """The service cannot start as configured."""


class LeaseLost(Error):
    """Another conductor has taken the node; this one must neither write nor act."""

    status = 409


def portable(error: Error, message: str) -> Error:
    """`error` as the nearest class of this module, which both ends of an RPC know."""
    kind = next(kind for kind in type(error).__mro__ if globals().get(kind.__name__) is kind)
    return kind(message)

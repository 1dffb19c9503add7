"""Finding the API and logging in, in the same way for every command."""

import argparse
import json
import os
from typing import Any
from urllib.parse import urlsplit

import requests
from keystoneauth1 import exceptions, session

from ironic_lite import errors, redaction

DEFAULT_ENDPOINT = "http://127.0.0.1:6385"
_CLOUD_VARIABLES = ("OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE", "OS_ENDPOINT")
_ERROR_BY_STATUS = {
    400: errors.Invalid,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    410: errors.Gone,
    **dict.fromkeys((502, 503, 504), errors.Unavailable),
}


class Connection:
    """Every failure is an `errors.Error`; one that may pass is `errors.Unavailable`."""

    def __init__(self, endpoint: str, keystone_session: session.Session | None = None) -> None:
        self.endpoint = endpoint.rstrip("/").removesuffix("/v1")
        self.label = redaction.text(self.endpoint)
        try:
            parts = urlsplit(endpoint)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise errors.Invalid(f"The endpoint must be a URL such as {DEFAULT_ENDPOINT}, not {self.label}.")
        self._session = keystone_session or session.Session()

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> requests.Response:
        """`path` is below /v1, and `options` are those of requests."""
        headers = {"X-OpenStack-Ironic-API-Version": "latest"} | options.pop("headers", {})
        options.setdefault("timeout", 90)
        try:
            response = self._session.request(
                f"{self.endpoint}/v1{path}", method, json=body, headers=headers, raise_exc=False, log=False, **options
            )
        except exceptions.SSLError as error:
            raise errors.Error(redaction.text(str(error))) from None
        except exceptions.ConnectionError as error:
            raise errors.Unavailable(
                f"The API at {self.label} cannot be reached. Start the service, or name another with --endpoint "
                f"or --os-cloud. ({redaction.text(str(error))})"
            ) from None
        except exceptions.ClientException as error:
            raise errors.Unauthorized(f"Logging in failed: {error}") from None
        if not response.ok:
            raise _ERROR_BY_STATUS.get(response.status_code, errors.Error)(self._error_message(response))
        return response

    def _error_message(self, response: requests.Response) -> str:
        try:
            return str(json.loads(response.json()["error_message"])["faultstring"])
        except (ValueError, KeyError, TypeError):
            return f"{self.label} answered {response.status_code} {response.reason}."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--endpoint", metavar="URL", help=f"the API; default: by the OS_* variables, else {DEFAULT_ENDPOINT}"
    )
    where.add_argument("--os-cloud", metavar="NAME", help="an entry of clouds.yaml")


def connect(arguments: argparse.Namespace) -> Connection:
    """The credentials of a cloud are never sent to an --endpoint."""
    if arguments.endpoint is not None:
        return Connection(arguments.endpoint)
    if not (arguments.os_cloud or any(map(os.environ.get, _CLOUD_VARIABLES))):
        return Connection(DEFAULT_ENDPOINT)
    import openstack.config
    import yaml

    try:
        cloud = openstack.config.OpenStackConfig().get_one(arguments.os_cloud)
        endpoint = cloud.get_endpoint("baremetal") or cloud.get_session().get_endpoint(
            service_type="baremetal",
            interface=cloud.get_interface("baremetal"),
            region_name=cloud.get_region_name("baremetal") or None,
        )
    except (openstack.exceptions.SDKException, exceptions.ClientException, yaml.YAMLError, OSError) as error:
        raise errors.ConfigurationError(
            f"The cloud in clouds.yaml or the OS_* variables cannot be used: {redaction.text(str(error))}"
        ) from None
    if not endpoint:
        raise errors.ConfigurationError("The cloud names no baremetal endpoint. Set OS_ENDPOINT, or use --endpoint.")
    return Connection(endpoint, cloud.get_session())

"""Finding the API and logging in, in the same way for every command."""

import argparse
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import yaml
from keystoneauth1 import exceptions, session

from ironic_lite import errors, redaction

DEFAULT_ENDPOINT = "http://127.0.0.1:6385"
# The entry of clouds.yaml that `ironic-lite init` writes.
DEFAULT_CLOUD = "ironic-lite"
_CLOUDS_DIRECTORIES = (".", "~/.config/openstack", "/etc/openstack", "/etc/ironic-lite")
_CLOUD_VARIABLES = ("OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE", "OS_ENDPOINT")
_ERROR_BY_STATUS = {
    400: errors.Invalid,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    410: errors.Gone,
    412: errors.PreconditionFailed,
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
            raise errors.Error(
                f"There is no trusted TLS connection to {self.label}. Name its certificate as cacert in clouds.yaml. "
                f"({redaction.text(str(error))})"
            ) from None
        except exceptions.ConnectionError as error:
            raise errors.Unavailable(
                f"The API at {self.label} cannot be reached. Start the service, go to the directory with its "
                f"clouds.yaml, or name another with --endpoint or --os-cloud. ({redaction.text(str(error))})"
            ) from None
        except exceptions.ClientException as error:
            raise errors.Unauthorized(f"Logging in failed: {error}") from None
        if response.status_code == errors.Unauthorized.status:
            raise errors.Unauthorized(f"{self._error_message(response)} Check the login in clouds.yaml.")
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
        "--endpoint",
        metavar="URL",
        help=f"the API; default: by the OS_* variables, else the cloud {DEFAULT_CLOUD}, else {DEFAULT_ENDPOINT}",
    )
    where.add_argument("--os-cloud", metavar="NAME", help="an entry of clouds.yaml")


def _file_with_cloud(name: str) -> str | None:
    """The OpenStack clients read only the first clouds.yaml that exists, which may be about other clouds."""
    named = os.environ.get("OS_CLIENT_CONFIG_FILE")
    for path in [Path(named)] if named else [Path(each, "clouds.yaml").expanduser() for each in _CLOUDS_DIRECTORIES]:
        try:
            content = yaml.safe_load(path.read_bytes())
        except (FileNotFoundError, PermissionError):
            continue
        except (OSError, yaml.YAMLError):
            # The parser's message would quote the file, which holds passwords.
            raise errors.ConfigurationError(f"{path} is not a YAML file. Mend it, or use --endpoint.") from None
        if isinstance(content, dict) and isinstance(content.get("clouds"), dict) and name in content["clouds"]:
            return str(path)
    return None


def connect(arguments: argparse.Namespace) -> Connection:
    """The credentials of a cloud are never sent to an --endpoint."""
    if arguments.endpoint is not None:
        return Connection(arguments.endpoint)
    is_chosen = arguments.os_cloud or any(map(os.environ.get, _CLOUD_VARIABLES))
    name = (arguments.os_cloud or os.environ.get("OS_CLOUD")) if is_chosen else DEFAULT_CLOUD
    path = _file_with_cloud(name) if name == DEFAULT_CLOUD else None
    if not (is_chosen or path):
        return Connection(DEFAULT_ENDPOINT)
    import openstack.config

    try:
        cloud = openstack.config.OpenStackConfig(config_files=[path] if path else None).get_one(name or None)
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

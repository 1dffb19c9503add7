"""The URLs that a booting server is given."""

import re
from urllib.parse import urljoin

from ironic_lite import errors
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.conf.provisioning import BASE_URL
from ironic_lite.drivers import web_root


def files() -> str | None:
    """Where servers get their boot loaders and scripts."""
    return web_root.url() or provisioning_url()


def entry_script() -> str:
    return f"{files()}/boot.ipxe"


def fallback_script() -> str | None:
    """None also if it is a relative path and there is no web server to hold it."""
    script = CONF.pxe.ipxe_fallback_script
    if script and web_root.url():
        return str(urljoin(f"{web_root.url()}/", script))
    return script if script and "://" in script else None


def api_for_agent(*, on_media: bool) -> str:
    external = CONF.deploy.external_callback_url if on_media else None
    url = external or CONF.service_catalog.endpoint_override or provisioning_url()
    if not url:
        raise errors.Invalid(
            f"Conductor {CONF.host} has no URL for the agent to call: "
            "set my_ip, or [service_catalog] endpoint_override to the API's URL."
        )
    return _api_root(url, "[service_catalog] endpoint_override")


def inspection_callback(*, on_media: bool) -> str:
    override = CONF.inspector.callback_endpoint_override
    root = _api_root(override, "[inspector] callback_endpoint_override") if override else None
    return f"{root or api_for_agent(on_media=on_media)}/v1/continue_inspection"


def _api_root(url: str, option: str) -> str:
    if not re.fullmatch(BASE_URL, url):
        raise errors.Invalid(f"{option} must be an http or https URL with no login and no query.")
    # The agent adds the version itself.
    return url.rstrip("/").removesuffix("/v1")

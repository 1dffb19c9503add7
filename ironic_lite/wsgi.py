"""The API for a WSGI server such as uWSGI or mod_wsgi: `ironic_lite.wsgi:application`.

The server's arguments for the application, such as uWSGI's `pyargv`, may name the configuration with --config-file.
"""

import logging
import sys

from ironic_lite.api import app
from ironic_lite.conf import CONF
from ironic_lite.httpd.gateway import Application
from ironic_lite.httpd.wsgi_bodies import BodyReader
from ironic_lite.rpc import client
from ironic_lite.runtime import frontend, option_check, process

LOG = logging.getLogger(__name__)


def _build() -> Application:
    # Some servers, such as gunicorn, leave their own arguments here.
    arguments = sys.argv[1:] if any(word.startswith(("--config-file", "--config-dir")) for word in sys.argv) else []
    process.configure(arguments, "ironic-lite-api")
    option_check.check_at_start_in_a_cluster()
    option_check.warn_of_unknown_options()
    if CONF.api.enable_ssl_api:
        LOG.warning("[api] enable_ssl_api has no effect under a WSGI server. Give that server the certificate")
    frontend.require_login_choice("A WSGI server decides who can reach the API")
    api = frontend.build()
    process.join_cluster()
    client.prepare()
    return BodyReader(api, app.error_response)


application = _build()

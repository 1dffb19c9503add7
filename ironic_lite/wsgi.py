"""The API for a WSGI server such as uWSGI or mod_wsgi: `ironic_lite.wsgi:application`.

The server's arguments for the application, such as uWSGI's `pyargv`, may name the configuration with --config-file.
"""

import sys

from ironic_lite.api import app
from ironic_lite.httpd.gateway import Application
from ironic_lite.httpd.wsgi_bodies import BodyReader
from ironic_lite.rpc import client
from ironic_lite.runtime import frontend, process


def _build() -> Application:
    # Some servers, such as gunicorn, leave their own arguments here.
    arguments = sys.argv[1:] if any(word.startswith(("--config-file", "--config-dir")) for word in sys.argv) else []
    process.configure(arguments, "ironic-lite-api")
    frontend.require_login_choice("A WSGI server decides who can reach the API")
    api = frontend.build()
    process.join_cluster()
    client.prepare()
    return BodyReader(api, app.error_response)


application = _build()

"""A real Glance on loopback, with its file store and no Keystone, from a virtual environment of its own."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
import requests

VENV = Path(__file__).parent.parent / ".venv-glance"
INSTALL = "make .venv-glance/ready"

CONFIG = """
[DEFAULT]
enabled_backends = local:file
[database]
connection = sqlite:///{directory}/glance.db
[glance_store]
default_backend = local
[local]
filesystem_store_datadir = {directory}/images
[os_glance_staging_store]
filesystem_store_datadir = {directory}/staging
[os_glance_tasks_store]
filesystem_store_datadir = {directory}/tasks
[image_format]
require_image_format_match = false
[paste_deploy]
config_file = {directory}/glance-api-paste.ini
[oslo_policy]
policy_file = {directory}/policy.yaml
"""

# Without Keystone nobody has a role, so the rules that ask for one are opened.
RULES = """add_image get_image get_images modify_image delete_image publicize_image communitize_image
upload_image download_image add_member get_member get_members delete_member deactivate
get_image_location set_image_location delete_image_location"""


class Glance:
    def __init__(self, directory):
        if not (VENV / "bin/waitress-serve").exists():
            pytest.skip(f"needs Glance: {INSTALL}")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._log = directory / "glance.log"
        config = directory / "glance-api.conf"
        config.write_text(CONFIG.format(directory=directory))
        (directory / "glance-api-paste.ini").write_text((VENV / "etc/glance/glance-api-paste.ini").read_text())
        (directory / "policy.yaml").write_text("".join(f'{rule}: "@"\n' for rule in RULES.split()))
        with self._log.open("w") as log:
            output = {"stdout": log, "stderr": log}
            subprocess.run([VENV / "bin/glance-manage", "--config-file", config, "db_sync"], **output)
            self._process = subprocess.Popen(
                [VENV / "bin/waitress-serve", f"--listen=127.0.0.1:{port}", "glance.wsgi.api:application"],
                env=os.environ | {"OS_GLANCE_CONFIG_DIR": str(directory)},
                **output,
            )
        try:
            self._wait()
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._process.kill()
        self._process.wait()

    def call(self, method, path, **arguments):
        response = requests.request(method, f"{self.url}/v2/{path}", timeout=60, **arguments)
        assert response.ok, response.text + self._log.read_text()[-1500:]
        return response

    def add(self, data, **properties):
        """Create an image, with no data if `data` is None, and return its id."""
        defaults = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
        image = self.call("POST", "images", json=defaults | properties).json()["id"]
        if data is not None:
            binary = {"Content-Type": "application/octet-stream"}
            self.call("PUT", f"images/{image}/file", data=data, headers=binary)
        return image

    def change(self, image, **properties):
        patch = [{"op": "replace", "path": f"/{name}", "value": value} for name, value in properties.items()]
        kind = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        self.call("PATCH", f"images/{image}", json=patch, headers=kind)

    def _wait(self):
        deadline, pause = time.monotonic() + 120, 0.05
        while True:
            assert self._process.poll() is None and time.monotonic() < deadline, self._log.read_text()[-1500:]
            try:
                return self.call("GET", "images")
            except requests.ConnectionError:
                time.sleep(pause := min(pause * 1.5, 0.5))

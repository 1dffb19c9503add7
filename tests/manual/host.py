"""The machine that the reader sits at."""

import hashlib
import shutil
import ssl
import subprocess

from ironic_lite.simulator.disk import build_qcow2
from tests.manual.forking import ForkingProgram
from tests.manual.isolation import SYSTEM_PATH, example_hosts
from tests.origin import Origin
from tests.site import CONTENT


class Host:
    """What all pages share: the programs, one certificate for every host, and a web server with the example files."""

    def __init__(self, directory):
        self.directory, self.home = directory, directory / "home"
        self.work, self.etc = self.home / "site", directory / "etc"
        self.work.mkdir(parents=True)
        (directory / "bin").mkdir()
        self.certificate, self.key = directory / "hosts.crt", directory / "hosts.key"
        self.env = {
            "PATH": f"{directory}/bin:{SYSTEM_PATH}",
            "HOME": str(self.home),
            "PWD": str(self.work),
            "TMPDIR": str(directory),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            **dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"], str(self.certificate)),
        }
        self.programs = [ForkingProgram(directory / "bin", name, self.env) for name in ("ironic-lite", "openstack")]
        self.tls = self._make_certificate()
        self.origin = Origin(tls=self.tls)
        self.origin.stop()
        self.origin.port = 443
        self.origin.start()
        build_qcow2(directory / "os.qcow2", CONTENT)
        self.image = (directory / "os.qcow2").read_bytes()

    def _make_certificate(self):
        hosts = example_hosts()
        names = [f"DNS:{name}" for name in hosts] + [f"IP:{address}" for address in set(hosts.values())]
        request = "openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        files = ["-addext", f"subjectAltName={','.join(names)}", "-out", self.certificate, "-keyout", self.key]
        subprocess.run([*request.split(), "-subj", "/CN=tests", *files], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def publish(self, files):
        """Serve the files at every example host, and list them in SHA256SUMS."""
        for name, data in files.items():
            self.origin.add(name, data)
        served = {name: file.data for name, file in self.origin.files.items()}
        sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in served.items())
        self.origin.add("SHA256SUMS", sums.encode())

    def close(self):
        for program in self.programs:
            program.close()

    def reset(self):
        """Leave nothing of the last page."""
        for program in self.programs:
            program.end_commands()
        self.origin.files.clear()
        for path in (self.etc / "ironic-lite", self.directory / "scratch"):
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
        # The working directory itself stays, because the programs that are kept ready are in it.
        subprocess.run(["find", self.home, "-mindepth", "1", "!", "-path", self.work, "-delete"], check=True)

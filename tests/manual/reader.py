"""Somebody who follows one page, with a service and simulated servers of their own."""

import configparser
import re
import shutil
import signal
from contextlib import ExitStack

from ironic_lite.simulator import Fleet
from ironic_lite.simulator.redfish.firmware import build_firmware
from tests.manual import elsewhere
from tests.manual.forking import PARSE_ONLY
from tests.manual.isolation import ADDRESSES
from tests.manual.terminal import PASSWORD, Terminal
from tests.service import Api, NodeClient

SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB reader"
SERVE = "ironic-lite serve --config-file ironic-lite.conf"
_R750 = {"manufacturer": "Dell Inc.", "product_name": "PowerEdge R750"}
# The commands that stay until Ctrl-C, and what each prints when it is ready.
_STAYING = {"ironic-lite watch": "Watching", "ironic-lite demo": "Ctrl-C"}


class Reader(ExitStack):
    def __init__(self, host, page):
        super().__init__()
        host.reset()
        self.host, self.page, self.work = host, page, host.work
        self.scratch = host.directory / "scratch"
        self.left = list(page.commands)
        self.terminal = Terminal(host.env, self.scratch)
        # The service has a terminal of its own, which the page's variables do not reach.
        self.service_terminal = Terminal(host.env, self.work.parent)
        self.service = None
        self.api = Api("http://127.0.0.1:6385")
        self.fleet = self.enter_context(Fleet(self.scratch / "fleet", boot_url="http://127.0.0.1:6386/boot.ipxe"))
        self.callback(self.terminal.close)
        self.callback(self.service_terminal.close)
        # Regular expressions for what the reader would not type as it stands, and what is typed instead.
        self.placeholders = ADDRESSES | {
            r"(?<=PASSWORD=)\.\.\.": PASSWORD,
        }
        images = dict.fromkeys(["os.qcow2", "debian-12.qcow2"], host.image)
        ramdisk = {"agent.kernel": b"kernel" * 1000, "agent.initramfs": b"ramdisk" * 1000}
        host.publish(images | ramdisk | {"bios-2.4.bin": build_firmware("bios", "2.4")})
        self.write("../.ssh/id_ed25519.pub", f"{SSH_KEY}\n")
        # Without this, curl succeeds whatever the answer is.
        self.write("../.curlrc", "fail\nno-progress-meter\n")

    def write(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def configure(self, text="", **groups):
        config = configparser.ConfigParser(default_section="none", interpolation=None)
        config.read(self.work / "ironic-lite.conf")
        config.read_string(text)
        config.read_dict(groups)
        with (self.work / "ironic-lite.conf").open("w") as file:
            config.write(file)

    def _name_ramdisk(self):
        agent = "https://mirror.example/agent"
        self.configure(conductor={"deploy_kernel": f"{agent}.kernel", "deploy_ramdisk": f"{agent}.initramfs"})

    def set_up(self, **groups):
        """A service without a login, whose configuration the commands find by themselves."""
        self.configure(DEFAULT={"state_path": self.work / "state", "my_ip": "127.0.0.1", "host": "conductor-7"})
        self.configure(**groups)
        self._name_ramdisk()
        (self.host.etc / "ironic-lite/ironic-lite.conf").symlink_to(self.work / "ironic-lite.conf")
        self.terminal.env |= {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": self.api.url}

    def set_up_with_init(self):
        """A service as the tutorial leaves it, with TLS, a login and encrypted secrets."""
        self.terminal.run(f"echo {PASSWORD} | ironic-lite init --address 127.0.0.1 --password-stdin --yes")
        self._name_ramdisk()
        shutil.copy(self.host.certificate, self.work / "tls.crt")
        shutil.copy(self.host.key, self.work / "tls.key")
        self.api = Api("https://127.0.0.1:6385")
        self.api.session.auth, self.api.session.verify = ("admin", PASSWORD), str(self.host.certificate)

    def start_service(self, command=SERVE):
        self.stop_service()
        self.service = self.service_terminal.start(command, "The API is at")

    def stop_service(self):
        if self.service:
            self.api.session.close()
            self.service.terminate()
            assert self.service.wait(120) == 0, self.service_terminal.screens
            self.service = None

    def rack(self, address=None, bmc="redfish", **options):
        """A simulated R750. With an address, its BMC is on the protocol's usual port."""
        if address:
            usual = {"bmc_port": 443, "bmc_tls": self.host.tls} if bmc == "redfish" else {"bmc_port": 623}
            options = usual | {"bmc_address": self.typed(address)} | options
        server = self.fleet.add(bmc=bmc, **{"password": PASSWORD} | options)
        server.options.inventory = {"system_vendor": _R750 | {"serial_number": server.serial}}
        return server

    def enrol(self, name="web1", server=None, **fields):
        """A server and its node, which is ready to be deployed."""
        server = server or self.rack()
        image = {
            "image_source": "https://mirror.example/os.qcow2",
            "image_checksum": "https://mirror.example/SHA256SUMS",
        }
        defaults = {"name": name, "driver_info": server.driver_info, "instance_info": image, "extra": {"rack": "r1"}}
        node = self.api.create_node(server.driver, **defaults | fields)
        self.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
        self.placeholders.setdefault(r"NODE_UUID", node.uuid)
        return server, node

    def node(self, name):
        return NodeClient(self.api, self.api.get(f"/nodes/{name}")["uuid"])

    def typed(self, text):
        for placeholder, value in self.placeholders.items():
            text = re.sub(placeholder, value, text)
        return text

    def follow(self, *, before=None, through=None):
        """The output of the page's next commands, up to the one in which the regular expression is found."""
        count = len(self.left)
        if pattern := before or through:
            places = [place for place, command in enumerate(self.left) if re.search(pattern, command.text)]
            assert places, f"The scenario expects a further command with {pattern!r}."
            count = places[0] + bool(through)
        commands, self.left = self.left[:count], self.left[count:]
        return "".join(self._run(command) for command in commands)

    def _run(self, command):
        text = self.typed(command.text)
        if elsewhere.listed(self.page, command):
            text = text.removeprefix("sudo ")
            if text.startswith(("ironic-lite ", "openstack ")):
                self.terminal.run(text, **{PARSE_ONLY: "1"})
            return ""
        if shown_file := re.fullmatch(r"cat (\S+)", text):
            self.write(shown_file[1], self.typed(command.shown))
        if text.startswith("ironic-lite serve"):
            self.start_service(text)
            return ""
        if ready_at := _STAYING.get(" ".join(text.split()[:2])):
            process = self.terminal.start(text, ready_at)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) in (0, 130), self.terminal.screens
            return ""
        return self.terminal.run(text)

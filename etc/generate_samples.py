"""Write ironic-lite.conf.sample and policy.yaml.sample. Run it from the top of the repository."""

from keystoneauth1 import loading
from oslo_config import cfg, generator
from oslo_db.options import database_opts
from oslo_policy import generator as policy_generator

import ironic_lite.db.engine  # noqa: F401 (it sets the defaults of [database])
from ironic_lite import conf
from ironic_lite.api import keystone


def login_options() -> list[cfg.Opt]:
    return [*loading.get_auth_common_conf_options(), *loading.get_auth_plugin_conf_options("password")]


def client_options() -> list[cfg.Opt]:
    return [*loading.get_session_conf_options(), *loading.get_adapter_conf_options(include_deprecated=False)]


# The service registers these on first use, to start quickly, so its entry point does not list them.
options = [
    *conf.list_options(),
    *((group, [*login_options(), *client_options()]) for group in ("glance", "neutron", "nova")),
    ("keystone_authtoken", loading.get_auth_plugin_conf_options("password")),
]
conf.list_options = lambda: iter(options)
cfg.set_defaults(keystone.auth_token.AUTH_TOKEN_OPTS[0][1], **keystone.DEFAULTS)
conf.CONF.set_override("state_path", "$$state_path")
cfg.set_defaults(database_opts, **conf.CONF.database)
generator.main(["--config-file", "etc/config-generator.conf"])
policy_generator.generate_sample(["--config-file", "etc/policy-generator.conf"], cfg.ConfigOpts())

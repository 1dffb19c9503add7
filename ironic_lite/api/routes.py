"""Every route of the API, and the applications that serve them."""

from collections.abc import Callable
from typing import Any

from ironic_lite.api import auth
from ironic_lite.api.app import Application
from ironic_lite.api.resources import (
    agent,
    aggregates,
    allocations,
    audit,
    baselines,
    chassis,
    conductors,
    deploy_templates,
    discovery,
    drivers,
    events,
    fleet,
    inspection_rules,
    monitoring,
    node_actions,
    node_console,
    node_facts,
    node_management,
    node_records,
    node_settings,
    node_states,
    nodes,
    notifications,
    overview,
    passthru,
    pause,
    portgroups,
    ports,
    rollouts,
    runbooks,
    runs,
    timeline,
    tokens,
    traits,
    ui,
    vifs,
    volumes,
    webhooks,
)

ROUTES = discovery.with_discovery(
    [
        *agent.ROUTES,
        *audit.ROUTES,
        *tokens.ROUTES,
        *aggregates.ROUTES,
        *allocations.ROUTES,
        *baselines.ROUTES,
        *chassis.ROUTES,
        *conductors.ROUTES,
        *deploy_templates.ROUTES,
        *drivers.ROUTES,
        *events.ROUTES,
        *fleet.ROUTES,
        *inspection_rules.ROUTES,
        *monitoring.ROUTES,
        *node_actions.ROUTES,
        *node_console.ROUTES,
        *node_facts.ROUTES,
        *node_management.ROUTES,
        *node_records.ROUTES,
        *node_settings.ROUTES,
        *node_states.ROUTES,
        *nodes.ROUTES,
        *notifications.ROUTES,
        *overview.ROUTES,
        *passthru.ROUTES,
        *pause.ROUTES,
        *portgroups.ROUTES,
        *ports.ROUTES,
        *rollouts.ROUTES,
        *runbooks.ROUTES,
        *timeline.ROUTES,
        *traits.ROUTES,
        *ui.ROUTES,
        *vifs.ROUTES,
        *runs.ROUTES,
        *volumes.ROUTES,
        *webhooks.ROUTES,
    ]
)


def build() -> Callable[..., Any]:
    auth.check_configuration()
    return Application(ROUTES)


def build_for_agents() -> Application:
    return Application([route for route in ROUTES if route.public and not route.path.startswith("/ui")])

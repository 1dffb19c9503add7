"""Runs get a table of their own. The work that is in flight moves there from the nodes' rows."""

import time
import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID, Json

revision = "0009"
down_revision = "0008"

_TOO_OLD = "this_conductor_is_too_old_upgrade_it"
_CAN_READ_RUNS = "run_format > 0 OR alive_until <= updated_at"
_PAGE = 200

_nodes = sa.table(
    "nodes",
    *(sa.column(name) for name in ("id", "uuid", "last_error", "reservation", "fence", "active_runs", "power_change")),
    *(sa.column(name, Json()) for name in ("work", "power_request", "ramdisk", "driver_internal_info")),
    sa.column("wake_at", TIME),
)


def upgrade() -> None:
    runs = op.create_table(
        "node_runs",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("flow", sa.String(32), nullable=False),
        sa.Column("request_id", sa.String(64)),
        sa.Column("user", NAME),
        sa.Column("project", NAME),
        sa.Column("finished_at", TIME),
        sa.Column("format", sa.Integer(), nullable=False),
        sa.Column("state", Json(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_node_runs_uuid"),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_node_runs_node_uuid", ondelete="CASCADE"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_node_runs_node_uuid", "node_runs", ["node_uuid"])
    op.add_column("nodes", sa.Column("active_runs", sa.String(128), nullable=False, server_default=""))
    op.add_column("nodes", sa.Column("power_change", sa.String(20)))
    op.add_column("nodes", sa.Column("interrupted_at", sa.Double()))
    op.add_column("nodes", sa.Column("last_commit_id", sa.BigInteger()))
    _shut_out_old_conductors()
    _move_work(runs)


def _shut_out_old_conductors() -> None:
    """They accept any newer schema, but would not see the runs. Now they can neither register nor renew."""
    op.execute("UPDATE conductors SET alive_until = updated_at WHERE alive_until > updated_at")
    if op.get_bind().dialect.name == "sqlite":
        # SQLite can add a constraint only with a column.
        op.execute(
            "ALTER TABLE conductors ADD COLUMN run_format INTEGER NOT NULL DEFAULT '0' "
            f"CONSTRAINT {_TOO_OLD} CHECK ({_CAN_READ_RUNS})"
        )
    else:
        op.add_column("conductors", sa.Column("run_format", sa.Integer(), nullable=False, server_default="0"))
        op.create_check_constraint(_TOO_OLD, "conductors", _CAN_READ_RUNS)


def _move_work(runs: sa.Table) -> None:
    connection, last = op.get_bind(), 0
    in_use = sa.or_(*(sa.type_coerce(_nodes.c[name], TEXT) != "{}" for name in ("work", "power_request", "ramdisk")))
    query = sa.select(_nodes).where(in_use | _nodes.c.reservation.is_not(None)).order_by(_nodes.c.id).limit(_PAGE)
    while page := connection.execute(query.where(_nodes.c.id > last)).all():
        last = page[-1].id
        for node in page:
            now = datetime.now(UTC).replace(tzinfo=None)
            moved = [_provisioning_run(node)] if "flow" in node.work else []
            moved += [_power_run(node.power_request)] if node.power_request else []
            for run in moved:
                run |= {"uuid": str(uuid.uuid4()), "created_at": now, "node_uuid": node.uuid, "format": 1}
                connection.execute(runs.insert(), run)
            ramdisk = {key: value for key, value in node.ramdisk.items() if key != "run"}
            changes = {
                "work": {},
                "power_request": {},
                "ramdisk": ramdisk | {"powered_on_at": time.time()} if "booted_by" in ramdisk else ramdisk,
                "active_runs": " ".join(run["uuid"] for run in moved),
                "power_change": node.work.get("powering"),
                # An old conductor that was only frozen must find its leases gone.
                "reservation": None,
                "fence": node.fence + 1,
                "wake_at": now if moved or "powering" in node.work else None,
            }
            connection.execute(_nodes.update().where(_nodes.c.id == node.id), changes)


def _power_run(request: dict[str, Any]) -> dict[str, Any]:
    target = request["target"]
    progress = {"shutdown_by": request["shutdown_by"]} if "shutdown_by" in request else {}
    if request.get("down") and target == "soft rebooting":
        progress["is_off"] = True
    state = {
        "request": {"type": "power", "target": target, "timeout": request.get("timeout")},
        "summary": f'the power request "{target}"',
        "progress": progress,
    }
    return {"flow": "power", "state": state}


def _provisioning_run(node: sa.Row[Any]) -> dict[str, Any]:
    work, flow = node.work, node.work["flow"]
    steps = [_step(step) for step in node.driver_internal_info.get(f"{flow}_steps", ())]
    cursor = node.driver_internal_info.get(f"{flow}_step_index", 0)
    for step in steps[:cursor]:
        step["status"] = "succeeded"
    if work.get("called"):
        steps[cursor] |= {"status": work["called"], "started_at": work["step_started"]}
    state = {
        "phase": work["phase"],
        "request": _request(work),
        "steps": steps,
        "cursor": cursor,
        "progress": work.get("progress", {}),
        "abort_requested": bool(work.get("abort")),
    }
    if waiting := work.get("waiting"):
        # The node is woken at once, and its step then says again what kind of wait this is.
        reason = waiting["for"].partition("; ")[0]
        state["waiting"] = {
            "kind": "other",
            "reason": reason,
            "since": waiting["since"],
            "alive_at": waiting["alive_at"],
        }
    if work["phase"] == "recover":
        # Without a failure it was aborted, and the node has been moved to its failed state already.
        failure = work.get("failure")
        state |= {
            "result": "failed" if failure and not work.get("abort") else "aborted",
            "error": failure or node.last_error or "It was aborted on request.",
            "end_is_reported": not failure,
        }
    caller = work.get("caller", {})
    who = {"request_id": caller.get("request_id"), "user": caller.get("user_id"), "project": caller.get("project_id")}
    return {"flow": flow, "state": state, **who}


def _request(work: dict[str, Any]) -> dict[str, Any] | None:
    if work["flow"] == "rescue":
        return {"type": "rescue", "password_hash": work["password_hash"]}
    if work["flow"] not in ("deploy", "clean", "service"):
        return None
    return {
        "type": "steps",
        "requested": work["requested"],
        "automatic": work["automatic"],
        "kept": [_step(step) for step in work["kept"]] if "kept" in work else None,
        "agent": dict(zip(("version", "managers"), work["agent"], strict=True)) if "agent" in work else None,
        "agent_changes": work.get("restarts", 0),
    }


def _step(old: dict[str, Any]) -> dict[str, Any]:
    """Steps did not declare their effects, so these err on the safe side."""
    interface, name = old["interface"], old["step"]
    effects = {
        "destroys_data": interface == "raid" or name.startswith("erase") or name in ("write_image", "burnin_disk"),
        "stops_instance": name not in ("hold", "pause", "power_on"),
        "must_finish": not old.get("abortable"),
    }
    return old | {"priority": int(old.get("priority") or 0), "effects": effects}

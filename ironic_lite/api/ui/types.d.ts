// The shapes of the API's replies, as far as the scripts read them. Only the type checker reads this file.

type Time = string;
type Child = Node | string | number | boolean | null | undefined | Child[];
type Query = Record<string, string | number | boolean | null | undefined>;

/** What the address names: `#/nodes/ID?QUERY`. */
interface Place { id: string; query: URLSearchParams }
type View = (root: HTMLElement, signal: AbortSignal, place: Place) => void;

interface Caller {
  login: "none" | "password" | "token" | "keystone";
  user: string | null;
  user_name: string | null;
  role: string | null;
  roles: string[];
  scope: "system" | "project";
  project: string | null;
  token_uuid: string | null;
  roles_file_error?: string | null;
  may: { always: string[]; as_owner: string[]; as_lessee: string[] };
}

interface Changes { cursor: number; time: Time; complete: boolean; nodes: string[]; resources: string[] }
interface Vocabulary { fields: string[]; fields_with_keys: string[]; provision_states: string[]; longest_selector: number }
interface Counts { total: number; counts: { value: string | null; count: number }[]; values_left_out: number }

// Nodes

type Condition = "failed" | "held" | "busy" | "rescued" | "active" | "available" | "maintenance" | "idle";

interface Named { uuid: string; name: string | null }

interface BriefNode extends Named {
  description: string | null;
  driver: string;
  resource_class: string | null;
  conductor_group: string;
  owner: string | null;
  lessee: string | null;
  health: string | null;
  provision_state: string;
  provision_updated_at: Time | null;
  power_state: string | null;
  target_power_state: string | null;
  maintenance: boolean;
  maintenance_reason: string | null;
  last_error: string | null;
}

interface FleetNode extends BriefNode {
  condition: Condition;
  failure: string | null;
  make: string | null;
  model: string | null;
  "firmware.bios": string | null;
  "firmware.bmc": string | null;
}

interface FullNode extends BriefNode {
  conductor: string | null;
  instance_name: string | null;
  instance_uuid: string | null;
  instance_info: Record<string, unknown>;
  parent_node: string | null;
  traits: string[];
  fault: string | null;
  protected: boolean;
  protected_reason: string | null;
  retired: boolean;
  retired_reason: string | null;
  inspection_finished_at: Time | null;
  driver_internal_info: Record<string, unknown>;
}

interface Effects { destroys_data: boolean; stops_instance: boolean; must_finish: boolean }
interface StepName { interface: string; step: string }
interface RequestedStep extends StepName { args: Record<string, unknown> | null }

interface RunStep extends RequestedStep, Effects {
  in_band: boolean;
  status: "pending" | "running" | "waiting" | "succeeded" | "failed" | "aborted" | "skipped";
  started_at: Time | null;
  finished_at: Time | null;
}

interface OfferedStep extends StepName, Effects {
  description: string | null;
  in_band: boolean;
  args: { properties?: Record<string, { type?: unknown }> } | null;
  argsinfo: Record<string, { required?: boolean; description?: string | null } | null>;
}

interface StepPreview { steps: (StepName & Effects)[]; refusal: string | null }

interface Action extends Effects {
  name: string;
  refusal: string | null;
  steps: RunStep[];
  cautions: { kind: string; text: string }[];
}

/** A node with what may be asked of it, and the ETag of the node that all this is true of. */
interface Offer {
  node: FullNode;
  etag: string;
  condition: Condition;
  failure: string | null;
  has_instance: boolean;
  instance_down: string | null;
  actions: Action[];
}

interface Explanation {
  summary: string;
  deadline: Time | null;
  resumes_at: Time | null;
  last_seen: string | null;
  likely_cause: string | null;
}

interface Run {
  uuid: string;
  flow: string;
  summary: string | null;
  requested_by: { user: string | null };
  created_at: Time;
  finished_at: Time | null;
  result: "succeeded" | "failed" | "aborted" | null;
  error: string | null;
  waiting_for: { reason: string } | null;
  steps: RunStep[];
}

interface HistoryEntry {
  created_at: Time;
  severity: string;
  event: string;
  event_type: string;
  user: string | null;
}

interface Facts {
  facts: Record<string, { value: unknown; read_at: Time | null; error: string | null }>;
  bmc: { reachable: boolean | null; since: Time | null; error: string | null };
}

interface Port {
  address: string;
  pxe_enabled: boolean;
  physical_network: string | null;
  local_link_connection: Record<string, string> | null;
}

// Rollouts and baselines

type TurnStatus = "pending" | "running" | "succeeded" | "failed" | "skipped";
type RolloutTarget = "pause" | "resume" | "retry" | "cancel";

interface Rollout {
  uuid: string;
  name: string;
  owner: string | null;
  where: string;
  state: "running" | "paused" | "done" | "cancelled";
  targets: RolloutTarget[];
  paused_reason: string | null;
  counts: Record<TurnStatus, number>;
  total: number;
  steps: RequestedStep[] | null;
  runbook: string | null;
  baseline: string | null;
  deploy: { image: string; rebuild: boolean } | null;
  max_parallel: number;
  spread_by: string | null;
  spread_limit: number;
  canary: number;
  max_failures: number;
  window: { days: string[]; hours: string | null; timezone: string } | null;
  created_by: { user: string | null };
  created_at: Time;
  finished_at: Time | null;
  waiting_until: Time | null;
  estimated_end: Time | null;
}

interface Turn extends Named {
  position: number;
  status: TurnStatus;
  stage: string | null;
  action: string | null;
  canary: boolean;
  reason: string | null;
  spread_value: string | null;
  run: string | null;
  steps: RequestedStep[] | null;
  started_at: Time | null;
  finished_at: Time | null;
}

interface Plan extends Rollout { nodes: Turn[]; warnings: string[]; effects: Effects | null; plan_tag: string }

interface FirmwareImage { component: string; version: string; url: string; checksum?: string }

interface Baseline {
  uuid: string;
  name: string;
  description: string | null;
  owner?: string | null;
  where: string;
  firmware: FirmwareImage[];
  bios: Record<string, string | number | boolean>;
}

type DriftStatus = "different" | "unknown" | "matching";

interface DriftNode extends Named {
  status: DriftStatus;
  differences: { field: string; wanted: unknown; found: unknown }[];
  reason: string | null;
  read_at: Time | null;
}

interface Drift { nodes: DriftNode[]; counts: Record<DriftStatus, number> }

// The service

interface Conductor { hostname: string; alive: boolean; conductor_group: string; drivers: string[]; updated_at: Time }

interface CachedCopy {
  host: string;
  status: string;
  bytes_done: number;
  bytes_total: number | null;
  expires_at: Time | null;
  error: string | null;
}

interface CachedImage {
  id: string;
  requested_at: Time;
  unfinished: number;
  cached: number;
  copies: CachedCopy[];
  hosts_not_asked: string[];
}

interface Token { uuid: string; name: string; user: string; role: string; project: string | null; expires_at: Time }

interface Webhook {
  uuid: string;
  url: string;
  events: string[];
  where: string | null;
  lag: number;
  lag_seconds: number;
  failures: number;
  last_error: string | null;
}

interface AuditRecord {
  uuid: string;
  time: Time;
  user: string | null;
  user_name: string | null;
  address: string | null;
  method: string;
  path: string;
  status: number;
  node_uuid: string | null;
  node_name: string | null;
  body: Record<string, unknown> | null;
  changes: unknown[] | null;
}

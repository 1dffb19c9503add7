-- A dump of the database of a service at revision 0006, killed while the bus, Nova and a pre-caching request were owed work.
BEGIN TRANSACTION;
CREATE TABLE aggregates (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	name VARCHAR(255) NOT NULL,
	availability_zone VARCHAR(255),
	hosts TEXT NOT NULL,
	CONSTRAINT uq_aggregates_name UNIQUE (name),
	CONSTRAINT uq_aggregates_uuid UNIQUE (uuid)
);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0006');
CREATE TABLE allocations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	name VARCHAR(255),
	node_uuid VARCHAR(36),
	state VARCHAR(16) NOT NULL,
	last_error TEXT,
	owner VARCHAR(255),
	resource_class VARCHAR(255),
	traits TEXT NOT NULL,
	candidate_nodes TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT fk_allocations_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_allocations_name UNIQUE (name),
	CONSTRAINT uq_allocations_node_uuid UNIQUE (node_uuid),
	CONSTRAINT uq_allocations_uuid UNIQUE (uuid)
);
CREATE TABLE chassis (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	description VARCHAR(255),
	extra TEXT NOT NULL,
	CONSTRAINT uq_chassis_uuid UNIQUE (uuid)
);
CREATE TABLE conductor_hardware_interfaces (
	conductor_id INTEGER NOT NULL,
	hardware_type VARCHAR(255) NOT NULL,
	interface_type VARCHAR(16) NOT NULL,
	interface_name VARCHAR(255) NOT NULL,
	"default" BOOLEAN NOT NULL,
	PRIMARY KEY (conductor_id, hardware_type, interface_type, interface_name),
	CONSTRAINT fk_conductor_hardware_interfaces_conductor_id FOREIGN KEY(conductor_id) REFERENCES conductors (id) ON DELETE CASCADE
);
CREATE TABLE conductors (
	id INTEGER NOT NULL,
	hostname VARCHAR(255) NOT NULL,
	conductor_group VARCHAR(255) NOT NULL,
	drivers TEXT NOT NULL,
	rpc_version VARCHAR(16) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME NOT NULL,
	alive_until DATETIME NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT uq_conductors_hostname UNIQUE (hostname)
);
INSERT INTO "conductors" VALUES(1,'test','','["fake-hardware","ipmi","manual-management","redfish"]','1.1','2020-01-01 05:12:44.545288','2020-01-01 05:12:53.460241','2020-01-01 05:13:13.460270');
CREATE TABLE deploy_templates (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	name VARCHAR(255) NOT NULL,
	steps TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT uq_deploy_templates_name UNIQUE (name),
	CONSTRAINT uq_deploy_templates_uuid UNIQUE (uuid)
);
CREATE TABLE inspection_rules (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	description VARCHAR(255),
	priority INTEGER NOT NULL,
	phase VARCHAR(16) NOT NULL,
	sensitive BOOLEAN NOT NULL,
	conditions TEXT NOT NULL,
	actions TEXT NOT NULL,
	CONSTRAINT uq_inspection_rules_uuid UNIQUE (uuid)
);
CREATE TABLE node_attachments (
	node_uuid VARCHAR(36) NOT NULL,
	kind VARCHAR(32) NOT NULL,
	content TEXT NOT NULL,
	PRIMARY KEY (node_uuid, kind),
	CONSTRAINT fk_node_attachments_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE
);
INSERT INTO "node_attachments" VALUES('40e38717-33b8-4565-9781-f81c905188d5','nova','6');
CREATE TABLE node_history (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	node_uuid VARCHAR(36) NOT NULL,
	severity VARCHAR(16) NOT NULL,
	event_type VARCHAR(64) NOT NULL,
	event TEXT NOT NULL,
	conductor VARCHAR(255),
	user VARCHAR(255),
	project VARCHAR(255),
	state VARCHAR(20),
	target_provision_state VARCHAR(20),
	duration_seconds INTEGER,
	CONSTRAINT fk_node_history_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_node_history_uuid UNIQUE (uuid)
);
INSERT INTO "node_history" VALUES(1,'c4bc591a-eabe-403e-8764-2ef90b41f7a0','2020-01-01 05:12:45.453313',NULL,'40e38717-33b8-4565-9781-f81c905188d5','INFO','power','The power request "power on" is done.','test',NULL,NULL,'enroll',NULL,NULL);
INSERT INTO "node_history" VALUES(2,'dc36fe38-9789-4310-ba28-c20232a355a5','2020-01-01 05:12:54.764265',NULL,'705d15cf-7402-4e44-be25-0c5cb50ab8f6','INFO','power','The power request "power off" is done.','test',NULL,NULL,'enroll',NULL,NULL);
CREATE TABLE nodes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	name VARCHAR(255),
	description TEXT,
	chassis_uuid VARCHAR(36),
	parent_node VARCHAR(36),
	driver VARCHAR(255) NOT NULL,
	bios_interface VARCHAR(64),
	boot_interface VARCHAR(64),
	console_interface VARCHAR(64),
	deploy_interface VARCHAR(64),
	firmware_interface VARCHAR(64),
	inspect_interface VARCHAR(64),
	management_interface VARCHAR(64),
	network_interface VARCHAR(64),
	power_interface VARCHAR(64),
	raid_interface VARCHAR(64),
	rescue_interface VARCHAR(64),
	storage_interface VARCHAR(64),
	vendor_interface VARCHAR(64),
	driver_info TEXT NOT NULL,
	driver_internal_info TEXT NOT NULL,
	properties TEXT NOT NULL,
	extra TEXT NOT NULL,
	network_data TEXT NOT NULL,
	traits TEXT NOT NULL,
	resource_class VARCHAR(255),
	conductor_group VARCHAR(255) NOT NULL,
	shard VARCHAR(255),
	owner VARCHAR(255),
	lessee VARCHAR(255),
	instance_uuid VARCHAR(36),
	instance_name VARCHAR(255),
	instance_info TEXT NOT NULL,
	allocation_uuid VARCHAR(36),
	power_state VARCHAR(20),
	target_power_state VARCHAR(20),
	provision_state VARCHAR(20) NOT NULL,
	target_provision_state VARCHAR(20),
	provision_updated_at DATETIME,
	last_error TEXT,
	clean_step TEXT NOT NULL,
	deploy_step TEXT NOT NULL,
	service_step TEXT NOT NULL,
	raid_config TEXT NOT NULL,
	target_raid_config TEXT NOT NULL,
	inspection_started_at DATETIME,
	inspection_finished_at DATETIME,
	maintenance BOOLEAN NOT NULL,
	maintenance_reason TEXT,
	fault VARCHAR(32),
	health VARCHAR(32),
	protected BOOLEAN NOT NULL,
	protected_reason TEXT,
	retired BOOLEAN NOT NULL,
	retired_reason TEXT,
	automated_clean BOOLEAN,
	console_enabled BOOLEAN NOT NULL,
	disable_power_off BOOLEAN NOT NULL,
	boot_mode VARCHAR(16),
	secure_boot BOOLEAN,
	reservation VARCHAR(255),
	fence INTEGER NOT NULL,
	wake_at DATETIME,
	work TEXT NOT NULL,
	power_request TEXT NOT NULL,
	ramdisk TEXT NOT NULL,
	agent TEXT NOT NULL,
	CONSTRAINT fk_nodes_chassis_uuid FOREIGN KEY(chassis_uuid) REFERENCES chassis (uuid),
	CONSTRAINT uq_nodes_instance_uuid UNIQUE (instance_uuid),
	CONSTRAINT uq_nodes_name UNIQUE (name),
	CONSTRAINT uq_nodes_uuid UNIQUE (uuid)
);
INSERT INTO "nodes" VALUES(1,'40e38717-33b8-4565-9781-f81c905188d5','2020-01-01 05:12:45.327327','2020-01-01 05:12:45.473244','reported',NULL,NULL,NULL,'fake-hardware','fake','fake','fake','fake','fake','fake','fake','noop','fake','fake','fake','noop','fake','{}','{}','{}','{}','{}','[]',NULL,'',NULL,NULL,NULL,'00000000-0000-4000-8000-000000000001',NULL,'{}',NULL,'power on',NULL,'enroll',NULL,NULL,NULL,'{}','{}','{}','{}','{}',NULL,NULL,0,NULL,NULL,NULL,0,NULL,0,NULL,NULL,0,0,NULL,NULL,NULL,1,NULL,'{}','{}','{}','{}');
INSERT INTO "nodes" VALUES(2,'705d15cf-7402-4e44-be25-0c5cb50ab8f6','2020-01-01 05:12:45.366670','2020-01-01 05:12:54.807475','owed',NULL,NULL,NULL,'fake-hardware','fake','fake','fake','fake','fake','fake','fake','noop','fake','fake','fake','noop','fake','{}','{}','{}','{}','{}','[]',NULL,'',NULL,NULL,NULL,'00000000-0000-4000-8000-000000000002',NULL,'{}',NULL,'power off',NULL,'enroll',NULL,NULL,NULL,'{}','{}','{}','{}','{}',NULL,NULL,0,NULL,NULL,NULL,0,NULL,0,NULL,NULL,0,0,NULL,NULL,NULL,1,NULL,'{}','{}','{}','{}');
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	created_at DATETIME NOT NULL,
	message_id VARCHAR(36) NOT NULL,
	event_type VARCHAR(255) NOT NULL,
	priority VARCHAR(8) NOT NULL,
	publisher_id VARCHAR(300) NOT NULL,
	request_id VARCHAR(64),
	node_uuid VARCHAR(36),
	owner VARCHAR(255),
	lessee VARCHAR(255),
	payload TEXT NOT NULL
, sequence INTEGER, for_bus BOOLEAN);
INSERT INTO "outbox" VALUES(1,'2020-01-01 05:12:45.326949','7c23a15c-eb18-4f29-b086-656f92337aca','baremetal.node.create.start','INFO','ironic-api.test','req-e8417c59-f194-42af-985a-2b253c3dd92e','40e38717-33b8-4565-9781-f81c905188d5',NULL,NULL,'{"ironic_object.name":"NodeCRUDPayload","ironic_object.namespace":"ironic","ironic_object.version":"1.15","ironic_object.data":{"uuid":"40e38717-33b8-4565-9781-f81c905188d5","created_at":null,"updated_at":null,"name":"reported","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000001","power_state":null,"target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","chassis_uuid":null,"driver_info":{},"instance_info":{}}}',NULL,1);
INSERT INTO "outbox" VALUES(2,'2020-01-01 05:12:45.341811','c34df9f7-eb3f-4880-94a5-962833578fdc','baremetal.node.create.end','INFO','ironic-api.test','req-e8417c59-f194-42af-985a-2b253c3dd92e','40e38717-33b8-4565-9781-f81c905188d5',NULL,NULL,'{"ironic_object.name":"NodeCRUDPayload","ironic_object.namespace":"ironic","ironic_object.version":"1.15","ironic_object.data":{"uuid":"40e38717-33b8-4565-9781-f81c905188d5","created_at":"2020-01-01T05:12:45Z","updated_at":null,"name":"reported","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000001","power_state":null,"target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","chassis_uuid":null,"driver_info":{},"instance_info":{}}}',NULL,1);
INSERT INTO "outbox" VALUES(3,'2020-01-01 05:12:45.366535','1143944f-5506-4eb9-8099-301b6cea1655','baremetal.node.create.start','INFO','ironic-api.test','req-1a0910cf-6b46-4c23-8d1e-57768b6615b7','705d15cf-7402-4e44-be25-0c5cb50ab8f6',NULL,NULL,'{"ironic_object.name":"NodeCRUDPayload","ironic_object.namespace":"ironic","ironic_object.version":"1.15","ironic_object.data":{"uuid":"705d15cf-7402-4e44-be25-0c5cb50ab8f6","created_at":null,"updated_at":null,"name":"owed","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000002","power_state":null,"target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","chassis_uuid":null,"driver_info":{},"instance_info":{}}}',NULL,1);
INSERT INTO "outbox" VALUES(4,'2020-01-01 05:12:45.367675','ceceacb6-553f-4e32-b7c7-d62ec43e706a','baremetal.node.create.end','INFO','ironic-api.test','req-1a0910cf-6b46-4c23-8d1e-57768b6615b7','705d15cf-7402-4e44-be25-0c5cb50ab8f6',NULL,NULL,'{"ironic_object.name":"NodeCRUDPayload","ironic_object.namespace":"ironic","ironic_object.version":"1.15","ironic_object.data":{"uuid":"705d15cf-7402-4e44-be25-0c5cb50ab8f6","created_at":"2020-01-01T05:12:45Z","updated_at":null,"name":"owed","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000002","power_state":null,"target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","chassis_uuid":null,"driver_info":{},"instance_info":{}}}',NULL,1);
INSERT INTO "outbox" VALUES(5,'2020-01-01 05:12:45.404459','6bc7367b-3f21-4a0e-bcbb-d56b24ac14db','baremetal.node.power_set.start','INFO','ironic-conductor.test','req-634c58c9-16c2-4723-978f-9a78a53b11d2','40e38717-33b8-4565-9781-f81c905188d5',NULL,NULL,'{"ironic_object.name":"NodeSetPowerStatePayload","ironic_object.namespace":"ironic","ironic_object.version":"1.17","ironic_object.data":{"uuid":"40e38717-33b8-4565-9781-f81c905188d5","created_at":"2020-01-01T05:12:45Z","updated_at":"2020-01-01T05:12:45Z","name":"reported","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000001","power_state":null,"target_power_state":"power on","provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","to_power":"power on"}}',NULL,1);
INSERT INTO "outbox" VALUES(6,'2020-01-01 05:12:45.500493','8a303c80-1991-420d-be0c-df61f906e15a','baremetal.node.power_set.end','INFO','ironic-conductor.test',NULL,'40e38717-33b8-4565-9781-f81c905188d5',NULL,NULL,'{"ironic_object.name":"NodeSetPowerStatePayload","ironic_object.namespace":"ironic","ironic_object.version":"1.17","ironic_object.data":{"uuid":"40e38717-33b8-4565-9781-f81c905188d5","created_at":"2020-01-01T05:12:45Z","updated_at":"2020-01-01T05:12:45Z","name":"reported","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000001","power_state":"power on","target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","to_power":"power on"}}',NULL,1);
INSERT INTO "outbox" VALUES(7,'2020-01-01 05:12:54.660657','87ed1058-91cc-4b3b-98b7-097833ad17ee','baremetal.node.power_set.start','INFO','ironic-conductor.test','req-a72127c5-95e1-41fb-b262-dd0829654719','705d15cf-7402-4e44-be25-0c5cb50ab8f6',NULL,NULL,'{"ironic_object.name":"NodeSetPowerStatePayload","ironic_object.namespace":"ironic","ironic_object.version":"1.17","ironic_object.data":{"uuid":"705d15cf-7402-4e44-be25-0c5cb50ab8f6","created_at":"2020-01-01T05:12:45Z","updated_at":"2020-01-01T05:12:54Z","name":"owed","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000002","power_state":null,"target_power_state":"power off","provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","to_power":"power off"}}',NULL,1);
INSERT INTO "outbox" VALUES(8,'2020-01-01 05:12:54.808431','fe19360b-18c1-46e8-81a2-5e359d4da46c','baremetal.node.power_set.end','INFO','ironic-conductor.test',NULL,'705d15cf-7402-4e44-be25-0c5cb50ab8f6',NULL,NULL,'{"ironic_object.name":"NodeSetPowerStatePayload","ironic_object.namespace":"ironic","ironic_object.version":"1.17","ironic_object.data":{"uuid":"705d15cf-7402-4e44-be25-0c5cb50ab8f6","created_at":"2020-01-01T05:12:45Z","updated_at":"2020-01-01T05:12:54Z","name":"owed","description":null,"driver":"fake-hardware","extra":{},"properties":{},"traits":[],"resource_class":null,"conductor_group":"","owner":null,"lessee":null,"instance_uuid":"00000000-0000-4000-8000-000000000002","power_state":"power off","target_power_state":null,"provision_state":"enroll","target_provision_state":null,"provision_updated_at":null,"clean_step":{},"deploy_step":{},"last_error":null,"fault":null,"maintenance":false,"maintenance_reason":null,"protected":false,"protected_reason":null,"retired":false,"retired_reason":null,"console_enabled":false,"boot_mode":null,"secure_boot":null,"disable_power_off":false,"inspection_started_at":null,"inspection_finished_at":null,"bios_interface":"fake","boot_interface":"fake","console_interface":"fake","deploy_interface":"fake","inspect_interface":"fake","management_interface":"fake","network_interface":"noop","power_interface":"fake","raid_interface":"fake","rescue_interface":"fake","storage_interface":"noop","vendor_interface":"fake","to_power":"power off"}}',NULL,1);
INSERT INTO "outbox" VALUES(9,'2020-01-01 05:12:55.208168','681352f0-0320-4018-a7af-5d659b11e161','baremetal.aggregate.cache_images.start','INFO','ironic-conductor.test','req-e48ab4a6-8b49-4b98-a9d4-502010af52c8',NULL,NULL,NULL,'{"ironic_object.name":"AggregateCachePayload","ironic_object.namespace":"ironic","ironic_object.version":"1.0","ironic_object.data":{"uuid":"00000000-0000-0000-0000-000000000000","created_at":null,"updated_at":null,"id":0,"name":"all","host":null,"index":0,"total":1,"images":["http://127.0.0.1:46513/interrupted"],"images_cached":[],"images_failed":[]}}',NULL,1);
CREATE TABLE outbox_relay (
	id INTEGER NOT NULL,
	holder VARCHAR(255),
	delivered INTEGER NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "outbox_relay" VALUES(1,NULL,6);
CREATE TABLE portgroups (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	node_uuid VARCHAR(36) NOT NULL,
	address VARCHAR(18),
	name VARCHAR(255),
	mode VARCHAR(255),
	standalone_ports_supported BOOLEAN NOT NULL,
	dynamic_portgroup BOOLEAN NOT NULL,
	physical_network VARCHAR(64),
	category VARCHAR(80),
	properties TEXT NOT NULL,
	internal_info TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT fk_portgroups_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_portgroups_address UNIQUE (address),
	CONSTRAINT uq_portgroups_name UNIQUE (name),
	CONSTRAINT uq_portgroups_uuid UNIQUE (uuid)
);
CREATE TABLE ports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	node_uuid VARCHAR(36) NOT NULL,
	address VARCHAR(18) NOT NULL,
	name VARCHAR(255),
	description VARCHAR(255),
	portgroup_uuid VARCHAR(36),
	pxe_enabled BOOLEAN NOT NULL,
	is_smartnic BOOLEAN NOT NULL,
	available_for_dynamic_portgroup BOOLEAN NOT NULL,
	physical_network VARCHAR(64),
	vendor VARCHAR(32),
	category VARCHAR(80),
	local_link_connection TEXT NOT NULL,
	internal_info TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT fk_ports_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_ports_address UNIQUE (address),
	CONSTRAINT uq_ports_name UNIQUE (name),
	CONSTRAINT uq_ports_uuid UNIQUE (uuid)
);
CREATE TABLE precache_requests (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	request_id VARCHAR(64) NOT NULL,
	aggregate TEXT NOT NULL,
	images TEXT NOT NULL,
	hosts TEXT NOT NULL,
	hosts_done TEXT NOT NULL,
	runner VARCHAR(255),
	fence INTEGER NOT NULL,
	CONSTRAINT uq_precache_requests_request_id UNIQUE (request_id),
	CONSTRAINT uq_precache_requests_uuid UNIQUE (uuid)
);
INSERT INTO "precache_requests" VALUES(1,'afdb4c88-088a-4e22-b1d2-a34e80c905cb','2020-01-01 05:12:54.997828','2020-01-01 05:12:55.211394','req-e48ab4a6-8b49-4b98-a9d4-502010af52c8','{"id":0,"uuid":"00000000-0000-0000-0000-000000000000","name":"all"}','[{"id":"http://127.0.0.1:46513/interrupted","checksum":"a894d9ef1ef74a5b1b92fa5251949605ca48eedbc47674dedff8441e375d09a1"}]','["test"]','[]','test',1);
CREATE TABLE precached_images (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	request_id VARCHAR(64) NOT NULL,
	host VARCHAR(255) NOT NULL,
	fingerprint VARCHAR(64) NOT NULL,
	image TEXT NOT NULL,
	status VARCHAR(16) NOT NULL,
	bytes_done INTEGER NOT NULL,
	bytes_total INTEGER,
	digest VARCHAR(64),
	expires_at DATETIME,
	error TEXT,
	CONSTRAINT uq_precached_images_uuid UNIQUE (uuid)
);
INSERT INTO "precached_images" VALUES(1,'43ffe184-24a7-439d-a177-93082f1b1869','2020-01-01 05:12:55.018138','2020-01-01 05:12:55.913823','req-e48ab4a6-8b49-4b98-a9d4-502010af52c8','test','7d49e401cc55516cf9a3ba1789ca6302062bb908eb26debec063afecc93642d3','http://127.0.0.1:46513/interrupted','downloading',0,11000,NULL,NULL,NULL);
CREATE TABLE runbooks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	name VARCHAR(255) NOT NULL,
	description VARCHAR(255),
	owner VARCHAR(255),
	public BOOLEAN NOT NULL,
	disable_ramdisk BOOLEAN NOT NULL,
	steps TEXT NOT NULL,
	traits TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT uq_runbooks_name UNIQUE (name),
	CONSTRAINT uq_runbooks_uuid UNIQUE (uuid)
);
CREATE TABLE volume_connectors (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	node_uuid VARCHAR(36) NOT NULL,
	type VARCHAR(32) NOT NULL,
	connector_id VARCHAR(255) NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT fk_volume_connectors_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_volume_connectors_type_connector_id UNIQUE (type, connector_id),
	CONSTRAINT uq_volume_connectors_uuid UNIQUE (uuid)
);
CREATE TABLE volume_targets (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	uuid VARCHAR(36) NOT NULL,
	created_at DATETIME NOT NULL,
	updated_at DATETIME,
	node_uuid VARCHAR(36) NOT NULL,
	volume_type VARCHAR(64) NOT NULL,
	volume_id VARCHAR(255) NOT NULL,
	boot_index INTEGER NOT NULL,
	properties TEXT NOT NULL,
	extra TEXT NOT NULL,
	CONSTRAINT fk_volume_targets_node_uuid FOREIGN KEY(node_uuid) REFERENCES nodes (uuid) ON DELETE CASCADE,
	CONSTRAINT uq_volume_targets_node_uuid_boot_index UNIQUE (node_uuid, boot_index),
	CONSTRAINT uq_volume_targets_uuid UNIQUE (uuid)
);
CREATE INDEX ix_nodes_chassis_uuid ON nodes (chassis_uuid);
CREATE INDEX ix_nodes_conductor_group ON nodes (conductor_group);
CREATE INDEX ix_nodes_driver ON nodes (driver);
CREATE INDEX ix_nodes_instance_name ON nodes (instance_name);
CREATE INDEX ix_nodes_lessee ON nodes (lessee);
CREATE INDEX ix_nodes_owner ON nodes (owner);
CREATE INDEX ix_nodes_parent_node ON nodes (parent_node);
CREATE INDEX ix_nodes_provision_state ON nodes (provision_state);
CREATE INDEX ix_nodes_reservation ON nodes (reservation);
CREATE INDEX ix_nodes_resource_class ON nodes (resource_class);
CREATE INDEX ix_nodes_shard ON nodes (shard);
CREATE INDEX ix_nodes_wake_at ON nodes (wake_at);
CREATE INDEX ix_node_history_node_uuid ON node_history (node_uuid);
CREATE INDEX ix_ports_node_uuid ON ports (node_uuid);
CREATE INDEX ix_ports_portgroup_uuid ON ports (portgroup_uuid);
CREATE UNIQUE INDEX ix_outbox_sequence ON outbox (sequence);
CREATE INDEX ix_precached_images_host ON precached_images (host);
CREATE INDEX ix_precached_images_request_id ON precached_images (request_id);
CREATE INDEX ix_runbooks_owner ON runbooks (owner);
CREATE INDEX ix_allocations_owner ON allocations (owner);
CREATE INDEX ix_volume_connectors_node_uuid ON volume_connectors (node_uuid);
CREATE INDEX ix_volume_targets_node_uuid ON volume_targets (node_uuid);
CREATE INDEX ix_portgroups_node_uuid ON portgroups (node_uuid);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('nodes',2);
INSERT INTO "sqlite_sequence" VALUES('outbox',9);
INSERT INTO "sqlite_sequence" VALUES('node_history',2);
INSERT INTO "sqlite_sequence" VALUES('precache_requests',1);
INSERT INTO "sqlite_sequence" VALUES('precached_images',1);
COMMIT;
